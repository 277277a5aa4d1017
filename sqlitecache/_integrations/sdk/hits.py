"""Write a hit as the provider would have sent it."""

import orjson

from ..._rules.values import Result
from ..asking import is_borrowed, text_of
from ..conversation import Json
from ..dialects.base import MALFORMED, Dialect
from . import sse


def replayed(result: Result, dialect: Dialect, body: Json, now: int) -> tuple[Json, bytes]:
    """Return the reply to the request in `body`, and its bytes, as events if the request asks for a stream."""
    try:
        return _issued(_stored(result, dialect), dialect, body, now)
    except MALFORMED:  # the entry was imported, or its envelope is damaged: the value is enough
        several = isinstance(result.value, list) and body.get("n") not in (None, 1)
        texts = [text_of(value) for value in (result.value if several else [result.value])]
        return _issued(dialect.built(texts), dialect, body, now)


def _stored(result: Result, dialect: Dialect) -> Json:
    reply: Json = orjson.loads(result.envelope or "")
    first, *others = dialect.reply_slots(reply)
    if not (first.text or others):
        first.holder[first.field] = text_of(result.value)
    if not is_borrowed(result):
        return reply
    return dialect.answer_only(reply) | {name: reply[name] for name in ("model", "usage") if name in reply}


def _issued(stored: Json, dialect: Dialect, body: Json, now: int) -> tuple[Json, bytes]:
    reply = dialect.issued(stored, body, now)
    if not body.get("stream"):
        return reply, sse.json_bytes(reply)
    events = [sse.encoded(event, named=dialect.names_events) for event in dialect.events(reply, body)]
    if dialect.end_of_stream:
        events.append(b"data: %b\n\n" % dialect.end_of_stream)
    return reply, b"".join(events)
