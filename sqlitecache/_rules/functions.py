"""Turn a call of a decorated function into a text and parameters, so that no two functions share answers."""

import enum
import functools
import inspect
import logging
import sys
import uuid
from collections.abc import Callable, Mapping
from pathlib import PurePath
from types import CodeType, FunctionType
from typing import Any

from .keys import params_digest
from .policy import check_name

_REMEMBERED_OBJECTS = 256
_object_names: dict[int, tuple[object, str]] = {}  # each object is kept, so that no other gets its id


class CachedFunction:
    def __init__(self, function: Callable[..., Any], name: str | None, params: Mapping[str, object] | None) -> None:
        check_name("name", name, required=name is not None)
        if not hasattr(function, "__qualname__"):
            raise TypeError(f"cached needs a function or a method, not {function!r}: call it from a def or a lambda")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"{function.__qualname__} is a generator: cached needs a function that returns its answer")
        self._signature = inspect.signature(function)
        self._text_name = next(iter(self._signature.parameters), "self")
        if self._text_name in ("self", "cls"):
            raise TypeError(
                f"the first argument of {function.__qualname__} must be the text; in a method, use get_or_call"
            )
        self._fixed = {"function": [function.__qualname__, name] if name else name_of(function), "params": params or {}}

    def split(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[str, dict[str, object]]:
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return bound.arguments.pop(self._text_name), {**self._fixed, "arguments": bound.arguments}


def name_of(function: Callable[..., Any]) -> object:
    """Return a name that every process agrees on or, if the function holds an object, one for this process alone."""
    objects: list[object] = []
    name = _describe(function, objects, ())
    if objects:
        _warn_once(function.__qualname__, type(objects[0]).__name__)
    return name


def _describe(held: object, objects: list[object], enclosing: tuple[FunctionType, ...]) -> object:
    if _is_constant(held):
        return {"constant": held}
    if isinstance(held, tuple):
        return [_describe(item, objects, enclosing) for item in held]
    if inspect.ismodule(held):
        return {"module": held.__name__}
    if inspect.isclass(held) and _is_importable(held):
        return {"class": f"{held.__module__}.{held.__qualname__}"}
    if inspect.ismethod(held):
        return {"method": _describe((held.__func__, held.__self__), objects, enclosing)}
    if callable(held) and (name := _own_name(held)):
        return {"function": name}
    if inspect.isfunction(held):
        if held in enclosing:
            return {"enclosing": enclosing.index(held)}
        return {"code": _digest(held.__code__), "holds": _describe(_held_by(held), objects, (*enclosing, held))}
    objects.append(held)
    return {"object": _object_name(held)}


def _own_name(function: Callable[..., Any]) -> str | None:
    """Return the qualified name if it stands for this function alone, with whatever decorators it has."""
    inner = inspect.unwrap(function)
    if not inspect.isfunction(inner) or "<" in inner.__code__.co_qualname:  # a lambda, or made by another function
        return None
    # The name is not bound yet while its `def` is being decorated.
    first, *rest = inner.__code__.co_qualname.split(".")
    bearer = inner.__globals__.get(first, function)
    for name in rest:
        bearer = getattr(bearer, name, function)
    if getattr(bearer, "__func__", bearer) is not function:
        return None
    return f"{_module_of(inner)}.{inner.__code__.co_qualname}"


def _is_importable(kind: type) -> bool:
    return getattr(sys.modules.get(kind.__module__), kind.__qualname__, None) is kind


def _module_of(function: FunctionType) -> str:
    module = str(function.__globals__.get("__name__"))
    # Every script has this name, and two may share a cache.
    return PurePath(function.__code__.co_filename).stem if module in ("__main__", "__mp_main__") else module


def _held_by(function: FunctionType) -> tuple[object, ...]:
    held: list[object] = [_module_of(function), function.__defaults__, *(function.__kwdefaults__ or {}).items()]
    for cell in function.__closure__ or ():
        try:
            held.append(cell.cell_contents)
        except ValueError:  # not assigned yet, so it may come to hold anything
            held.append(cell)
    return tuple(held)


def _digest(code: CodeType) -> str:
    constants = [
        _digest(value) if inspect.iscode(value) else value if _is_constant(value) else repr(value)
        for value in code.co_consts
    ]
    return params_digest({code.co_qualname: (code.co_code, code.co_names, code.co_freevars, constants)})


def _is_constant(value: object) -> bool:
    if isinstance(value, tuple | frozenset):
        return all(map(_is_constant, value))
    return value is None or isinstance(value, str | bytes | int | float | enum.Enum)


def _object_name(held: object) -> str:
    """An object's contents may change or be hidden, so only its identity can name it. A forgotten one only misses."""
    if id(held) not in _object_names and len(_object_names) >= _REMEMBERED_OBJECTS:
        _object_names.clear()
    return _object_names.setdefault(id(held), (held, uuid.uuid4().hex))[1]


@functools.cache
def _warn_once(function: str, kind: str) -> None:
    logging.getLogger("sqlitecache").warning(
        "%s holds an object (%s), so its answers are reused in this process only; cached(name=...) lifts that",
        function,
        kind,
    )
