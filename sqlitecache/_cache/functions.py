"""Turn a call of a decorated function into a text and parameters."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from .._rules.policy import check_name
from .function_names import name_of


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
