"""Turn a call of a decorated function into a text and parameters, so that no two functions share answers."""

import ast
import enum
import functools
import inspect
import linecache
import logging
import sys
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from .keys import params_digest
from .policy import check_name

_REMEMBERED_OBJECTS = 256
_object_names: dict[int, tuple[object, str]] = {}  # each object is kept, so that no other gets its id


class CachedFunction:
    def __init__(self, function: Callable[..., Any], name: str | None) -> None:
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
        objects: list[object] = []
        known_by = [name, _code_of(function)] if name else _describe(function, objects, ())
        self._identity = params_digest({function.__qualname__: known_by})
        if objects:
            _warn_once(function.__qualname__, type(objects[0]).__name__)

    def split(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], params: Mapping[str, object] | None
    ) -> tuple[str, dict[str, object]]:
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        text = bound.arguments.pop(self._text_name)
        return text, {
            "function": self._identity,
            "params": {} if params is None else params,
            "arguments": bound.arguments,
        }


def _describe(held: object, objects: list[object], enclosing: tuple[FunctionType, ...]) -> object:
    """Return what every process agrees on or, for an object, which is added to `objects`, this process alone."""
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
    if callable(held) and inspect.isfunction(inner := inspect.unwrap(held)):
        code = {"file": str(Path(inner.__code__.co_filename).resolve()), "code": _code_of(inner)}
        if _bears_its_name(held, inner):
            return code
        if inspect.isfunction(held):
            if held in enclosing:
                return {"enclosing": enclosing.index(held)}
            return [code, _digest(held.__code__), _describe(_held_by(held), objects, (*enclosing, held))]
    # An object's contents may change or be hidden, so only its identity can name it. A forgotten one only misses.
    objects.append(held)
    if id(held) not in _object_names and len(_object_names) >= _REMEMBERED_OBJECTS:
        _object_names.clear()
    return {"object": _object_names.setdefault(id(held), (held, uuid.uuid4().hex))[1]}


def _is_importable(kind: type) -> bool:
    return getattr(sys.modules.get(kind.__module__), kind.__qualname__, None) is kind


def _bears_its_name(function: object, inner: FunctionType) -> bool:
    """Whether the qualified name stands for this function alone, with whatever decorators it has."""
    first, *rest = inner.__code__.co_qualname.split(".")
    bearer: object = inner.__globals__.get(first, function)  # it is not bound yet while its `def` is being decorated
    for name in rest:
        bearer = getattr(bearer, name, function)
    return "<" not in inner.__code__.co_qualname and getattr(bearer, "__func__", bearer) is function


def _held_by(function: FunctionType) -> tuple[object, ...]:
    held: list[object] = [function.__defaults__, *(function.__kwdefaults__ or {}).items()]
    for cell in function.__closure__ or ():
        try:
            held.append(cell.cell_contents)
        except ValueError:  # not assigned yet, so it may come to hold anything
            held.append(cell)
    return tuple(held)


def _code_of(function: Callable[..., Any]) -> list[str]:
    """Return a function's code, with the definitions in its file that it uses, such as a prompt or a helper."""
    if not (code := getattr(inspect.unwrap(function), "__code__", None)):
        return []
    linecache.checkcache(code.co_filename)
    definitions = _definitions("".join(linecache.getlines(code.co_filename)))
    used, ahead = dict[str, None](), sorted(_names_in(code))
    while ahead:
        for definition, names in definitions.get(ahead.pop(), ()):
            if definition not in used:
                used[definition] = None
                ahead += names
    return [_digest(code), *used]


@functools.lru_cache(maxsize=8)
def _definitions(source: str) -> dict[str, list[tuple[str, list[str]]]]:
    """Return, for each name that a file's top level sets, those statements without comments, and the names in them."""
    found: dict[str, list[tuple[str, list[str]]]] = {}
    try:
        statements = ast.parse(source).body
    except SyntaxError:  # a notebook's cell, or a file that is being edited
        return found
    for statement in statements:
        names = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
        assigned = [node.id for node in names if isinstance(node.ctx, ast.Store)]
        for name in [statement.name] if hasattr(statement, "name") else assigned:
            found.setdefault(name, []).append((ast.unparse(statement), [node.id for node in names]))
    return found


def _names_in(code: CodeType) -> set[str]:
    return set(code.co_names).union(*map(_names_in, filter(inspect.iscode, code.co_consts)))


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


@functools.cache
def _warn_once(function: str, kind: str) -> None:
    logging.getLogger("sqlitecache").warning(
        "%s holds an object (%s), so its answers are reused in this process only; cached(name=...) lifts that",
        function,
        kind,
    )
