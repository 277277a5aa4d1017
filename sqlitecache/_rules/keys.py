"""Keys and ids: the same in every process, and different for any two different requests."""

import datetime
import decimal
import enum
import json
import pathlib
import re
import uuid
from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import NamedTuple
from zlib import crc32

from .limits import MAX_JSON_CHARS, MAX_NESTING, TooLargeError

_to_json = json.JSONEncoder(ensure_ascii=False).encode
_NAMED_BY_REPR = (
    enum.Enum,
    datetime.date,
    datetime.time,
    datetime.timedelta,
    decimal.Decimal,
    uuid.UUID,
    pathlib.PurePath,
    bytes,
)
_MARK = "\N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK}"
_WITHIN = f" {_MARK} "
_RESULT_ID = re.compile(r"([0-7][0-9a-f]{15})([0-9a-f]{8})(?:-([0-7][0-9a-f]{15}))?")


class Route(NamedTuple):
    """Everything that a key holds besides the text and the scope."""

    task: str
    model: str
    prompt_version: str
    params: str  # a digest: parameters may hold secrets or a conversation, and never reach the file

    def prefix(self, scope: str | None) -> bytes:
        """Return the digest shared by all requests that may answer one another."""
        return fingerprint(*self, scope)


class ResultId(NamedTuple):
    """Names an answer, the entry that held it and the question that got it, with no row needed."""

    origin: int  # the slot of the entry
    tag: str  # of the answer, so that an id never names a later answer to the same question
    asked: int  # differs from `origin` after a semantic hit

    @classmethod
    def parse(cls, text: str) -> "ResultId":
        found = _RESULT_ID.fullmatch(text.strip().lower()) if isinstance(text, str) else None
        if not found:
            raise ValueError(f"{text!r} is not an id: use a result's id, or one from `sqlitecache list`")
        return cls(int(found[1], 16), found[2], int(found[3] or found[1], 16))

    @property
    def entry_id(self) -> str:
        return f"{self.origin:016x}{self.tag}"

    @property
    def is_semantic(self) -> bool:
        return self.asked != self.origin

    def __str__(self) -> str:
        return f"{self.entry_id}-{self.asked:016x}" if self.is_semantic else self.entry_id


def key_of(prefix: bytes, question: str) -> bytes:
    return sha256(prefix + question.encode("utf-8", "surrogatepass")).digest()


def slot_of(key: bytes) -> int:
    """Return the row number of a digest, so that finding a row takes no second index."""
    return int.from_bytes(key[:8]) >> 1


def answer_tag(value_json: str) -> str:
    """Return a checksum that is quick enough to verify on every hit."""
    return crc32(value_json.encode()).to_bytes(4).hex()


def fingerprint(*parts: object) -> bytes:
    return key_of(b"", _to_json(parts))


def asker_digest(name: str) -> str:
    return fingerprint(name)[:8].hex()


def nested(scopes: Sequence[str]) -> tuple[str | None, list[int]]:
    """Return one scope for several, the outermost first, and what tells it from others that read the same."""
    return _WITHIN.join(scopes) or None, [scope.count(_MARK) for scope in scopes] if len(scopes) > 1 else []


def lies_in(scope: str, name: str) -> bool:
    """Whether a scope has this name, or was nested from one that has."""
    return f"{_WITHIN}{name}{_WITHIN}" in f"{_WITHIN}{scope}{_WITHIN}"


def params_digest(params: Mapping[str, object] | None) -> str:
    """Return a digest that ignores the order of `params`; empty when there are none."""
    if params is not None and not isinstance(params, Mapping):
        raise TypeError(f"params must be a mapping, not {type(params).__name__}")
    if not params:
        return ""
    encoded = _to_json(_canonical(params, MAX_NESTING))
    if len(encoded) > MAX_JSON_CHARS:
        raise TooLargeError(f"the parameters are longer than {MAX_JSON_CHARS:,} characters")
    return key_of(b"", encoded).hex()


def _canonical(value: object, depth_left: int) -> object:
    """Return JSON in which no two different values look alike, such as the keys 1 and "1"."""
    if isinstance(value, _NAMED_BY_REPR):
        return {"repr": repr(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if not depth_left:
        raise TooLargeError(f"the parameters are nested more than {MAX_NESTING} deep")
    if isinstance(value, list | tuple):
        return [_canonical(item, depth_left - 1) for item in value]
    if isinstance(value, set | frozenset):
        return {"set": sorted((_canonical(item, depth_left - 1) for item in value), key=repr)}
    if isinstance(value, Mapping):
        pairs = [(_canonical(name, depth_left - 1), _canonical(item, depth_left - 1)) for name, item in value.items()]
        return {"map": sorted(pairs, key=lambda pair: repr(pair[0]))}
    raise TypeError(f"a {type(value).__name__} cannot be part of a cache key: pass JSON values as parameters")
