"""What a model call gives the cache, and what the cache gives its caller."""

import json
import re
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime
from typing import Any, Literal

from .limits import MAX_JSON_CHARS, MAX_NESTING, TooLargeError
from .policy import AnswerType, Duration, check_answer_type, check_name, seconds, timestamp

Source = Literal["exact", "semantic", "negative", "shared", "model"]
UNANSWERABLE = "UNANSWERABLE"

_REASONING = re.compile(
    r"\s*(?:<(think|thinking|reasoning)>.*?</\1>|(?:(?!<think>).)*?</think>)\s*", re.DOTALL | re.IGNORECASE
)
_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode
_decode = json.JSONDecoder().raw_decode


@dataclass(frozen=True, slots=True)
class Answer:
    """A model's answer with what only the answer shows: its type, category or lifetime."""

    value: Any
    _: KW_ONLY
    answer_type: AnswerType | None = None
    category: str | None = None
    ttl: Duration | None = None
    valid_until: datetime | None = None

    def __post_init__(self) -> None:
        check_answer_type(self.answer_type)
        check_name("category", self.category)
        seconds("ttl", self.ttl)
        timestamp(self.valid_until)


@dataclass(slots=True)
class Result:
    """An answer, and where it came from."""

    value: Any
    source: Source
    id: str
    """Names this served answer, for `report_wrong` or `expire`."""
    reason: str
    """One sentence: why it hit, or why it did not."""
    negative: bool = False
    """True when `value` is the task's fallback."""
    envelope: str | None = field(default=None, repr=False)  # the provider's whole reply, for an integration


def storable(text: str) -> str:
    """Spell out lone surrogates, which UTF-8 cannot hold. In JSON the spelling is a valid escape."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


def to_json(value: object) -> str:
    _check_nesting(value, MAX_NESTING)
    try:
        encoded = _encode(value)
    except (TypeError, ValueError) as error:
        raise TypeError(f"the model's answer must be a JSON value: {error}") from None
    if len(encoded) > MAX_JSON_CHARS:
        raise TooLargeError(f"the answer is longer than {MAX_JSON_CHARS:,} characters")
    return storable(encoded)


def from_json(encoded: str) -> Any:
    # Most answers are plain strings, and every hit comes here.
    if encoded[:1] == '"' and encoded.find('"', 1) == len(encoded) - 1 and "\\" not in encoded:
        return encoded[1:-1]
    return _decode(encoded)[0]


def is_empty(value: object) -> bool:
    return not without_reasoning(value).strip() if isinstance(value, str) else value is None or value in ([], {}, ())


def without_reasoning(text: str) -> str:
    """Drop the reasoning that some models write before their reply. A chat template may have opened its tag."""
    while "</" in text and (found := _REASONING.match(text)):
        text = text[found.end() :]
    return text


def is_unanswerable(value: object) -> bool:
    return isinstance(value, str) and without_reasoning(value).lstrip().startswith(UNANSWERABLE)


def bare(encoded: str) -> str:
    """Return a stored answer as other askers may see it: reasoning may quote its question."""
    return to_json(without_reasoning(from_json(encoded))) if encoded[0] == '"' and "</" in encoded else encoded


def texts_in(value: object) -> Iterator[str]:
    """Yield the strings and numbers of a JSON value."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)
    elif isinstance(value, str | int | float):
        yield str(value)


def _check_nesting(value: object, depth_left: int) -> None:
    if isinstance(value, dict | list | tuple):
        if not depth_left:
            raise TooLargeError(f"the answer is nested more than {MAX_NESTING} deep")
        for item in value.values() if isinstance(value, dict) else value:
            _check_nesting(item, depth_left - 1)
