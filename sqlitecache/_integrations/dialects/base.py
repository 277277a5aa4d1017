"""What the wrapper needs to know about a wire format."""

import abc
import os
import re
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from ..asking import Prompt
from ..conversation import Json, split, without
from ..outputs import output_of
from ..replies import REASONING_TAG

MALFORMED = (AttributeError, LookupError, RecursionError, TypeError, ValueError)
"""What reading JSON of an unexpected shape raises."""
OWN_ID = "sqlitecache"
PROVIDERS_FIELDS = (
    *("previous_response_id", "conversation", "thread", "container", "background", "moderation"),
    *("web_search_options", "search_parameters", "enable_search"),
)
"""They ask for more than an answer to this request: state that the provider keeps, a check, or a search."""
TRACE_FIELDS = ("litellm_trace_id", "litellm_session_id", "litellm_call_id")

# Every field that is not named here is part of the key, so that a new one gives a miss and never a wrong hit.
_NOT_KEYED = ("model", "stream", "stream_options", "store", "metadata", "prompt_cache_key", *TRACE_FIELDS)
_END_USER_FIELDS = ("safety_identifier", "user", "user_profile_id")
_SEARCH_PLUGIN = re.compile("web|search")


class TextPlace(NamedTuple):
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
    has_aws_frames: ClassVar[bool] = False

    def read_path(self, path: str) -> tuple[str, Json] | None:
        """Return a URL's path as it is keyed and the fields of the request that it holds, or None for another API's."""
        return (path, {}) if path.endswith(self.path) else None

    def prompt(self, body: Json) -> Prompt:
        return Prompt(
            split(self.messages(body)),
            str(body.get("model") or "").strip() or "unnamed",
            without(body, self.conversation_field, *_NOT_KEYED, *_END_USER_FIELDS),
            end_users_in(body),
            output_of(body),
            why_only_the_provider(body),
        )

    def messages(self, body: Json) -> list[Json]:
        return list(body[self.conversation_field])

    def texts(self, reply: Json) -> list[str]:
        """Return the text of each choice."""
        return ["".join(place.text for place in places) for places in by_choice(self.reply_places(reply))]

    def is_whole(self, reply: Json, body: Json) -> bool:
        """Whether a stream that lacks its last event has said all the same that it is complete."""
        return False

    @abc.abstractmethod
    def reply_places(self, reply: Json) -> list[TextPlace]: ...

    @abc.abstractmethod
    def event_places(self, event: Json) -> list[TextPlace]: ...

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
    def call_as_text(self, reply: Json, tool: str) -> Json | None:
        """Return a reply with the arguments of its one call of this tool as its text, or None if it has none."""

    @abc.abstractmethod
    def text_as_call(self, reply: Json, tool: str) -> Json:
        """Undo `call_as_text`."""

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


def end_users_in(fields: Json) -> list[str]:
    names = [*map(fields.get, _END_USER_FIELDS), (fields.get("metadata") or {}).get("user_id")]
    return [str(name) for name in dict.fromkeys(names) if name is not None and str(name).strip()]


def why_only_the_provider(fields: Json) -> str | None:
    needed = [name for name in PROVIDERS_FIELDS if fields.get(name) not in (None, False)]
    plugins = [plugin.get("id") for plugin in fields.get("plugins") or () if isinstance(plugin, dict)]
    if _SEARCH_PLUGIN.search(str(plugins)) or ":online" in str(fields.get("model")):
        needed.append("search plugin")
    return f"only the provider can honour its {needed[0]}" if needed else None


def in_deltas(text: str) -> list[str]:
    """Split a text for a replay. Readers take a delta that holds a tag of inline reasoning for that tag alone."""
    return [piece for piece in REASONING_TAG.split(text) if piece] if "</" in text else [text]


def by_choice(places: list[TextPlace]) -> list[list[TextPlace]]:
    choices: dict[int, list[TextPlace]] = {}
    for place in places:
        choices.setdefault(place.choice, []).append(place)
    return list(choices.values())


def overwrite(places: list[TextPlace], text: str) -> None:
    """Put the text in the first place of each choice, and empty the others."""
    for choice in by_choice(places):
        for n, place in enumerate(choice):
            place.holder[place.field] = "" if n else text


def new_id(prefix: str) -> str:
    return f"{prefix}{OWN_ID}{os.urandom(12).hex()}"
