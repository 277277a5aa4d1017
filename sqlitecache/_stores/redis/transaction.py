"""Reads of hash fields, and the writes that hold only while those fields are unchanged."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .layout import CONTROL

Command = Sequence[Any]
"""A command of Redis's own on one key, or a function of steps.lua."""

Field = tuple[str, str]


class Transaction:
    def __init__(self, run: Callable[[Sequence[Command]], list[Any]]) -> None:
        self.peek = run  # for reads that may go out of date
        self._read: dict[Field, bytes | None] = {}
        self._written: dict[Field, bytes | None] = {}
        self._writes: list[Command] = []

    def fetch(self, fields: Iterable[Field]) -> None:
        """Read many in one round trip."""
        if new := [field for field in dict.fromkeys(fields) if field not in self._read]:
            self._read.update(zip(new, self.peek([("HGET", *field) for field in new]), strict=True))

    def get(self, key: str, field: str) -> bytes | None:
        if (key, field) in self._written:
            return self._written[key, field]
        self.fetch([(key, field)])
        return self._read[key, field]

    def set(self, key: str, field: str, value: bytes | None) -> None:
        self._written[key, field] = value
        self.do(*(("HDEL", key, field) if value is None else ("HSET", key, field, value)))

    def do(self, *command: Any) -> None:
        self._writes.append(command)

    def number(self, field: str) -> int:
        return int(self.get(CONTROL, field) or 0)

    def next_version(self) -> int:
        """Number a correction."""
        version = self.number("version") + 1
        self.set(CONTROL, "version", b"%d" % version)
        return version

    def commands(self) -> list[Command]:
        checks = [("unchanged", *field, _digest(value)) for field, value in self._read.items()]
        return [*checks, *self._writes] if self._writes else []


def _digest(value: bytes | None) -> str:
    return "" if value is None else hashlib.sha1(value, usedforsecurity=False).hexdigest()
