"""Server-sent events, split so that each can be passed on byte for byte."""

import json
import re

from ..conversation import Json

_BLANK_LINE = re.compile(rb"\r\n\r\n|\n\n|\r\r")


class Splitter:
    def __init__(self) -> None:
        self.rest = b""  # the start of an event that has not ended yet

    def feed(self, chunk: bytes) -> list[bytes]:
        """Return the events that this chunk completes, each with its blank line."""
        searched, pending = max(0, len(self.rest) - 3), self.rest + chunk
        events, start = [], 0
        for blank in _BLANK_LINE.finditer(pending, searched):
            events.append(pending[start : blank.end()])
            start = blank.end()
        self.rest = pending[start:]
        return events


def data_of(event: bytes) -> bytes:
    return b"\n".join(line[5:] for line in event.splitlines() if line.startswith(b"data:")).strip()


def encoded(event: Json, *, named: bool) -> bytes:
    name = f"event: {event['type']}\n" if named else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()
