"""Turn a call of a decorated function into a text and parameters."""

import contextlib
import enum
import inspect
import uuid
from collections.abc import Callable, Mapping
from typing import Any

from .._rules.keys import fingerprint


class FunctionNames:
    """Names the functions that one cache decorates, so that no two share answers."""

    def __init__(self) -> None:
        self._first_held: dict[str, list[object]] = {}

    def of(self, function: Callable[..., Any]) -> list[object]:
        held: list[object] = []
        identity = _identity(function, held)
        first = self._first_held.setdefault(repr(identity), held)
        if list(map(id, first)) != list(map(id, held)):
            # Only objects tell it from an earlier function, and they have no name that outlasts the process.
            identity.append(uuid.uuid4().hex)
        return identity


class CachedFunction:
    def __init__(self, function: Callable[..., Any], names: FunctionNames, params: Mapping[str, object] | None) -> None:
        if not hasattr(function, "__qualname__"):
            raise TypeError(f"cached needs a named function, not {function!r}")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"{function.__qualname__} is a generator: cached needs a function that returns its answer")
        self._signature = inspect.signature(function)
        self._text_name = next(iter(self._signature.parameters), "self")
        if self._text_name in ("self", "cls"):
            raise TypeError(
                f"the first argument of {function.__qualname__} must be the text; in a method, use get_or_call"
            )
        self._fixed = {"function": names.of(function), "params": params or {}}

    def split(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[str, dict[str, object]]:
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return bound.arguments.pop(self._text_name), {**self._fixed, "arguments": bound.arguments}


def _identity(function: Callable[..., Any], objects: list[object], enclosing: tuple[object, ...] = ()) -> list[object]:
    """Lambdas share a name, as do the functions that one factory makes, so their code and constants count too.

    What else the function holds is added to `objects`.
    """
    identity: list[object] = [f"{function.__module__}.{function.__qualname__}"]
    if inspect.ismethod(function):
        objects.append(function.__self__)
    function = inspect.unwrap(function)
    if getattr(function, "__name__", None) == "<lambda>":
        code = function.__code__
        constants = [repr(constant) for constant in code.co_consts if not inspect.iscode(constant)]
        identity.append(fingerprint(code.co_code.hex(), code.co_names, code.co_freevars, constants).hex())
    for cell in getattr(function, "__closure__", None) or ():
        with contextlib.suppress(ValueError):  # not assigned yet
            held = cell.cell_contents
            if _is_constant(held):
                identity.append(held)
            elif not inspect.isfunction(held):
                objects.append(held)
            elif held not in enclosing:  # as under a decorator that keeps no name
                identity.append(_identity(held, objects, (*enclosing, held)))
    return identity


def _is_constant(value: object) -> bool:
    if isinstance(value, tuple | frozenset):
        return all(map(_is_constant, value))
    return value is None or isinstance(value, str | bytes | int | float | enum.Enum)
