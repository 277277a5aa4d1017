"""Pass a provider's stream on as it arrives, and keep it. This part does no I/O."""

import json

from ..._rules.values import UNANSWERABLE, Result
from ..conversation import Json
from ..dialects.base import MALFORMED, Dialect, overwrite
from ..replies import REASONING_TAG, text_of
from .framing import framing_of

_LONGEST_TAG = len("</reasoning>")


class Relay:
    """Holds events back while the answer so far could be the start of UNANSWERABLE, and at the end until `release`.

    The SDK hangs up at the last event, so the reply has to be stored before that is passed on.
    """

    def __init__(self, dialect: Dialect) -> None:
        self.ended = False
        self._dialect = dialect
        self._framing = framing_of(dialect)
        self._events: list[Json] = []
        self._held: list[tuple[bytes, Json]] = []
        self._pieces: list[str] = []  # of the first choice's text
        self._tail = ""  # of that text, which may be the start of a tag
        self._suspect: str | None = ""  # the text after any inline reasoning, for as long as it may be the marker
        self._garbled = False

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    def feed(self, chunk: bytes) -> bytes:
        """Return what may be passed on now."""
        passed = []
        for raw in self._framing.split(chunk):
            self._held.append((raw, {} if self.ended else self._read(raw)))
            if not self.ended and not self._suspect:
                passed.append(self._flush())
        return b"".join(passed)

    def reply(self, body: Json) -> Json | None:
        """Return what the stream amounts to, or None if it did not end properly. Call it once the stream is over."""
        if self._framing.rest and not self.ended:  # a last event may lack its blank line
            raw, self._framing.rest = self._framing.rest, b""
            self._held.append((raw, self._read(raw)))
        if self._garbled or not self._events:
            return None
        reply = self._dialect.assembled(self._events)
        return reply if self.ended or self._dialect.is_whole(reply, body) else None

    def release(self, result: Result) -> bytes:
        """Return all that is still held, with the fallback in place of the marker."""
        if self._suspect is None or not result.negative:
            return self._flush() + self._framing.rest
        places = [self._dialect.event_places(event) for _, event in self._held]
        deltas = [place for found in places for place in found if place.is_delta]
        unsent = "".join(place.text for place in deltas if not place.choice)
        fallback = text_of(result.value)
        overwrite(deltas, unsent.removesuffix(self._suspect) + fallback)
        whole = self.text.removesuffix(self._suspect) + fallback
        for found in places:
            overwrite([place for place in found if place.text and not place.is_delta], whole)
        held = zip(self._held, places, strict=True)
        return b"".join(self._framing.encoded(event) if found else raw for (raw, event), found in held)

    def _read(self, raw: bytes) -> Json:
        try:
            data = self._framing.data_of(raw)
            if not data:
                return {}
            if data == self._dialect.end_of_stream:
                self.ended = True
                return {}
            event: Json = json.loads(data)
            self.ended = self._dialect.ends(event)
            for place in self._dialect.event_places(event):
                if place.is_delta and not place.choice:
                    self._note(place.text)
        except MALFORMED:
            self._garbled = True
            return {}
        self._events.append(event)
        return event

    def _note(self, piece: str) -> None:
        recent = self._tail + piece
        self._pieces.append(piece)
        ends = [tag.end() for tag in REASONING_TAG.finditer(recent) if tag[0].startswith("</")]
        if ends:  # the answer starts afresh
            self._suspect = recent = recent[ends[-1] :]
        elif self._suspect is not None:
            self._suspect += piece
        self._tail = recent[-_LONGEST_TAG:]
        if self._suspect and not UNANSWERABLE.startswith(self._suspect.lstrip()[: len(UNANSWERABLE)]):
            self._suspect = None

    def _flush(self) -> bytes:
        held, self._held = self._held, []
        return b"".join(raw for raw, _ in held)
