"""Pass a provider's stream on as it arrives, and keep it. This part does no I/O."""

import json

from ..._rules.values import UNANSWERABLE, Result
from ..asking import text_of
from ..conversation import Json
from ..dialects.base import MALFORMED, Dialect, Slot, overwrite
from . import sse


class Relay:
    """Holds events back while the text so far could be the start of UNANSWERABLE, and at the end until `release`.

    The SDK hangs up at the last event, so the reply has to be stored before that is passed on.
    """

    def __init__(self, dialect: Dialect) -> None:
        self.ended = False
        self._dialect = dialect
        self._splitter = sse.Splitter()
        self._events: list[Json] = []
        self._held: list[tuple[bytes, Json]] = []
        self.start = ""  # of the text
        self._answering = False  # the text is known not to be the marker
        self._garbled = False

    def feed(self, chunk: bytes) -> bytes:
        """Return what may be passed on now."""
        passed = b""
        for raw in self._splitter.feed(chunk):
            self._held.append((raw, {} if self.ended else self._read(raw)))
            if not self.ended and (self._answering or not self.start):
                passed += self._flush()
        return passed

    def reply(self) -> Json | None:
        """Return what the stream amounts to, or None if it did not end properly. Call it once the stream is over."""
        if self._splitter.rest and not self.ended:  # a last event may lack its blank line
            raw, self._splitter.rest = self._splitter.rest, b""
            self._held.append((raw, self._read(raw)))
        return self._dialect.assembled(self._events) if self.ended and not self._garbled else None

    def release(self, result: Result) -> bytes:
        """Return all that is still held, with the fallback in place of the marker."""
        if self._answering or not result.negative:
            return self._flush() + self._splitter.rest
        fallback, named = text_of(result.value), self._dialect.names_events
        slots = [self._dialect.event_slots(event) for _, event in self._held]
        overwrite([slot for found in slots for slot in found if slot.is_delta], fallback)
        for found in slots:
            overwrite([slot for slot in found if slot.text and not slot.is_delta], fallback)
        held = zip(self._held, slots, strict=True)
        return b"".join(sse.encoded(event, named=named) if found else raw for (raw, event), found in held)

    def _read(self, raw: bytes) -> Json:
        data = sse.data_of(raw)
        if not data:
            return {}
        if data == self._dialect.end_of_stream:
            self.ended = True
            return {}
        try:
            event: Json = json.loads(data)
            self.ended = self._dialect.ends(event)
            if not self._answering:
                self._note_text([slot for slot in self._dialect.event_slots(event) if slot.is_delta])
        except MALFORMED:
            self._garbled = True
            return {}
        self._events.append(event)
        return event

    def _note_text(self, deltas: list[Slot]) -> None:
        self.start += "".join(slot.text for slot in deltas if not slot.choice)
        self._answering = not UNANSWERABLE.startswith(self.start.lstrip()[: len(UNANSWERABLE)])

    def _flush(self) -> bytes:
        held, self._held = self._held, []
        return b"".join(raw for raw, _ in held)
