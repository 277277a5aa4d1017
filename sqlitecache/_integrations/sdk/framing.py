"""How a stream's events are set apart, so that each can be passed on byte for byte."""

import base64
import json
import re
import struct
from zlib import crc32

import orjson

from ..conversation import Json
from ..dialects.base import Dialect

_BLANK_LINE = re.compile(rb"(?>\r\n|\r|\n){2}")
_AWS_HEADERS = b"".join(
    struct.pack(f">B{len(name)}sBH{len(value)}s", len(name), name, 7, len(value), value)  # 7 marks a string
    for name, value in (
        (b":event-type", b"chunk"),
        (b":content-type", b"application/json"),
        (b":message-type", b"event"),
    )
)


class ServerSentEvents:
    content_type = "text/event-stream"

    def __init__(self, *, named: bool) -> None:
        self.rest = b""  # the start of an event that has not ended yet
        self._named = named

    def split(self, chunk: bytes) -> list[bytes]:
        """Return the events that this chunk completes, each as it was sent."""
        searched, pending = max(0, len(self.rest) - 3), self.rest + chunk
        events, start = [], 0
        for blank in _BLANK_LINE.finditer(pending, searched):
            events.append(pending[start : blank.end()])
            start = blank.end()
        self.rest = pending[start:]
        return events

    def data_of(self, event: bytes) -> bytes:
        return b"\n".join(line[5:] for line in event.splitlines() if line.startswith(b"data:")).strip()

    def encoded(self, event: Json) -> bytes:
        name = b"event: %b\n" % event["type"].encode() if self._named else b""
        return b"".join((name, b"data: ", json_bytes(event), b"\n\n"))


class AwsEvents:
    """A frame has its length, its headers' length and a checksum, then headers, payload and another checksum."""

    content_type = "application/vnd.amazon.eventstream"

    def __init__(self) -> None:
        self.rest = b""

    def split(self, chunk: bytes) -> list[bytes]:
        pending, frames, start = self.rest + chunk, [], 0
        while 16 <= (length := int.from_bytes(pending[start : start + 4])) <= len(pending) - start:
            frames.append(pending[start : start + length])
            start += length
        self.rest = pending[start:]
        return frames

    def data_of(self, event: bytes) -> bytes:
        """Raises `KeyError` for a frame that holds an error, and `ValueError` for a damaged one."""
        if _checked(event[:-4]) != event:
            raise ValueError("the frame's checksum is wrong")
        return base64.b64decode(json.loads(event[12 + int.from_bytes(event[4:8]) : -4])["bytes"])

    def encoded(self, event: Json) -> bytes:
        content = b'%b{"bytes":"%b"}' % (_AWS_HEADERS, base64.b64encode(json_bytes(event)))
        return _checked(_checked(struct.pack(">II", len(content) + 16, len(_AWS_HEADERS))) + content)


def framing_of(dialect: Dialect) -> ServerSentEvents | AwsEvents:
    return AwsEvents() if dialect.has_aws_frames else ServerSentEvents(named=dialect.names_events)


def json_bytes(value: Json) -> bytes:
    try:
        return orjson.dumps(value)  # a replay repeats its text up to five times, and json is 20 times slower
    except TypeError:  # a lone surrogate, or a huge number
        return json.dumps(value).encode()


def _checked(content: bytes) -> bytes:
    return content + crc32(content).to_bytes(4)
