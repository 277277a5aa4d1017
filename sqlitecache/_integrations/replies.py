"""A model's reply, in any provider's words: whether it may be kept or lent, and the envelope that keeps it."""

import json
import re
from typing import Any, NamedTuple
from zlib import crc32

from .._rules.keys import ResultId
from .._rules.values import Result
from .conversation import Json

USED_A_TOOL = "it holds a tool call, or something else that is not text"
USED_OWN_TOOLS = "it is built on the provider's own tools"
CALLED_NO_TOOL = "it lacks the tool call that was asked for"
GOOD_ENDINGS = ("stop", "end_turn", "stop_sequence", "completed", "complete", "eos", "eos_token")
TOOL_ENDINGS = ("tool_calls", "tool_call", "tool_use")
REASONING_TAG = re.compile(r"(</?(?:think|thinking|reasoning)>)", re.IGNORECASE)

_SIGNS_OF_TOOLS = re.compile(
    r"executed_tools|search_results|search_info|web_search\w*|server_(side_)?tool\w*|num_(search|sources|server)\w*"
    r"|url_citation|grounding_metadata"
)
_SUPPORT = re.compile(r"context|logprobs|\w*(citation|annotation|source|reference|document)s?", re.IGNORECASE)
_NOT_THE_PROVIDERS = ("text", "tools", "metadata", "parsed", "input", "logprobs")  # names in these are anyone's
_SEAL = len('["00000000",')


class Reply(NamedTuple):
    """What an integration has read from the model's reply."""

    texts: list[str]  # one for each choice
    flaw: str | None = None  # why it may not be stored
    envelope: Any = None
    tokens: int = 0
    exact_only: bool = False  # it would lose something if it were lent to another question


def ending_flaw(ending: object, good: tuple[str, ...] = GOOD_ENDINGS) -> str | None:
    # A provider may repeat its last chunk, and LangChain then joins the endings into one word.
    is_good = isinstance(ending, str) and re.fullmatch(f"(?:{'|'.join(good)})+", ending, re.IGNORECASE)
    return None if is_good else f"it ended with {ending!r}"


def used_own_tools(reply: Any) -> bool:
    """Whether the provider searched or ran something for this reply, which is then as perishable as a tool's result."""
    return any(_SIGNS_OF_TOOLS.fullmatch(name) for name in _filled_fields(reply))


def loses_support(whole: Any, lent: Any) -> bool:
    """Whether a reply has citations or logprobs that are missing from the part of it that is lent."""
    return any(_SUPPORT.fullmatch(name) for name in _filled_fields(whole) - _filled_fields(lent))


def sealed(reply: Any) -> str:
    """Return the envelope of a reply: JSON with a checksum, so that a damaged one is never served."""
    text = json.dumps(reply, separators=(",", ":"))
    return f'["{crc32(text.encode()):08x}",{text}]'


def unsealed(envelope: str | None) -> bytes:
    """Return the JSON of the reply in an envelope. Raises `ValueError` if there is none, or it is damaged."""
    content = (envelope or "").encode()
    if content[:_SEAL] != b'["%08x",' % crc32(reply := content[_SEAL:-1]):
        raise ValueError("the envelope is missing or damaged")
    return reply


def is_borrowed(result: Result) -> bool:
    """Whether a hit was written for another question, of which nothing may show. A waiter's can be, too."""
    return ResultId.parse(result.id).is_semantic


def text_of(value: Any) -> str:
    """Return a stored value, or a fallback, as a model would have written it."""
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False, default=str)


def _filled_fields(reply: Any) -> set[str]:
    """Return the names, at any depth, that hold more than zeros and blanks."""
    names: set[str] = set()

    def is_filled(value: Any) -> bool:
        if isinstance(value, list):
            return sum(map(is_filled, value)) > 0  # not `any`, which would stop before it has seen every name
        if not isinstance(value, dict):
            return bool(value)
        fields: Json = value
        filled = [name for name, item in fields.items() if (item if name in _NOT_THE_PROVIDERS else is_filled(item))]
        names.update(map(str, filled))
        return bool(filled)

    is_filled(reply)
    return names
