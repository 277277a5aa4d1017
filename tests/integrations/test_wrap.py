"""What a wrapped client returns, and what it leaves as it was."""

import copy
import subprocess
import sys
import time

import httpx
import httpx2
import openai
import pydantic
import pytest
from click.testing import CliRunner

from sqlitecache import Policy, cache_options, result_of, wrap
from sqlitecache._cli import main

from .bots import API_KEY, PARAPHRASE, QUESTION
from .wire import Say

ANSWER = Say().text


class Intent(pydantic.BaseModel):
    intent: str
    confidence: float


def without_ids(value):
    if isinstance(value, dict):
        return {name: without_ids(item) for name, item in value.items() if name != "id" and item is not None}
    return [without_ids(item) for item in value] if isinstance(value, list) else value


def parse(bot, question=QUESTION):
    option = {"chat": "response_format", "responses": "text_format", "messages": "output_format"}[bot.api]
    reply = bot.wait(bot.endpoint.parse(**bot.arguments(question, **{option: Intent})))
    if bot.api == "chat":
        return reply.choices[0].message.parsed, result_of(reply)
    return reply.output_parsed if bot.api == "responses" else reply.parsed_output, result_of(reply)


def test_a_repeat_is_the_same_reply_without_a_provider_call(any_bot, provider):
    provider.say = Say(thinking="Look it up.", extra={"a_new_field": {"n": 1}})
    first, again = any_bot.ask(), any_bot.ask("  how do REFUNDS work ")
    assert (first.result.source, again.result.source, provider.calls) == ("model", "exact", 1)
    assert type(again.reply) is type(first.reply)
    assert without_ids(again.reply.to_dict()) == without_ids(first.reply.to_dict())
    assert again.result.id == first.result.id
    assert first.reply._request_id == "req_provider"


def test_parse_hits(any_bot, provider):
    provider.say = Say('{"intent": "refund", "confidence": 0.5}')
    (first, _), (again, result) = parse(any_bot), parse(any_bot)
    assert first == again == Intent(intent="refund", confidence=0.5)
    assert (result.source, result.value) == ("exact", {"intent": "refund", "confidence": 0.5})
    assert parse(any_bot, PARAPHRASE)[0] == first
    assert provider.calls == 1


def test_stats_show_the_tokens_that_hits_saved(bot, cache):
    for _ in range(3):
        bot.ask()
    figures = cache.stats()["tasks"]["faq"]
    assert (figures["model_calls"], figures["tokens_saved"]) == (1, 2 * 42)


def test_verified_reuse_compares_content_and_not_ids(make_bot, open_cache, provider):
    cache = open_cache(policies={"classify": Policy(max_error=0.2)})
    bot = make_bot("chat").wrap(cache, task="classify")
    provider.say = Say("refund")
    words = ["please", "tell", "me", "how", "my", "refund", "will", "be", "paid", "out"]
    questions = [" ".join(words[a:] + words[:a] + [words[b]]) for a in range(10) for b in range(10)]
    assert any(bot.ask(text).result.source == "semantic" for text in questions)


def test_a_complaint_takes_the_id_of_a_reply(bot, cache, provider):
    bot.ask()
    assert cache.report_wrong(bot.ask().result.id)
    provider.say = Say("Refunds take ten days.")
    assert bot.ask().text == "Refunds take ten days."


@pytest.mark.parametrize("envelope", [None, "{not json", "[]", '{"choices": [], "output": [], "content": []}'])
def test_an_entry_without_a_readable_envelope_is_served_from_its_value(bot, cache, provider, envelope):
    bot.ask()
    with cache.engine.store.write() as db:
        db.execute("UPDATE entries SET envelope = ?", (envelope,))
    assert [bot.ask().text, bot.ask(stream=True).text, bot.ask_through_helper().text] == [ANSWER] * 3
    assert provider.calls == 1


def test_an_imported_answer_is_served_to_a_wrapped_client(bot, open_cache, path, tmp_path, stream):
    cache = open_cache(clock=time.time)
    bot.wrap(cache).ask(system="Be brief.")
    sheet = tmp_path / "faq.csv"
    sheet.write_text("question,answer\nWhen do you open?,At nine.\n")
    ran = CliRunner().invoke(main, ["import", str(sheet), "--task", "faq", "--exact-only", "--db", str(path)])
    assert ran.exit_code == 0, ran.output
    heard = bot.ask("when do you open", system="Be brief.", stream=stream)
    assert (heard.text, heard.result.source) == ("At nine.", "exact")


def test_several_choices_are_kept(make_bot, provider, stream):
    bot = make_bot("chat")
    bot.ask(n=2, stream=stream)
    for question in (QUESTION, PARAPHRASE):
        assert [choice.message.content for choice in bot.create(question, n=2).choices] == [ANSWER, ANSWER]
    assert provider.calls == 1


def test_a_compressed_reply_is_read(bot, provider):
    provider.gzip = True
    assert [bot.ask().text, bot.ask().text, provider.calls] == [ANSWER, ANSWER, 1]
    provider.say = Say("UNANSWERABLE")
    assert bot.ask("Who wins?").text.startswith("Sorry")


def test_raw_responses_and_copies_have_a_result(bot):
    raw = bot.endpoint.with_raw_response.create(**bot.arguments())
    assert result_of(raw).source == "model"
    with bot.endpoint.with_streaming_response.create(**bot.arguments()) as response:
        assert (result_of(response).source, bot.text_of(response.parse())) == ("exact", ANSWER)
    assert result_of(copy.deepcopy(bot.create())).source == "exact"


def test_the_client_passed_in_is_unchanged(any_bot, provider):
    assert type(any_bot.client) is type(any_bot.bare)
    any_bot.ask()
    any_bot.client = any_bot.bare  # drops the wrapped copy, which must not close the shared connections
    reply = any_bot.create()
    assert provider.calls == 2
    with pytest.raises(ValueError, match="not a wrapped client's reply"):
        result_of(reply)


def test_with_options_keeps_the_cache_and_wrapping_again_replaces_it(bot, cache):
    bot.ask()
    bot.client = bot.client.with_options(timeout=5)
    assert bot.ask().result.source == "exact"
    bot.client = wrap(bot.client, cache, task="classify")
    assert bot.ask().result.source == "model"
    assert cache.stats()["total"]["requests"] == 3


def test_other_endpoints_are_left_alone(make_bot, provider):
    client = make_bot("messages").client
    for _ in range(2):
        client.messages.count_tokens(
            model="support", messages=[{"role": "user", "content": QUESTION}], extra_headers=cache_options(scope="ann")
        )
    assert provider.calls == 2
    assert "ann" not in str(provider.seen)


def test_the_sdk_retries_as_before_and_keeps_the_options(any_bot, provider):
    any_bot.client = any_bot.client.with_options(max_retries=2)
    provider.statuses = [500, 429]
    assert (any_bot.ask(extra_headers=cache_options(scope="ann")).text, provider.calls) == (ANSWER, 3)
    assert any_bot.ask(extra_headers=cache_options(scope="ann")).result.source == "exact"
    assert any_bot.ask().result.source == "model"


@pytest.mark.parametrize("http", [httpx2, httpx])
def test_the_callers_http_client_and_proxy_are_used(http, provider, cache, stream):
    with http.Client(proxy=provider.url) as through_proxy:
        client = wrap(
            openai.OpenAI(api_key=API_KEY, base_url=f"{provider.url}/v1", http_client=through_proxy), cache, task="faq"
        )
        for source in ("model", "exact"):
            reply = client.responses.create(model="support", input=QUESTION, stream=stream)
            assert result_of(reply).source == source
            assert (list(reply)[-1].response if stream else reply).output_text == ANSWER
    assert [seen.path for seen in provider.seen] == [f"{provider.url}/v1/responses"]  # a proxy gets the whole URL


def test_a_damaged_file_leaves_the_client_working(bot, cache, open_cache, path, stream):
    cache.close()
    path.write_bytes(path.read_bytes()[:100] + b"\xff" * 20_000)
    heard = bot.wrap(open_cache()).ask(stream=stream)
    assert heard.text == ANSWER
    assert "unavailable" in heard.result.reason


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"task": ""}, ValueError, "task must not be empty"),
        ({"ttl": -1}, ValueError, "ttl"),
        ({"answer_type": "secret"}, ValueError, "answer_type"),
        ({"scope": 1.5}, TypeError, "scope"),
        ({"per_user": "no"}, TypeError, "per_user"),
        ({"scoep": "ann"}, TypeError, "scoep"),
    ],
)
def test_a_bad_option_raises_at_once(make_bot, cache, options, error, message):
    with pytest.raises(error, match=message):
        make_bot("chat").wrap(cache, **options)
    with pytest.raises(error, match=message):
        cache_options(**options)


def test_a_wrong_client_or_cache_is_named(make_bot, cache, monkeypatch):
    with pytest.raises(TypeError, match=r"not str; .*pip install openai"):
        wrap("client", cache, task="faq")
    with pytest.raises(TypeError, match=r"must be a sqlitecache\.Cache"):
        make_bot("chat").wrap("bot.db")
    monkeypatch.setattr(openai, "__version__", "2.9.0")
    with pytest.raises(ImportError, match=r"openai 3 or later, not 2\.9\.0: pip install -U"):
        make_bot("chat")


def test_the_core_imports_without_the_sdks_and_langchain_names_its_install():
    program = """
import sys
sys.modules.update(dict.fromkeys(["openai", "anthropic", "httpx2", "pydantic", "langchain_core", "numpy", "torch"]))
import sqlitecache, sqlitecache._cli
try:
    import sqlitecache.langchain
except ImportError as error:
    print(error)
"""
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert "pip install langchain-core" in printed
