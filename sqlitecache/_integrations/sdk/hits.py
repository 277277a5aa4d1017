"""Write a hit as the provider would have sent it."""

import orjson

from ..._rules.values import Result, without_reasoning
from ..conversation import Json
from ..dialects.base import MALFORMED, Dialect
from ..replies import is_borrowed, text_of, unsealed
from .framing import framing_of, json_bytes


def replayed(result: Result, dialect: Dialect, body: Json, tool: str | None, now: int) -> tuple[Json, bytes]:
    """Return the reply to the request in `body`, and its bytes, as events if the request asks for a stream.

    `tool` is the one whose call is to carry structured output.
    """
    several = isinstance(result.value, list) and body.get("n") not in (None, 1)
    values = result.value if several else [result.value]
    tool = tool if tool and all(isinstance(value, dict) for value in values) else None
    try:
        return _issued(_stored(result, dialect), dialect, body, tool, now)
    except MALFORMED:  # the entry was imported, or its envelope is damaged: the value is enough
        return _issued(dialect.built(list(map(text_of, values))), dialect, body, tool, now)


def lent(reply: Json, dialect: Dialect) -> Json:
    """Return the part of a reply that another question may get."""
    answer = dialect.answer_only(reply)
    texts = dialect.texts(answer)
    if texts != (answers := list(map(without_reasoning, texts))):
        answer = dialect.built(answers)  # logprobs spell the reasoning out, and citations count its letters
    return answer | {name: reply[name] for name in ("model", "usage") if name in reply}


def _stored(result: Result, dialect: Dialect) -> Json:
    reply: Json = orjson.loads(unsealed(result.envelope))
    first, *others = dialect.reply_places(reply)
    if not (first.text or others):
        first.holder[first.field] = text_of(result.value)
    return lent(reply, dialect) if is_borrowed(result) else reply


def _issued(stored: Json, dialect: Dialect, body: Json, tool: str | None, now: int) -> tuple[Json, bytes]:
    reply = dialect.issued(dialect.text_as_call(stored, tool) if tool else stored, body, now)
    if not body.get("stream"):
        return reply, json_bytes(reply)
    events = list(map(framing_of(dialect).encoded, dialect.events(reply, body)))
    if dialect.end_of_stream:
        events.append(b"data: %b\n\n" % dialect.end_of_stream)
    return reply, b"".join(events)
