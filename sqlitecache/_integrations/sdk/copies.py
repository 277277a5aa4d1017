"""Copy an SDK's client as it is. `with_options` would call a subclass's `__init__`, and lose a tracer's patches."""

import copy
from functools import cached_property, partial
from types import CellType, FunctionType, MethodType
from typing import Any

_CACHED_CALLS = ("create", "parse", "stream")


def copied(client: Any, resource_classes: tuple[type, ...]) -> Any:
    """Return a client whose endpoints, and any patches on them, send through the copy. All else is shared."""
    return _Copier(resource_classes).copy_of(client)


class _Copier:
    def __init__(self, resource_classes: tuple[type, ...]) -> None:
        self._resource_classes = resource_classes
        self._copies: dict[int, Any] = {}

    def copy_of(self, owner: Any) -> Any:
        """Copy the client, or one of its endpoints."""
        twin = self._copies[id(owner)] = copy.copy(owner)
        for name, value in list(vars(owner).items()):
            moved = vars(twin)[name] = self._moved(value)
            if moved is not value:
                continue
            if name.startswith("with_") and isinstance(getattr(type(owner), name, None), cached_property):
                del vars(twin)[name]  # a view such as `with_raw_response`, which is made again when it is needed
            elif name in _CACHED_CALLS:
                raise TypeError(
                    f"{type(owner).__name__}.{name} has a patch that cannot be copied: "
                    "wrap the client first, and patch the wrapped one"
                )
        return twin

    def _moved(self, value: Any) -> Any:
        """Return a value with the copies in place of the client and its endpoints, or itself if it holds neither."""
        if id(value) in self._copies:
            return self._copies[id(value)]
        if isinstance(value, self._resource_classes):
            return self.copy_of(value) if id(vars(value).get("_client")) in self._copies else value
        if isinstance(value, MethodType):
            return (
                value if (owner := self._moved(value.__self__)) is value.__self__ else MethodType(value.__func__, owner)
            )
        if isinstance(value, partial):
            function, arguments = self._moved(value.func), tuple(map(self._moved, value.args))
            is_same = function is value.func and _same(arguments, value.args)
            return value if is_same else partial(function, *arguments, **value.keywords)
        if isinstance(value, FunctionType) or (isinstance(value, type) and "<locals>" in value.__qualname__):
            self._copies[id(value)] = value  # it may hold itself
            moved = self._moved_class(value) if isinstance(value, type) else self._moved_function(value)
            self._copies[id(value)] = moved
            return moved
        return value

    def _moved_class(self, kind: type) -> type:
        methods = {name: moved for name, held in vars(kind).items() if (moved := self._moved(held)) is not held}
        return type(kind.__name__, (kind,), methods) if methods else kind

    def _moved_function(self, function: FunctionType) -> FunctionType:
        cells = tuple(map(self._moved_cell, function.__closure__ or ()))
        if _same(cells, function.__closure__ or ()):
            return function
        moved = FunctionType(function.__code__, function.__globals__, function.__name__, function.__defaults__, cells)
        moved.__kwdefaults__ = function.__kwdefaults__
        vars(moved).update({name: self._moved(value) for name, value in vars(function).items()})
        return moved

    def _moved_cell(self, cell: CellType) -> CellType:
        try:
            held = cell.cell_contents
        except ValueError:  # a variable that was never set
            return cell
        return cell if (moved := self._moved(held)) is held else CellType(moved)


def _same(these: Any, those: Any) -> bool:
    return all(this is that for this, that in zip(these, those, strict=True))
