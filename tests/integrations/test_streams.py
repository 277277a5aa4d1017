"""Streams: live on a miss, replayed on a hit, and stored only when whole."""

import threading

import pytest

from sqlitecache import result_of

from .provider import PATIENCE
from .wire import Say, sse

ANSWER = Say().text


def test_streamed_and_plain_requests_share_entries(any_bot, provider):
    provider.say = Say("退款 takes\n\nfive days 🙂")
    first = any_bot.ask(stream=True)
    hits = [any_bot.ask(), any_bot.ask(stream=True), any_bot.ask_through_helper()]
    assert {(heard.text, heard.result.id) for heard in (first, *hits)} == {(provider.say.text, first.result.id)}
    any_bot.ask("Where is the shop?")
    assert any_bot.ask("Where is the shop?", stream=True).text == provider.say.text
    assert provider.calls == 2


def test_a_replay_has_every_field_that_the_provider_sent(bot, provider):
    provider.say = Say(thinking="Look it up in the handbook.", extra={"a_new_field": 1})
    usage = {"stream_options": {"include_usage": True}} if bot.api == "chat" else {}
    live, replayed = bot.ask_through_helper(**usage), bot.ask_through_helper(**usage)
    assert replayed.result.source == "exact"
    ignored = {"id": True, "obfuscation": True, "output": {"__all__": {"id"}}}
    dumps = [heard.reply.model_dump(exclude=ignored, exclude_none=True, warnings=False) for heard in (live, replayed)]
    assert dumps[0] == dumps[1]
    for sent in ("handbook", "a_new_field", "_tokens': 7"):
        assert sent in str(dumps[1])


def test_a_chat_replay_ends_with_a_finish_reason_and_has_usage_only_on_request(make_bot):
    bot = make_bot("chat")
    bot.ask()
    assert bot.ask(stream=True).reply[-1].choices[0].finish_reason == "stop"
    last = bot.ask(stream=True, stream_options={"include_usage": True}).reply[-1]
    assert (last.choices, last.usage.completion_tokens_details.reasoning_tokens) == ([], 7)


def test_citations_are_replayed(make_bot, provider):
    place = {"document_index": 0, "start_char_index": 0, "end_char_index": 4}
    citation = {"type": "char_location", "cited_text": "five", **place}
    provider.say = Say(extra={"content": [{"type": "text", "text": ANSWER, "citations": [citation]}]})
    bot = make_bot("messages")
    assert bot.create().content[0].citations == bot.ask_through_helper().reply.content[0].citations != []


@pytest.mark.parametrize(
    ("text", "last_sent", "shown"), [(ANSWER, b"Refu", "Refu"), ("UNANIMOUS votes count.", b"IMOU", "UNANIMOU")]
)
def test_a_miss_streams_live_once_it_cannot_be_the_marker(any_bot, provider, text, last_sent, shown):
    heard_the_start, in_time = threading.Event(), []

    def pause(events):
        for event in events:
            yield event
            if last_sent in event and not in_time:
                in_time.append(heard_the_start.wait(PATIENCE / 2))

    provider.say, provider.edit_stream = Say(text), pause
    stream, so_far = any_bot.create(stream=True), ""
    assert result_of(stream).source == "model"
    for event in any_bot.events(stream):
        so_far += any_bot.delta_of(event)
        if so_far == shown:
            heard_the_start.set()
    assert (so_far, in_time) == (text, [True])


def test_a_whole_reply_that_only_begins_like_the_marker_is_an_answer(bot, provider):
    provider.say = Say("UN")
    assert [bot.ask(stream=True).text, bot.ask().text, provider.calls] == ["UN", "UN", 1]


@pytest.mark.parametrize("blank_line", [b"\n\n", b"\r\n\r\n", b"\n\r\n", b"\r\n\n"])
def test_events_may_be_split_anywhere(bot, provider, blank_line):
    provider.say = Say("退款要五天。")
    provider.edit_stream = lambda events: [
        bytes([byte]) for byte in (b": keep-alive\n\n" + b"".join(events)).replace(b"\n\n", blank_line)
    ]
    assert [bot.ask(stream=True).text, bot.ask().text, provider.calls] == ["退款要五天。", "退款要五天。", 1]


def test_an_abandoned_stream_is_not_stored(any_bot):
    stream = any_bot.create(stream=True)
    next(filter(any_bot.delta_of, any_bot.events(stream)))
    any_bot.wait(stream.close())
    assert any_bot.ask().result.source == "model"


def test_a_stream_that_never_says_it_is_over_is_not_stored(any_bot, provider):
    provider.edit_stream = lambda events: events[: -2 if any_bot.api == "chat" else -1]
    heard = any_bot.ask(stream=True)
    assert heard.text == ANSWER
    assert "did not end properly" in heard.result.reason
    assert any_bot.ask().result.source == "model"


def test_a_chat_stream_is_whole_once_every_choice_has_finished(make_bot, provider):
    bot = make_bot("chat")
    provider.edit_stream = lambda events: [*events[:-1], events[-2]]  # its finish twice, and no [DONE]
    assert [bot.ask(stream=True).text, bot.ask().text, provider.calls] == [ANSWER, ANSWER, 1]
    provider.edit_stream = lambda events: events[: len(events) // 2]  # only the first of two choices
    assert [bot.ask(stream=True, n=2).result.source for _ in range(2)] == ["model", "model"]


def test_a_stream_whose_connection_drops_raises_and_is_not_stored(any_bot, cache, provider):
    provider.edit_stream = lambda events: [*events[:-1], None]
    any_bot.client = any_bot.bare
    with pytest.raises(Exception, match=r"(?i)connection") as bare:
        list(any_bot.events(any_bot.create(stream=True)))
    any_bot.wrap(cache)
    with pytest.raises(bare.type):
        any_bot.ask(stream=True)
    assert any_bot.ask().result.source == "model"
    assert cache.stats()["total"]["model_errors"] == 1


def test_a_stream_with_an_error_event_is_not_stored(bot, provider):
    error = sse({"type": "error", "error": {"type": "overloaded_error", "message": "overloaded"}})
    provider.edit_stream = lambda events: [*events[:-1], error, events[-1]]
    with pytest.raises(bot.sdk.APIError, match="overloaded"):
        bot.ask(stream=True)
    assert bot.ask().result.source == "model"


def test_a_stream_with_a_garbled_event_is_not_stored(bot, provider):
    provider.edit_stream = lambda events: [*events[:5], b"data: {garbled\n\n", *events[6:]]
    with bot.endpoint.with_streaming_response.create(**bot.arguments(stream=True)) as response:
        assert b"{garbled" in response.read()
    assert bot.ask().result.source == "model"
