import asyncio
import json

import pydantic
import pytest
from langchain_core.globals import set_llm_cache
from langchain_core.language_models import FakeListLLM, GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.outputs import Generation
from langchain_openai import ChatOpenAI
from langchain_tests.integration_tests import AsyncCacheTestSuite, SyncCacheTestSuite

from sqlitecache.langchain import LangChainCache

from .bots import API_KEY, PARAPHRASE, QUESTION
from .wire import Say

ANSWER = Say().text


class Intent(pydantic.BaseModel):
    """What the customer wants."""

    intent: str


class TestStandardSync(SyncCacheTestSuite):
    @pytest.fixture
    def cache(self, open_cache):
        return LangChainCache(open_cache(), task="faq")


@pytest.mark.asyncio
@pytest.mark.filterwarnings("ignore:.*is not an async function")  # the suite has one sync test
class TestStandardAsync(AsyncCacheTestSuite):
    @pytest.fixture
    def cache(self, open_cache):
        return LangChainCache(open_cache(), task="faq")


@pytest.fixture
def llm_cache(cache):
    return LangChainCache(cache, task="faq")


@pytest.fixture(params=[False, True], ids=["chat", "responses"])
def llm(request, provider, llm_cache):
    return ChatOpenAI(
        model="support",
        api_key=API_KEY,
        base_url=f"{provider.url}/v1",
        max_retries=0,
        use_responses_api=request.param,
        cache=llm_cache,
    )


def test_a_chat_model_goes_through_every_tier(llm, llm_cache, cache, provider):
    with llm_cache.options() as results:
        replies = [llm.invoke(text) for text in (QUESTION, QUESTION.upper(), PARAPHRASE)]
    assert [result.source for result in results] == ["model", "exact", "semantic"]
    assert {(reply.text, reply.usage_metadata["output_token_details"]["reasoning"]) for reply in replies} == {
        (ANSWER, 7)
    }
    assert cache.stats()["total"]["tokens_saved"] == 84
    assert cache.expire(model="support") == provider.calls == 1


def test_async_calls_share_entries_and_options(llm, llm_cache, provider, loop):
    async def ask(scope):
        with llm_cache.options(scope=scope) as results:
            await llm.ainvoke(QUESTION)
        return results[0].source

    async def main():
        return [await asyncio.gather(ask("ann"), ask("bob")), await asyncio.gather(ask("ann"), ask("eve"))]

    assert asyncio.run_coroutine_threadsafe(main(), loop).result() == [["model", "model"], ["exact", "model"]]


def test_a_text_model_is_served_from_the_global_cache(llm_cache):
    llm = FakeListLLM(responses=["first", "second", "third"])
    set_llm_cache(llm_cache)
    try:
        assert llm.batch([QUESTION, "Where is the shop?"]) == ["first", "second"]
        assert [llm.invoke(QUESTION), asyncio.run(llm.ainvoke(PARAPHRASE))] == ["first", "first"]
    finally:
        set_llm_cache(None)


def test_unrelated_questions_miss_at_default_settings(open_cache, embedder):
    llm_cache = LangChainCache(open_cache(embedder=embedder), task="faq", model="fake")
    llm = GenericFakeChatModel(messages=iter(["first", "second"]), cache=llm_cache)
    system = SystemMessage("You are the assistant of a shop and must be polite. " * 40)
    assert [llm.invoke([system, HumanMessage(text)]).text for text in (QUESTION, "Who are you?")] == ["first", "second"]
    assert embedder.seen
    assert not any("polite" in text for text in embedder.seen)


def test_all_but_the_question_and_the_ids_must_match(llm, provider):
    def conversation(system, n):
        earlier = AIMessage("Hello", id=f"a{n}", response_metadata={"id": f"reply{n}"})
        return [SystemMessage(system), HumanMessage("Hi", id=f"h{n}"), earlier, HumanMessage(QUESTION)]

    llm.invoke(conversation("Be brief.", 1))
    llm.invoke(conversation("Be brief.", 2))
    assert provider.calls == 1
    llm.invoke(conversation("Be kind.", 1))
    llm.invoke(conversation("Be brief.", 1), temperature=1)
    llm.invoke(conversation("Be brief.", 1), user="ann")
    assert provider.calls == 4


@pytest.mark.parametrize("method", ["json_schema", "json_mode", "function_calling"])
def test_structured_output_round_trips(llm, provider, method):
    output = '{"intent": "refund"}'
    provider.say = Say("", "tool", arguments=output, tool="Intent") if method == "function_calling" else Say(output)
    structured = llm.with_structured_output(Intent, method=method)
    assert [structured.invoke(text) for text in (QUESTION, QUESTION, PARAPHRASE)] == [Intent(intent="refund")] * 3
    assert provider.calls == 1


def test_an_edited_schema_of_the_same_name_misses(llm, provider):
    for field in ("intent", "topic"):
        provider.say = Say(json.dumps({field: "refund"}))
        schema = pydantic.create_model("Edited", **{field: str})
        assert llm.with_structured_output(schema).invoke(QUESTION) == schema(**{field: "refund"})


@pytest.mark.parametrize("envelope", [None, "{not json", '[{"message": {"content": 1}}]'])
def test_an_entry_without_a_readable_envelope_is_served_from_its_value(llm, cache, provider, envelope):
    provider.say = Say('{"intent": "refund"}')
    structured = llm.with_structured_output(Intent)
    first = structured.invoke(QUESTION), llm.invoke(QUESTION).text
    with cache.engine.store.write() as db:
        db.execute("UPDATE entries SET envelope = ?", (envelope,))
    assert (structured.invoke(QUESTION), llm.invoke(QUESTION).text) == first
    assert provider.calls == 2


@pytest.mark.parametrize("say", [Say(""), Say("Refunds ta", "cut"), Say("Re", "filtered"), Say("Looking.", "tool")])
def test_flawed_replies_and_tool_calls_are_not_stored(llm, provider, say):
    provider.say = say
    with_tools = llm.bind_tools([Intent])
    assert [with_tools.invoke(QUESTION).text for _ in range(2)] == [say.text] * 2
    assert provider.calls == 2


@pytest.mark.parametrize("ending", [{"stop_reason": "max_tokens"}, {"normalized_finish_reason": "length"}])
def test_other_providers_cut_off_replies_are_not_stored(cache, ending):
    replies = iter([AIMessage("Refunds ta", response_metadata=ending), ANSWER])
    llm = GenericFakeChatModel(messages=replies, cache=LangChainCache(cache, task="faq", model="fake"))
    assert [llm.invoke(QUESTION).text for _ in range(3)] == ["Refunds ta", ANSWER, ANSWER]


def test_replies_built_on_tool_results_and_bypassed_calls_are_not_stored(llm, llm_cache, cache):
    call = AIMessage("", tool_calls=[{"id": "call_1", "name": "order_status", "args": {}}])
    llm.invoke([HumanMessage("Where is my order?"), call, ToolMessage("shipped", tool_call_id="call_1")])
    with llm_cache.options(bypass=True):
        llm.invoke(QUESTION)
    assert cache.stats()["total"]["entries"] == 0


def test_unanswerable_gives_the_fallback_to_the_first_caller_too(llm, llm_cache, provider):
    provider.say = Say("UNANSWERABLE")
    text_model = FakeListLLM(responses=["UNANSWERABLE"], cache=llm_cache)
    with llm_cache.options() as results:
        texts = [llm.invoke(QUESTION).text for _ in range(2)] + [text_model.invoke(QUESTION) for _ in range(2)]
    assert all(text.startswith("Sorry") for text in texts)
    assert [result.source for result in results] == ["model", "negative"] * 2


def test_hits_and_the_file_hold_nothing_of_the_first_customer(llm, provider, file_bytes):
    provider.say = Say(thinking=f"Ann asks: {QUESTION}")
    first, exact, semantic = (llm.invoke(text) for text in (QUESTION, QUESTION, PARAPHRASE))
    ids = ("resp_provider", "msg_provider", "rs_provider", "chatcmpl-provider")
    assert any(one in repr(first) for one in ids)
    assert not any(one in repr([exact, semantic]) for one in ids)
    assert "Ann" not in repr(semantic)
    stored = file_bytes()
    assert not any(secret.encode() in stored for secret in (*ids, API_KEY))


def test_a_model_error_leaves_nothing_behind(llm, provider):
    provider.statuses = [500]
    with pytest.raises(Exception, match="500"):
        llm.invoke(QUESTION)
    assert [llm.invoke(QUESTION).text for _ in range(2)] == [ANSWER] * 2
    assert provider.calls == 2


def test_lookups_that_are_never_followed_up_are_let_go(cache):
    llm_cache = LangChainCache(cache, task="reply")
    for n in range(1200):
        llm_cache.lookup(f"question {n}", "llm")
    assert cache.stats()["total"]["requests"] == 200  # a miss is counted once it is settled or dropped


def test_a_call_that_began_before_an_expire_is_not_stored(llm_cache):
    early, late = (QUESTION.encode().decode() for _ in range(2))  # equal strings, as two calls would pass
    llm_cache.lookup(early, "llm")
    llm_cache.clear()
    llm_cache.lookup(late, "llm")
    llm_cache.update(early, "llm", [Generation(text="old policy")])
    assert llm_cache.lookup(QUESTION, "llm") is None
    llm_cache.update(late, "llm", [Generation(text="new policy")])
    assert llm_cache.lookup(QUESTION, "llm") == [Generation(text="new policy")]


@pytest.mark.parametrize(
    "state",
    [{"conversation": "conv_1"}, {"previous_response_id": "resp_1"}, {"extra_body": {"thread": {"type": "create"}}}],
    ids=str,
)
@pytest.mark.parametrize("given_to", ["call", "model"])
def test_requests_that_only_the_provider_can_honour_are_not_cached(llm_cache, provider, state, given_to):
    of_call, of_model = (state, {}) if given_to == "call" else ({}, state)
    fields = of_model if "extra_body" in of_model else {"model_kwargs": of_model}
    llm = ChatOpenAI(api_key=API_KEY, base_url=f"{provider.url}/v1", use_responses_api=True, cache=llm_cache, **fields)
    assert [llm.invoke("Yes", **of_call).text for _ in range(2)] == [ANSWER] * 2
    assert provider.calls == 2


def test_customers_whose_history_the_provider_keeps_share_no_answer(llm_cache, provider):
    llm = ChatOpenAI(api_key=API_KEY, base_url=f"{provider.url}/v1", use_previous_response_id=True, cache=llm_cache)
    provider.say = lambda body: Say(body.get("previous_response_id", "first turn"))

    def name_of(customer):
        return llm.invoke([AIMessage("Anything else?", response_metadata={"id": customer}), "What is my name?"]).text

    assert [name_of("resp_ann"), name_of("resp_bob")] == ["resp_ann", "resp_bob"]
    assert [llm.invoke(QUESTION).text for _ in range(2)] == ["first turn"] * 2
    assert provider.calls == 3


def test_a_tools_argument_may_be_named_like_the_providers_state(llm, provider):
    with_tool = llm.bind_tools([pydantic.create_model("Paint", background=str)])
    assert [with_tool.invoke(QUESTION).text for _ in range(2)] == [ANSWER] * 2
    assert provider.calls == 1


def test_a_text_prompt_that_looks_like_langchains_own_json_is_only_text(llm_cache):
    llm = FakeListLLM(responses=["first", "second"], cache=llm_cache)
    typed = '[{"lc": 1, "kwargs": {"type": "human", "content": 5}}]'
    assert [llm.invoke(typed), llm.invoke(typed)] == ["first", "first"]


def test_a_model_named_in_the_call_is_the_one_to_expire_by(llm, cache):
    llm.bind(model="larger").invoke(QUESTION)
    assert [cache.expire(model=name) for name in ("support", "larger")] == [0, 1]
