"""Which replies are stored, and what stands in for UNANSWERABLE."""

import pytest

from sqlitecache import Policy, cache_options

from .wire import Say


@pytest.mark.parametrize(
    ("say", "why"),
    [
        (Say(""), "empty"),
        (Say(" \n"), "empty"),
        (Say("Refunds ta", "cut"), "ended with"),
        (Say("Refunds", "filtered"), "ended with"),
        (Say("Let me look.", "tool"), "tool call"),
    ],
    ids=["empty", "blank", "cut", "filtered", "tool"],
)
def test_a_flawed_reply_is_passed_on_but_not_stored(bot, provider, stream, say, why):
    provider.say = say
    heard = bot.ask(stream=stream)
    assert heard.text == say.text
    assert why in heard.result.reason
    assert bot.ask(stream=stream).result.source == "model"


def test_a_refusal_is_not_stored(make_bot, provider):
    refusal = {"role": "assistant", "content": "No.", "refusal": "I cannot help."}
    provider.say = Say(extra={"choices": [{"index": 0, "finish_reason": "stop", "message": refusal}]})
    bot = make_bot("chat")
    assert "refused" in bot.ask().result.reason
    assert bot.ask().result.source == "model"


@pytest.mark.parametrize("status", [400, 429, 500])
def test_an_error_is_never_stored(any_bot, cache, provider, stream, status):
    provider.statuses = [status]
    with pytest.raises(any_bot.sdk.APIStatusError) as raised:
        any_bot.ask(stream=stream)
    assert raised.value.status_code == status
    assert any_bot.ask(stream=stream).result.source == "model"
    assert cache.stats()["total"]["model_errors"] == 1


def test_a_reply_in_an_unknown_format_is_passed_on(bot, provider):
    provider.say = Say(extra={"choices": 1, "output": 1, "content": 1})
    for _ in range(2):
        raw = bot.endpoint.with_raw_response.create(**bot.arguments())
        assert raw.http_response.json()["choices"] == 1
    assert provider.calls == 2


def test_replies_built_on_tool_results_are_not_stored(bot, file_bytes):
    heard = [bot.ask(bot.after_a_tool("shipped")) for _ in range(2)]
    assert [one.result.source for one in heard] == ["model", "model"]
    assert "tool results" in heard[0].result.reason
    later = [*bot.after_a_tool("shipped"), {"role": "user", "content": "When will it come?"}]
    assert [bot.ask(later).result.source for _ in range(2)] == ["model", "model"]
    assert Say().text.encode() not in file_bytes()


def test_a_caller_can_allow_them_for_the_same_tool_results(bot):
    allowed = cache_options(after_tools=True)
    conversations = [bot.after_a_tool(*turn) for turn in (("shipped", "a"), ("shipped", "b"), ("lost", "a"))]
    assert [bot.ask(one, extra_headers=allowed).result.source for one in conversations] == ["model", "exact", "model"]


@pytest.mark.parametrize("how", ["plain", "streamed", "helper"])
def test_unanswerable_gives_the_fallback(any_bot, open_cache, provider, how):
    any_bot.wrap(open_cache(policies={"faq": Policy(fallback=lambda text: f"Ask a person: {text}")}))
    provider.say = Say("\nUNANSWERABLE: not in the handbook", thinking="Hm.")
    for source in ("model", "negative"):
        heard = any_bot.ask_through_helper("Why?") if how == "helper" else any_bot.ask("Why?", stream=how == "streamed")
        assert (heard.text, heard.result.source, heard.result.negative) == ("Ask a person: Why?", source, True)
        assert "UNANS" not in repr(heard.reply)
        assert "handbook" not in repr(heard.reply)


def test_the_marker_does_not_show_where_nothing_is_stored(bot, provider, stream):
    provider.say = Say("UNANSWERABLE: no such order")
    assert bot.ask(bot.after_a_tool("none"), stream=stream).text.startswith("Sorry")
    provider.say = Say("UNANSWERABLE: no su", "cut")
    assert bot.ask(stream=stream).text.startswith("Sorry")
    assert bot.ask(stream=stream).result.source == "model"


def test_an_unanswerable_label_is_an_empty_reply(bot, cache, provider, stream):
    provider.say = Say("UNANSWERABLE")
    bot.wrap(cache, task="classify")
    assert [(heard.text, heard.result.value) for heard in (bot.ask(stream=stream) for _ in range(2))] == [
        ("", None)
    ] * 2


@pytest.mark.parametrize("ending", ["eos", "eos_token", "stop_sequence", "STOP"])
def test_other_servers_words_for_a_complete_reply_are_known(make_bot, provider, stream, ending):
    message = {"role": "assistant", "content": "Five days."}
    provider.say = Say(extra={"choices": [{"index": 0, "finish_reason": ending, "message": message}]})
    bot = make_bot("chat", http={}, _strict_response_validation=False)
    assert [bot.ask(stream=stream).result.source for _ in range(2)] == ["model", "exact"]


def test_a_reply_built_on_the_providers_own_tools_is_not_stored(make_bot, provider):
    bot = make_bot("chat", _strict_response_validation=False)
    ran = {"role": "assistant", "content": "It rains.", "executed_tools": [{"type": "search"}]}
    for extra in (
        {"choices": [{"index": 0, "finish_reason": "stop", "message": ran}]},
        {"search_results": [{"url": "https://weather.test"}]},
        {"usage": {"server_tool_use": {"web_search_requests": 1}}},
    ):
        provider.say = Say(extra=extra)
        assert "the provider's own tools" in bot.ask().result.reason
    provider.say = Say(extra={"usage": {"server_tool_use": {"web_search_requests": 0}}})
    for searching in ({"extra_body": {"plugins": [{"id": "web"}]}}, {"model": "support:online"}):
        assert [bot.ask(**searching).result.source for _ in range(2)] == ["model", "model"]
    assert [bot.ask().result.source for _ in range(2)] == ["model", "exact"]
