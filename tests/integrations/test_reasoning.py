"""Reasoning, inline or in fields of its own, and what else a hit for another question must keep or drop."""

import threading

import pytest

from .bots import PARAPHRASE
from .provider import PATIENCE
from .wire import Say

ANSWER = Say().text
THOUGHT = "<think>Ann wants her money.</think>\n\n"


def chat_reply(text=ANSWER, message=(), **choice):
    said = {"role": "assistant", "content": text, **dict(message)}
    return {"choices": [{"index": 0, "finish_reason": "stop", "message": said, **choice}]}


@pytest.mark.parametrize("thought", [THOUGHT, THOUGHT.removeprefix("<think>")], ids=["opened", "left open"])
def test_inline_reasoning_reaches_only_the_same_question(bot, provider, stream, thought):
    provider.say = Say(thought + ANSWER)
    first, exact, similar = bot.ask(stream=stream), bot.ask(stream=stream), bot.ask(PARAPHRASE, stream=stream)
    assert [first.text, exact.text, similar.text, provider.calls] == [thought + ANSWER, thought + ANSWER, ANSWER, 1]
    assert "Ann" not in repr(similar)


def test_the_marker_is_found_after_inline_reasoning(any_bot, provider):
    for shift, ask in enumerate([lambda text: any_bot.ask(text, stream=True)] * 4 + [any_bot.ask_through_helper]):
        provider.say = Say(f"{' ' * shift}{THOUGHT}UNANSWERABLE: not in the handbook")  # the tag is cut at each place
        heard = ask(f"Question {shift}")
        assert heard.text == f"{' ' * shift}{THOUGHT}"[: heard.text.index("Sorry")] + heard.result.value
        assert "</think>" in heard.text
        assert "UNAN" not in repr(heard.reply)
    assert [(heard.text[:5], heard.result.source) for heard in (any_bot.ask(), any_bot.ask())] == [
        ("Sorry", "model"),
        ("Sorry", "negative"),
    ]


def test_inline_reasoning_streams_live(bot, provider):
    heard_it, in_time = threading.Event(), []

    def pause(events):
        for event in events:
            yield event
            if b"her" in event and not in_time:
                in_time.append(heard_it.wait(PATIENCE / 2))

    provider.say, provider.edit_stream = Say("<think> her money</think>Soon."), pause
    for event in bot.create(stream=True):
        if "Sorry" not in (delta := bot.delta_of(event)) and "he" in delta:
            heard_it.set()
    assert in_time == [True]


@pytest.mark.parametrize("text", [THOUGHT, "<think>Ann wants her money."], ids=["only", "endless"])
def test_reasoning_without_an_answer_is_not_stored(bot, provider, text):
    provider.say = Say(text)
    assert [bot.ask().text, bot.ask().text, provider.calls] == [text, text, 2]


def test_a_replay_gives_inline_tags_in_deltas_of_their_own(bot, provider):
    provider.say = Say(THOUGHT + ANSWER)
    bot.ask()
    deltas = list(filter(None, map(bot.delta_of, bot.ask(stream=True).reply)))
    assert deltas == ["<think>", "Ann wants her money.", "</think>", f"\n\n{ANSWER}"]


def test_a_replayed_delta_is_reasoning_or_text(make_bot, provider):
    provider.say, bot = Say(thinking="Look it up."), make_bot("chat")
    bot.ask()
    reasoning = text = ""
    for chunk in bot.ask(stream=True).reply:
        delta = chunk.choices[0].delta
        if getattr(delta, "reasoning_content", None) is not None:
            reasoning += delta.reasoning_content
        elif delta.content:
            text += delta.content
    assert (reasoning, text) == ("Look it up.", ANSWER)


@pytest.mark.parametrize(
    "extra",
    [
        {"citations": ["https://shop.test/refunds"]},
        chat_reply("Five days [doc1].", {"context": {"citations": [{"title": "shop.test"}]}}),
        chat_reply(
            THOUGHT + ANSWER, logprobs={"content": [{"token": "shop.test", "logprob": 0.0, "top_logprobs": []}]}
        ),
    ],
    ids=["top", "message", "logprobs of reasoning"],
)
def test_a_reply_that_would_lose_its_support_answers_only_its_own_question(make_bot, provider, extra):
    provider.say, bot = Say(extra=extra), make_bot("chat")
    heard = [bot.ask(), bot.ask(stream=True), bot.ask(PARAPHRASE)]
    assert [one.result.source for one in heard] == ["model", "exact", "model"]
    assert all("shop.test" in repr(one.reply) for one in heard)


def test_empty_citations_and_other_fields_do_not_stop_reuse(make_bot, provider):
    provider.say, bot = Say(extra={"citations": [], "prompt_filter_results": [{"hate": "safe"}]}), make_bot("chat")
    assert [bot.ask().result.source, bot.ask(PARAPHRASE).result.source] == ["model", "semantic"]
