"""Which requests share an answer, and what one customer's reply may show to another."""

from datetime import UTC, datetime, timedelta

import openai
import pytest

from sqlitecache import cache_options

from .bots import API_KEY, PARAPHRASE, QUESTION
from .wire import Say

TOOLS = [{"type": "function", "name": "order_status", "parameters": {}, "strict": False}]


def source(bot, question=QUESTION, **more):
    return bot.ask(question, **more).result.source


def test_only_the_question_is_embedded(bot, embedder):
    system = "You are the assistant of a shop and must be polite. " * 40
    assert [source(bot, text, system=system) for text in (QUESTION, "Where is the shop?")] == ["model", "model"]
    assert source(bot, PARAPHRASE, system=system) == "semantic"
    assert embedder.seen
    assert not any("polite" in text for text in embedder.seen)


@pytest.mark.parametrize(
    "change",
    [
        {"system": "Answer in French."},
        {"model": "other"},
        {"extra_body": {"reasoning_effort": "high"}},
        {"extra_body": {"thinking": {"type": "enabled", "budget_tokens": 2048}}},
        {"extra_body": {"not_invented_yet": 1}},
        {"extra_body": {"response_format": {"type": "json_object"}}},
        {"extra_body": {"tools": TOOLS}},
        {"extra_body": {"tool_choice": "none"}},
        {"extra_headers": {"anthropic-beta": "longer-answers"}},
        {"extra_headers": {"x-gateway-route": "cheap"}},
        {"extra_headers": {"host": "other-model.test"}},
        {"extra_headers": {"x-amzn-sagemaker-target-model": "other"}},
        {"extra_query": {"api-version": "2"}},
    ],
    ids=str,
)
def test_whatever_can_change_the_answer_misses_in_both_tiers(bot, provider, change):
    provider.say = Say('{"days": 5}')
    bot.ask()
    assert [source(bot, **change), source(bot, **change)] == ["model", "exact"]


def test_the_base_url_and_the_wrappers_options_are_part_of_the_key(bot, cache, provider):
    bot.ask()
    bot.client = bot.client.with_options(base_url=str(bot.client.base_url).replace("http://", "http://tenant@"))
    assert source(bot) == "model"
    for options in ({"prompt_version": 2}, {"params": {"shop": 1}}, {"model": "alias"}):
        assert source(bot.wrap(cache, **options)) == "model"
    assert source(bot, model="other") == "model"  # the alias does not hide the request's own model
    assert cache.expire(model="alias") == 2


def test_ids_and_tracing_do_not_change_the_key(bot):
    def traced(n):
        messages = [{"role": role, "content": "Hello", "id": f"{role}{n}"} for role in ("user", "assistant")]
        messages.append({"role": "user", "content": QUESTION, "id": f"last{n}"})
        headers = dict.fromkeys(("traceparent", "x-amzn-trace-id", "x-amz-date"), str(n))
        return source(bot, messages, extra_headers=headers, extra_body={"metadata": {"trace": str(n)}})

    assert [traced(1), traced(2)] == ["model", "exact"]


def test_huge_numbers_and_lone_surrogates_are_keyed_and_replayed(bot, provider):
    provider.say = Say("Half an emoji: \ud83d")
    heard = [bot.ask(extra_body={"seed": 2**70 + n}) for n in (0, 1, 0)]
    assert [one.result.source for one in heard] == ["model", "model", "exact"]
    assert heard[-1].text == provider.say.text


def test_async_requests_that_declare_tools_hit(make_bot, provider):
    bot = make_bot("responses", "async")
    assert [source(bot, tools=TOOLS), source(bot, tools=TOOLS)] == ["model", "exact"]
    assert bot.create(tools=TOOLS).tools[0].name == "order_status"


def test_messages_before_and_after_the_question_must_match(bot):
    def asked(before, after):
        turns = [("user", before), ("assistant", "Yes?"), ("user", QUESTION), ("assistant", after)]
        return source(bot, [{"role": role, "content": text} for role, text in turns])

    assert [asked("Hi", "In"), asked("Hi", "In"), asked("hi", "In"), asked("Hi", "in")] == ["model", "exact"] + 2 * [
        "model"
    ]


def test_attachments_must_match_exactly(bot, embedder):
    def asked(picture, text=QUESTION):
        parts = [{"type": "image", "source": picture}, {"type": "text", "text": "A long document."}]
        parts = [*parts, {"type": "text", "text": text}] if text else parts[:1]
        return source(bot, [{"role": "user", "content": parts}])

    assert [asked("cat"), asked("dog"), asked("cat"), asked("cat", PARAPHRASE)] == [
        "model",
        "model",
        "exact",
        "semantic",
    ]
    assert [asked("cat", None), asked("cat", None)] == ["model", "model"]
    assert not any("document" in text for text in embedder.seen)


def test_a_request_that_names_its_end_user_is_scoped_to_them(bot, cache):
    assert [source(bot, user=user) for user in ("ann", "bob", None, "ann")] == ["model", "model", "model", "exact"]
    heard = bot.ask(PARAPHRASE, user="eve")
    assert heard.result.source == "model"
    assert "names its end user" in heard.result.reason
    assert cache.stats()["tasks"]["faq"]["scoped_to_user"] == 4


def test_the_caller_can_share_between_end_users(bot, cache):
    bot.ask()
    assert source(bot, user="ann", extra_headers=cache_options(per_user=False)) == "exact"
    assert source(bot, user="ann", extra_headers=cache_options(scope="")) == "model"  # a missing id shares nothing
    assert source(bot.wrap(cache, per_user=False), user="bob") == "exact"
    gold = cache_options(scope="gold")
    assert [source(bot.wrap(cache), user=user, extra_headers=gold) for user in ("ann", "bob")] == ["model", "exact"]


def test_a_clients_scope_keeps_its_users_apart_from_each_other_and_from_other_clients(bot, cache):
    for shop in ("north", "south"):
        bot.wrap(cache, scope=shop)
        assert [source(bot, user=user) for user in ("ann", "bob", "ann")] == ["model", "model", "exact"]
        assert source(bot, extra_headers=cache_options(scope=42)) == "model"
    assert source(bot.wrap(cache, scope=42), extra_headers=cache_options(scope=42)) == "model"
    assert source(bot) == "model"  # customer 42 is not shop 42


def test_scopes_that_read_alike_once_nested_are_kept_apart(bot, cache):
    pairs = [("a", "b › c"), ("a › b", "c"), (None, "a › b › c"), ("a ›", "b"), ("a", "› b")]
    assert {source(bot.wrap(cache, scope=shop), user=user) for shop, user in pairs} == {"model"}


@pytest.mark.parametrize("ann", [{"user": "ann"}, {"extra_headers": cache_options(scope="ann")}], ids=["user", "scope"])
def test_a_customer_inside_a_clients_scope_is_erased_by_either_name(bot, cache, ann):
    bot.wrap(cache, scope="north").ask(user="anna")
    bot.ask(**ann)
    assert cache.erase(scope="ann") == 1
    assert [source(bot, user="anna"), source(bot, **ann)] == ["exact", "model"]
    assert cache.erase(scope="north") == 2


@pytest.mark.parametrize("missing", [None, ""])
def test_strangers_without_an_id_share_no_personal_answer_through_the_clients_scope(bot, cache, missing):
    bot.wrap(cache, scope="north")
    personal, factual = (cache_options(scope=missing, answer_type=kind) for kind in ("personal", "factual"))
    assert [source(bot, extra_headers=personal) for _ in range(2)] == ["model", "model"]
    assert [source(bot, user="ann", extra_headers=personal) for _ in range(2)] == ["model", "exact"]
    assert [source(bot, extra_headers=factual) for _ in range(2)] == ["model", "exact"]
    assert source(bot.wrap(cache), extra_headers=factual) == "model"


def test_two_tool_calls_that_are_given_by_id_alone_are_not_taken_for_one(make_bot, cache):
    bot = make_bot("responses").wrap(cache, after_tools=True)
    question = {"role": "user", "content": "What is in the picture?"}
    assert {source(bot, [{"type": "image_generation_call", "id": name}, question]) for name in "ab"} == {"model"}


def test_options_hold_for_one_request(bot, cache, clock, provider):
    def asked(**options):
        return source(bot, extra_headers=cache_options(**options))

    assert [asked(answer_type="personal"), asked(answer_type="personal")] == ["model", "model"]
    assert [asked(task="classify", ttl=timedelta(minutes=1)), asked(task="classify")] == ["model", "exact"]
    assert asked(scope="安", valid_until=datetime.fromtimestamp(clock.now + 60, UTC)) == "model"
    clock.now += 60
    assert [asked(task="classify"), asked(scope="安"), asked(category="refunds")] == ["model"] * 3
    assert cache.expire(category="refunds") == 1
    assert not any("sqlitecache" in name for seen in provider.seen for name in seen.headers)


def test_a_requests_options_join_those_of_its_client_and_keep_its_scope(bot, cache, provider):
    shared = bot.client
    for customer, expected in (("ann", "model"), ("bob", "model"), ("ann", "exact")):
        bot.client = shared.with_options(default_headers=cache_options(scope=customer))
        assert source(bot, extra_headers=cache_options(category="refunds", answer_type="open")) == expected
        assert source(bot, extra_headers=cache_options(scope=42)) == expected
    assert cache.expire(category="refunds") == 2
    assert not any("sqlitecache" in name for seen in provider.seen for name in seen.headers)


def test_bypass_neither_reads_nor_stores(bot, provider, stream):
    bot.ask()
    provider.say = Say("Fresh.")
    heard = bot.ask(stream=stream, extra_headers=cache_options(bypass=True))
    assert (heard.text, heard.result.source) == ("Fresh.", "model")
    assert "bypassed" in heard.result.reason
    assert bot.ask().text == Say().text


def test_a_made_up_options_header_is_refused(bot, provider):
    with pytest.raises(bot.sdk.BadRequestError, match="cache_options"):
        bot.ask(extra_headers={"x-sqlitecache-scope": "ann"})
    assert not provider.calls


def test_keys_prompts_and_provider_ids_never_reach_the_file(bot, cache, file_bytes, provider, stream):
    provider.say = Say(
        thinking="Hm.",
        extra={"container": {"id": "container_provider", "expires_at": "2030-01-01T00:00:00Z"}}
        if bot.api == "messages"
        else {},
    )
    bot.wrap(cache, per_user=False).ask(
        system="secret instructions", user="ann@example.com", stream=stream, extra_query={"key": "query-key"}
    )
    stored = file_bytes()
    assert Say().text.encode() in stored
    for secret in (API_KEY, "secret instructions", "ann@example.com", "query-key", "_provider", "-provider"):
        assert secret.encode() not in stored


def test_a_hit_for_another_question_shows_nothing_of_the_first_customer(bot, cache, provider, stream):
    provider.say = Say(thinking=f"Ann asks: {QUESTION}", extra={"echo": QUESTION})
    bot.wrap(cache, per_user=False).ask(user="Ann", extra_body={"metadata": {"ticket": "Ann's"}})
    heard = bot.ask(PARAPHRASE, user="bob", stream=stream)
    assert (heard.text, heard.result.source) == (Say().text, "semantic")
    for private in ("Ann", QUESTION, "provider"):
        assert private not in repr(heard)


def test_a_response_repeats_its_own_request(make_bot, cache):
    bot = make_bot("responses").wrap(cache, per_user=False)
    bot.ask(system="Be brief.", user="ann", metadata={"ticket": "1"}, prompt_cache_key="ann")
    hit, another = (bot.create(system="Be brief.", user="bob", metadata={"ticket": "2"}) for _ in range(2))
    assert (hit.instructions, hit.user, hit.metadata, hit.prompt_cache_key) == (
        "Be brief.",
        "bob",
        {"ticket": "2"},
        None,
    )
    assert hit.id != another.id


def test_a_conversation_goes_on_from_a_hit_by_its_id(make_bot, provider):
    bot = make_bot("responses")
    bot.ask()
    hit = bot.create(PARAPHRASE)
    make_bot("responses", "async").ask("And then?", previous_response_id=hit.id)
    sent = provider.seen[-1].body
    assert "previous_response_id" not in sent
    assert [message["content"] for message in sent["input"]] == [PARAPHRASE, Say().text, "And then?"]


def test_a_conversation_goes_on_from_the_output_of_a_hit(make_bot, provider):
    bot = make_bot("responses")
    provider.say = Say(thinking="Hm.")
    bot.ask()
    bot.ask([{"role": "user", "content": QUESTION}, *bot.create().output, {"role": "user", "content": "And then?"}])
    sent = provider.seen[-1].body["input"]
    assert [(item["role"], "id" in item) for item in sent] == [("user", False), ("assistant", False), ("user", False)]


def test_a_hit_that_this_cache_cannot_continue_is_an_error_that_names_the_way_out(make_bot, open_cache, provider):
    bot = make_bot("responses")
    bot.ask()
    hit = bot.create()
    with pytest.raises(openai.BadRequestError, match="send the earlier messages"):
        bot.wrap(open_cache()).ask("And then?", previous_response_id=hit.id)
    assert provider.calls == 1


@pytest.mark.parametrize(
    ("api", "state"),
    [
        ("responses", {"previous_response_id": "resp_provider1"}),
        ("responses", {"conversation": "conv_1"}),
        ("responses", {"background": True}),
        ("responses", {"input": [{"type": "item_reference", "id": "fc_1"}, {"role": "user", "content": QUESTION}]}),
        ("responses", {"moderation": {"model": "omni"}}),
        ("chat", {"web_search_options": {}}),
        ("messages", {"container": "container_1"}),
        ("messages", {"thread": {"type": "create"}}),
    ],
)
def test_requests_that_only_the_provider_can_honour_are_not_cached(make_bot, provider, api, state):
    bot = make_bot(api)
    assert [source(bot, extra_body=state), source(bot, extra_body=state)] == ["model", "model"]
    assert state.items() <= provider.seen[-1].body.items()


@pytest.mark.parametrize("shared", [{"per_user": False}, {"scope": "gold"}], ids=str)
def test_an_end_user_is_erased_from_answers_that_they_share(bot, cache, file_bytes, shared):
    def asked(question, user):
        return source(bot, question, user=user, extra_headers=cache_options(**shared))

    heard = [asked("My zebra is lost", "ann"), asked(QUESTION, "bob"), asked(PARAPHRASE, "ann")]
    assert heard == ["model", "model", "semantic"]
    assert cache.erase(scope="ann") == 1
    assert asked(QUESTION, "eve") == "exact"
    stored = file_bytes()
    assert not any(words.encode() in stored for words in ("zebra", PARAPHRASE))
