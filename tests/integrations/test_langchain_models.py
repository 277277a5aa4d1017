"""Which LangChain models share answers, and what their hits hold."""

import asyncio

import httpx2
import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import LLM, BaseChatModel, GenericFakeChatModel
from langchain_core.messages import AIMessage, messages_from_dict, messages_to_dict
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import RunnableLambda
from langchain_openai import ChatOpenAI

from sqlitecache import wrap
from sqlitecache.langchain import LangChainCache

from .bots import API_KEY, PARAPHRASE, QUESTION
from .wire import Say

ANSWER = Say().text


class LocalChat(BaseChatModel):
    """Like Ollama's, it describes itself to LangChain without its name."""

    model: str = "small"
    base_url: str | None = None
    reply: AIMessage | None = None
    calls: int = 0

    @property
    def _llm_type(self):
        return "local"

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        self.calls += 1
        reply = self.reply.model_copy() if self.reply else AIMessage(f"{self.model} at {self.base_url}")
        return ChatResult(generations=[ChatGeneration(message=reply)])


class LocalText(LLM):
    model: str = "small"
    base_url: str | None = None

    @property
    def _llm_type(self):
        return "local"

    def _call(self, prompt, stop=None, run_manager=None, **kwargs):
        return f"{kwargs.get('model', self.model)} at {self.base_url}"


@pytest.fixture
def llm_cache(cache):
    return LangChainCache(cache, task="faq")


@pytest.fixture
def openai_model(provider, llm_cache):
    usual = {"model": "support", "api_key": API_KEY, "base_url": f"{provider.url}/v1", "cache": llm_cache}
    return lambda **fields: ChatOpenAI(**usual | fields)


@pytest.fixture
def sources(llm_cache):
    def ask(*models, question=QUESTION):
        with llm_cache.options() as results:
            for model in models:
                model.invoke(question)
        return [result.source for result in results]

    return ask


@pytest.mark.parametrize("kind", [LocalChat, LocalText])
@pytest.mark.parametrize("mode", ["sync", "async"])
def test_models_that_langchain_describes_alike_are_kept_apart(llm_cache, cache, kind, mode):
    models = [kind(cache=llm_cache, **fields) for fields in ({}, {"model": "large"}, {"base_url": "north"}, {})]
    with llm_cache.options() as results:
        for model in models:
            model.invoke(QUESTION) if mode == "sync" else asyncio.run(model.ainvoke(QUESTION))
    assert [result.source for result in results] == ["model", "model", "model", "exact"]
    assert [result.value for result in results] == ["small at None", "large at None", "small at north", "small at None"]
    assert cache.expire(model="large") == 1


def test_a_text_models_arguments_are_part_of_the_key(llm_cache):
    llm = LocalText(cache=llm_cache)
    assert [llm.invoke(QUESTION), llm.bind(model="large").invoke(QUESTION)] == ["small at None", "large at None"]


def test_a_model_is_taken_as_it_is_now(openai_model, sources):
    llm = openai_model()
    assert sources(llm) == ["model"]
    assert sources(llm.model_copy(update={"model_name": "large"}), llm.model_copy()) == ["model", "exact"]
    llm.max_tokens = 5
    assert sources(llm, llm) == ["model", "exact"]


def test_a_model_that_counts_its_calls_still_hits(llm_cache, sources):
    llm = LocalChat(cache=llm_cache)
    assert (sources(llm, llm), llm.calls) == (["model", "exact"], 1)


def test_a_model_that_cannot_be_known_is_not_cached_until_it_is_named(cache):
    for options, expected in (({}, ["first", "second"]), ({"model": "fake"}, ["first", "first"])):
        llm_cache = LangChainCache(cache, task="faq", **options)
        llm = GenericFakeChatModel(messages=iter(["first", "second"]), cache=llm_cache)
        with llm_cache.options() as results:
            assert [llm.invoke(QUESTION).text for _ in range(2)] == expected
        assert ("pass model=" in results[0].reason) == (not options)


def test_keys_and_cookies_keep_models_apart_but_tracing_does_not(openai_model, sources, file_bytes):
    shops = [openai_model(api_key=f"secret-{n}") for n in (1, 2, 1)]
    shops += [openai_model(http_client=httpx2.Client(verify=False, cookies={"shop": f"secret-{n}"})) for n in (1, 2, 1)]
    assert sources(*shops) == ["model", "model", "exact"] * 2
    traced = [openai_model().bind(extra_headers={"Helicone-Session-Id": n}) for n in "12"]
    assert sources(*traced) == ["model", "exact"]
    assert b"secret-" not in file_bytes()


def test_an_account_must_be_named_where_hooks_may_hide_it(openai_model, llm_cache, cache, provider):
    http = httpx2.Client(verify=False, event_hooks={"request": [lambda request: None]})
    with llm_cache.options() as results:
        openai_model(http_client=http).invoke(QUESTION)
    assert "pass account=" in results[0].reason
    named = LangChainCache(cache, task="faq", account="north")
    for key in ("old", "rotated"):
        openai_model(http_client=http, api_key=key, cache=named).invoke(QUESTION)
    assert provider.calls == 2


@pytest.mark.parametrize("kind", ["chat", "text"])
def test_inline_reasoning_reaches_only_the_same_question(llm_cache, kind):
    def texts(said, *questions):
        llm = (
            LocalChat(reply=AIMessage(said), cache=llm_cache)
            if kind == "chat"
            else LocalText(model=said, cache=llm_cache)
        )
        return [getattr(reply := llm.invoke(text), "content", reply).removesuffix(" at None") for text in questions]

    said = f"<think>Ann asks.</think>\n{ANSWER}"
    assert texts(said, QUESTION, QUESTION, PARAPHRASE) == [said, said, ANSWER]
    assert [text[:5] for text in texts("<think>Hm.</think>UNANSWERABLE", QUESTION, QUESTION)] == ["Sorry"] * 2


@pytest.mark.parametrize("asked", [{"format": "json"}, {"response_format": {"type": "json_object"}}], ids=str)
def test_prose_is_not_kept_where_json_was_asked_for(llm_cache, sources, asked):
    prose, output = (LocalChat(reply=AIMessage(text), cache=llm_cache).bind(**asked) for text in (ANSWER, '{"n": 5}'))
    assert sources(prose, prose, output, output) == ["model", "model", "model", "exact"]


def test_a_hit_for_another_question_has_its_logprobs_and_citations(llm_cache):
    logprobs, block = (
        {"content": [{"token": "Five"}]},
        {"type": "text", "text": ANSWER, "citations": [{"title": "FAQ"}]},
    )
    thought = {"type": "thinking", "thinking": "Ann asks."}
    llm = LocalChat(reply=AIMessage([thought, block], response_metadata={"logprobs": logprobs}), cache=llm_cache)
    llm.invoke(QUESTION)
    hit = llm.invoke(PARAPHRASE)
    assert (hit.content, hit.response_metadata["logprobs"], llm.calls) == ([block], logprobs, 1)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"additional_kwargs": {"citations": ["https://shop.test"]}}, ["model", "exact", "model"]),
        ({"additional_kwargs": {"executed_tools": [{"type": "search"}]}}, ["model", "model", "model"]),
        ({"response_metadata": {"finish_reason": "stopstop"}}, ["model", "exact", "semantic"]),
    ],
    ids=["citations", "own tools", "a repeated finish"],
)
def test_what_a_reply_holds_decides_how_far_it_goes(llm_cache, sources, fields, expected):
    llm = LocalChat(reply=AIMessage(ANSWER, **fields), cache=llm_cache)
    assert sources(llm, llm) + sources(llm, question=PARAPHRASE) == expected


def test_a_hit_without_usage_can_be_saved_and_loaded(llm_cache):
    llm = LocalChat(cache=llm_cache)
    replies = [llm.invoke(text) for text in (QUESTION, QUESTION, PARAPHRASE)]
    assert [reply.text for reply in messages_from_dict(messages_to_dict(replies))] == ["small at None"] * 3


def test_token_callbacks_get_the_text_of_a_hit(openai_model, provider, loop):
    class Tokens(BaseCallbackHandler):
        text = ""

        def on_llm_new_token(self, token, **_):
            self.text += token

    for streaming, expected in ((True, ANSWER), (True, ANSWER), (False, "")):
        openai_model(streaming=streaming).invoke(QUESTION, {"callbacks": [tokens := Tokens()]})
        assert tokens.text == expected

    async def events():
        found = RunnableLambda(openai_model().ainvoke).astream_events(QUESTION)
        return "".join([one["data"]["chunk"].text async for one in found if one["event"] == "on_chat_model_stream"])

    assert (asyncio.run_coroutine_threadsafe(events(), loop).result(), provider.calls) == (ANSWER, 1)


def test_stream_hits_with_streaming_disabled_or_a_wrapped_client(openai_model, cache, provider):
    client = wrap(openai_model().root_client, cache, task="faq")
    wrapped = openai_model(root_client=client, client=client.chat.completions, cache=False)
    for llm in (openai_model(disable_streaming=True), wrapped):
        assert ["".join(chunk.text for chunk in llm.stream(QUESTION)) for _ in range(2)] == [ANSWER] * 2
    assert provider.calls == 2


def test_an_end_user_is_erased_by_the_name_that_the_call_gave(openai_model, cache):
    for user in ("ann", "bob"):
        openai_model().invoke(QUESTION, user=user)
    assert cache.erase(scope="ann") == 1


def test_a_damaged_envelope_is_not_served(llm_cache, cache):
    llm = LocalChat(reply=AIMessage(ANSWER), cache=llm_cache)
    llm.invoke(QUESTION)
    with cache.engine.store.write() as db:
        db.execute("UPDATE entries SET envelope = replace(envelope, 'five', 'nine')")
    assert (llm.invoke(QUESTION).text, llm.calls) == (ANSWER, 1)
