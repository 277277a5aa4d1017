"""Structured output: kept only when it is what was asked for, and replayed in the form that was asked for."""

import json

import pytest

from .bots import PARAPHRASE, QUESTION
from .wire import Say

SCHEMA = {"type": "object", "properties": {"intent": {"enum": ["refund"]}}, "required": ["intent"]}
OUTPUT = '{"intent": "refund"}'
CALL = Say("", "tool", arguments=OUTPUT, tool="final_result")


def as_json(bot, schema=SCHEMA):
    wanted = {"type": "json_schema", "name": "intent", "schema": schema}
    return {
        "chat": {"response_format": {"type": "json_schema", "json_schema": wanted}},
        "responses": {"text": {"format": wanted}},
        "messages": {"output_config": {"format": wanted}},
    }[bot.api]


def as_a_call(bot, *names):
    tools = [{"name": name, "parameters": SCHEMA, "strict": False} for name in names or [CALL.tool]]
    if bot.api == "messages":
        return {
            "tools": [{"name": one["name"], "input_schema": SCHEMA} for one in tools],
            "tool_choice": {"type": "any"},
        }
    tools = [{"type": "function"} | ({"function": tool} if bot.api == "chat" else tool) for tool in tools]
    return {"tools": tools, "tool_choice": "required"}


def call_in(bot, reply):
    """Return the id, name and arguments of a reply's tool call."""
    if bot.api == "chat":
        (call,) = reply.choices[0].message.tool_calls
        assert reply.choices[0].finish_reason == "tool_calls"
        return call.id, call.function.name, json.loads(call.function.arguments)
    if bot.api == "responses":
        return reply.output[-1].call_id, reply.output[-1].name, json.loads(reply.output[-1].arguments)
    assert reply.stop_reason == "tool_use"
    return reply.content[-1].id, reply.content[-1].name, reply.content[-1].input


def test_a_reply_that_is_not_what_was_asked_for_is_not_kept(bot, provider, stream):
    for text in ("It is a refund.", '{"intent": "ref', '{"topic": 1}', '{"intent": "other"}', "[]"):
        provider.say = Say(text)
        heard = bot.ask(stream=stream, **as_json(bot))
        assert (heard.text, heard.result.source) == (text, "model")
        assert "was asked for" in heard.result.reason
    provider.say = Say(OUTPUT)
    assert [bot.ask(stream=stream, **as_json(bot)).result.source for _ in range(2)] == ["model", "exact"]


def test_json_mode_keeps_only_json(make_bot, provider):
    bot, sources = make_bot("chat"), []
    for text in ("Prose.", "42", OUTPUT, OUTPUT):
        provider.say = Say(text)
        sources.append(bot.ask(response_format={"type": "json_object"}).result.source)
    assert sources == ["model", "model", "model", "exact"]


def test_a_schema_that_cannot_be_checked_asks_only_for_json_and_fetches_nothing(make_bot, provider, monkeypatch):
    provider.say, bot, fetched = Say(OUTPUT), make_bot("chat"), []
    monkeypatch.setattr("urllib.request.urlopen", fetched.append)
    for schema in ({"$ref": f"{provider.url}/schema"}, {"type": "OBJECT"}):
        assert [bot.ask(**as_json(bot, schema)).result.source for _ in range(2)] == ["model", "exact"]
    assert not fetched


def test_json_is_read_after_inline_reasoning(bot, provider, stream):
    provider.say = Say(f"<think>Ann wants money.</think>{OUTPUT}")
    _, exact, similar = (bot.ask(text, stream=stream, **as_json(bot)) for text in (QUESTION, QUESTION, PARAPHRASE))
    assert (exact.text, exact.result.value) == (provider.say.text, {"intent": "refund"})
    assert (similar.text, similar.result.source) == (OUTPUT, "semantic")


def test_a_forced_call_of_the_only_tool_hits(any_bot, provider, stream, file_bytes):
    provider.say, asked = CALL, as_a_call(any_bot)
    any_bot.ask(stream=stream, **asked)
    hits = [any_bot.create(**asked), any_bot.ask_through_helper(**asked).reply, any_bot.create(PARAPHRASE, **asked)]
    calls = [call_in(any_bot, reply) for reply in hits]
    assert [call[1:] for call in calls] == [(CALL.tool, {"intent": "refund"})] * 3
    assert (len({call[0] for call in calls}), provider.calls) == (3, 1)
    assert b"_provider" not in file_bytes()


@pytest.mark.parametrize(
    ("say", "tools"),
    [
        (Say(OUTPUT), []),
        (Say("", "tool", arguments='{"intent": 1}', tool=CALL.tool), []),
        (Say("", "tool", arguments=OUTPUT, tool="another"), []),
        (CALL, [CALL.tool, "refund_order"]),
        (Say("Prose."), [CALL.tool, "refund_order"]),
    ],
    ids=["no call", "bad arguments", "another tool", "a choice of tools", "no call of any"],
)
def test_other_replies_to_a_forced_call_are_not_stored(bot, provider, say, tools):
    provider.say = say
    assert [bot.ask(**as_a_call(bot, *tools)).result.source for _ in range(2)] == ["model", "model"]


def test_a_conversation_goes_on_from_a_replayed_call(make_bot, provider):
    provider.say, bot = CALL, make_bot("responses")
    bot.ask(**as_a_call(bot))
    hit = bot.create(**as_a_call(bot))
    done = {"type": "function_call_output", "call_id": hit.output[0].call_id, "output": "done"}
    bot.ask([done], previous_response_id=hit.id)
    bot.ask([{"role": "user", "content": QUESTION}, *hit.output, done])
    for seen in provider.seen[1:]:
        _, call, output = seen.body["input"]
        assert (call["call_id"], call["arguments"], call.get("id")) == (output["call_id"], OUTPUT, None)


def test_a_damaged_envelope_is_not_served(bot, cache, provider):
    provider.say = Say(OUTPUT)
    bot.ask(**as_json(bot))
    with cache.engine.store.write() as db:
        db.execute("UPDATE entries SET envelope = replace(envelope, 'refund', 'cancel')")
    assert (bot.ask(**as_json(bot)).text, provider.calls) == (OUTPUT, 1)
