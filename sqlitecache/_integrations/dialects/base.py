"""What the wrapper needs to know about a wire format."""

import abc
import os
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from ..asking import Prompt
from ..conversation import Json, split, without

MALFORMED = (AttributeError, LookupError, RecursionError, TypeError, ValueError)
"""What reading JSON of an unexpected shape raises."""
OWN_ID = "sqlitecache"
USED_A_TOOL = "it holds a tool call, or something else that is not text"
PROVIDERS_FIELDS = (
    *("previous_response_id", "conversation", "thread", "container", "background"),
    *("web_search_options", "moderation"),
)
"""They ask for more than an answer to this request: state that the provider keeps, a search, or a check."""

# Every field that is not named here is part of the key, so that a new one gives a miss and never a wrong hit.
_NOT_KEYED = ("model", "stream", "stream_options", "store", "metadata", "prompt_cache_key", "user", "safety_identifier")


class Slot(NamedTuple):
    """A place in a reply or an event that holds some of the answer's text."""

    holder: Json
    field: str
    is_delta: bool = False
    choice: int = 0

    @property
    def text(self) -> str:
        return self.holder.get(self.field) or ""


class Dialect(abc.ABC):
    """A reply is the JSON of a plain response, and an event the JSON of one step in a stream."""

    path: ClassVar[str]
    conversation_field: ClassVar[str] = "messages"
    request_id_header: ClassVar[str] = "x-request-id"
    names_events: ClassVar[bool] = True
    end_of_stream: ClassVar[bytes] = b""

    def prompt(self, body: Json) -> Prompt:
        metadata = body.get("metadata") or {}
        names = (body.get("safety_identifier"), body.get("user"), metadata.get("user_id"))
        return Prompt(
            split(self.messages(body)),
            str(body.get("model") or "").strip() or "unnamed",
            without(body, self.conversation_field, *_NOT_KEYED),
            [str(name) for name in dict.fromkeys(names) if name is not None and str(name).strip()],
            self.wants_json(body),
            why_only_the_provider(body),
        )

    def messages(self, body: Json) -> list[Json]:
        return list(body[self.conversation_field])

    def texts(self, reply: Json) -> list[str]:
        """Return the text of each choice."""
        return ["".join(slot.text for slot in slots) for slots in by_choice(self.reply_slots(reply))]

    @abc.abstractmethod
    def wants_json(self, body: Json) -> bool: ...

    @abc.abstractmethod
    def reply_slots(self, reply: Json) -> list[Slot]: ...

    @abc.abstractmethod
    def event_slots(self, event: Json) -> list[Slot]: ...

    @abc.abstractmethod
    def flaw(self, reply: Json) -> str | None:
        """Say why a reply may not be stored."""

    @abc.abstractmethod
    def tokens(self, usage: Json) -> int: ...

    @abc.abstractmethod
    def scrubbed(self, reply: Json) -> Json:
        """Return a reply without its ids and what it repeats of the request."""

    @abc.abstractmethod
    def built(self, texts: list[str]) -> Json:
        """Return the least reply that holds these texts, in its scrubbed form."""

    @abc.abstractmethod
    def answer_only(self, reply: Json) -> Json:
        """Return a reply's text and citations. Reasoning, or a field unknown here, may quote the question."""

    @abc.abstractmethod
    def issued(self, reply: Json, body: Json, now: int) -> Json:
        """Complete a scrubbed reply for the request in `body`, with ids of its own."""

    @abc.abstractmethod
    def ends(self, event: Json) -> bool:
        """Whether an event is the last of its stream."""

    @abc.abstractmethod
    def assembled(self, events: list[Json]) -> Json:
        """Return the reply that a whole stream amounts to."""

    @abc.abstractmethod
    def events(self, reply: Json, body: Json) -> Iterator[Json]:
        """Yield the stream that amounts to a reply."""


def why_only_the_provider(fields: Json) -> str | None:
    needed = (name for name in PROVIDERS_FIELDS if fields.get(name) not in (None, False))
    return next((f"only the provider can honour its {name}" for name in needed), None)


def by_choice(slots: list[Slot]) -> list[list[Slot]]:
    choices: dict[int, list[Slot]] = {}
    for slot in slots:
        choices.setdefault(slot.choice, []).append(slot)
    return list(choices.values())


def overwrite(slots: list[Slot], text: str) -> None:
    """Put the text in the first slot of each choice, and empty the others."""
    for choice in by_choice(slots):
        for place, slot in enumerate(choice):
            slot.holder[slot.field] = "" if place else text


def new_id(prefix: str) -> str:
    return f"{prefix}{OWN_ID}{os.urandom(12).hex()}"


def asks_for_json(output_format: Json | None) -> bool:
    return (output_format or {}).get("type") in ("json_schema", "json_object")


def ended_with(reason: object) -> str:
    return f"it ended with {reason!r}"
