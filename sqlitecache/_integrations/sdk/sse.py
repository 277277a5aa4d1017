"""Server-sent events, split so that each can be passed on byte for byte."""

import json
import re

import orjson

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
    name = b"event: %b\n" % event["type"].encode() if named else b""
    return b"".join((name, b"data: ", json_bytes(event), b"\n\n"))


def json_bytes(value: Json) -> bytes:
    try:
        return orjson.dumps(value)  # a replay repeats its text up to five times, and json is 20 times slower
    except TypeError:  # a lone surrogate, or a huge number
        return json.dumps(value).encode()
