"""An answer reaches a second asker only if it is not the first one's own, and only while it holds."""

import contextvars
import json
import random
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import httpx2
import pytest
from openai import OpenAI

from sqlitecache import Answer, Policy, result_of, wrap
from sqlitecache._engine.singleflight import Flight

from ..helpers import BY_THRESHOLD, DAY, PATIENCE, ask, is_cached, sql
from ..survival import first_format

CASES = Path(__file__).parents[1] / "cases" / "whose_answer.jsonl"
ROWS = [json.loads(line) for line in CASES.read_text(encoding="utf-8").splitlines()]
ORDER, SHIPPED = "Where is my order?", "It left the warehouse today."
OPEN, UNTIL_SIX = "Are you open today?", "Yes, until 6 pm."
REFUNDS, FIVE_DAYS = "How do refunds work?", "Refunds take five working days."


def rows(kind):
    return [(row["question"], row["answer"]) for row in ROWS if row["kind"] == kind]


@pytest.fixture
def cache(open_real):
    return open_real()


@pytest.mark.parametrize("task", ["faq", "notes"])
def test_no_personal_answer_is_stored_however_often_it_recurs(cache, task):
    for question, answer in rows("personal") * 4:
        result = ask(cache, question, answer, task=task)
        assert (result.source, "answer_type" in result.reason) == ("model", True)
    figures = cache.stats()["total"]
    assert (figures["entries"], figures["looked_personal"]) == (0, 4 * len(rows("personal")))


def test_general_answers_hit_on_the_first_repeat(cache):
    repeats = [ask(cache, *row, task="faq") and is_cached(cache, row[0], task="faq") for row in rows("general")]
    assert sum(repeats) >= 0.85 * len(repeats)


def test_a_decorated_function_that_reads_the_customer_gives_each_their_own(cache):
    customer = contextvars.ContextVar("customer")
    answer = cache.cached(task="faq", model="m")(lambda text: f"You are on the {customer.get()} plan.")
    for plan in ("Plus", "Basic"):
        customer.set(plan)
        assert answer("Which plan am I on?") == f"You are on the {plan} plan."


def test_a_waiter_makes_its_own_call(cache, monkeypatch):
    waiting, original = threading.Event(), Flight.would_deadlock
    monkeypatch.setattr(Flight, "would_deadlock", lambda flight: waiting.set() or original(flight))
    with ThreadPoolExecutor(1) as pool:
        second = []

        def answer(_):
            second.append(pool.submit(ask, cache, ORDER, "It is still being packed.", task="faq"))
            assert waiting.wait(PATIENCE)
            return SHIPPED

        ask(cache, ORDER, answer, task="faq")
        assert second[0].result().value == "It is still being packed."


def test_inside_a_scope_it_is_kept_for_exact_repeats(open_real):
    cache = open_real(policies=BY_THRESHOLD)
    ask(cache, "Which plan am I on?", "You are on the Plus plan.", task="faq", scope="ana")
    asked = ("Which plan am I on?", "Hi, which plan am I on?")
    assert [is_cached(cache, text, task="faq", scope="ana") for text in asked] == [True, False]


@pytest.mark.parametrize("declared_in", ["call", "answer", "policy"])
def test_a_declared_type_is_taken_at_its_word(open_real, declared_in):
    cache = open_real(policies={"faq": Policy(answer_type="factual")} if declared_in == "policy" else None)
    options = {"task": "faq", "answer_type": "factual" if declared_in == "call" else None}
    reply = Answer("You are on the Plus plan.", answer_type="factual" if declared_in == "answer" else None)
    assert [ask(cache, "Which plan am I on?", reply, **options).source for _ in range(200)].count("model") == 1


def test_with_no_embedder_a_detail_waits_until_other_questions_have_got_it(open_cache):
    cache = open_cache(policies={"faq": Policy(semantic="off")}, embedder="never/loaded")
    phone = "Call us on 0800 555 0142."
    assert all("details" in ask(cache, "Your number?", phone, task="faq").reason for _ in range(5))
    for question in ("Can I call you?", "Is there a hotline?", "Your number?"):
        ask(cache, question, phone, task="faq")
    assert is_cached(cache, "Your number?", task="faq")
    for question in ("a", "b", "c", "d"):
        assert "looks personal" in ask(cache, question, "Hi Carmen! We are glad to help.", task="faq").reason
    assert cache.stats()["total"]["semantic_faults"] == 0


def test_what_was_stored_before_the_embedder_came_is_looked_at_then(open_real, clock):
    cache = open_real(policies={"faq": Policy(semantic="off")})
    stored = {ORDER: SHIPPED, OPEN: UNTIL_SIX, REFUNDS: FIVE_DAYS}
    for question, answer in stored.items():
        ask(cache, question, answer, task="faq")
    cache.warm()
    assert [is_cached(cache, question, task="faq") for question in stored] == [False, True, True]
    clock.now += 900
    assert [is_cached(cache, question, task="faq") for question in stored] == [False, False, True]
    assert cache.stats()["total"]["entries"] == 1


def test_so_is_what_the_first_format_stored(open_real, path):
    first_format.restore(path)
    value, tag = json.dumps(SHIPPED), zlib.crc32(json.dumps(SHIPPED).encode())
    change = (
        "UPDATE entries SET question = ?, value = ?, id = substr(id, 1, 16) || ? WHERE question = 'when do you open'"
    )
    sql(path, change, (ORDER, value, f"{tag:08x}"))
    cache = open_real()
    assert not is_cached(cache, "when do you open", task="faq")
    assert is_cached(cache, "when do you open the shop", task="faq")


@pytest.mark.parametrize("options", [{}, {"answer_type": "factual"}, {"task": "notes"}])
def test_an_answer_tied_to_the_moment_ends_at_the_next_quarter_hour(cache, clock, options):
    options = {"task": "faq", **options}
    clock.now = datetime(2031, 3, 7, 23, 50, tzinfo=UTC).timestamp()
    assert "quarter hour" in ask(cache, OPEN, UNTIL_SIX, **options).reason
    for row in rows("timely"):
        ask(cache, *row, **options)
    cache.expire(task=options["task"], after=DAY)
    clock.now += 599
    assert is_cached(cache, OPEN, **options)
    clock.now += 1
    assert not any(is_cached(cache, question, **options) for question, _ in rows("timely"))


def test_one_that_was_asked_for_before_midnight_is_not_served_after(cache, clock):
    def answer_slowly(_):
        clock.now += 2
        return UNTIL_SIX

    clock.now = datetime(2031, 3, 7, 23, 59, 59, tzinfo=UTC).timestamp()
    ask(cache, OPEN, answer_slowly, task="faq")
    assert not is_cached(cache, OPEN, task="faq")


def test_a_lifetime_from_the_caller_stands(cache, clock):
    ask(cache, OPEN, UNTIL_SIX, task="faq", ttl=DAY)
    clock.now += DAY - 1
    assert is_cached(cache, OPEN, task="faq")


def served(cache, replies):
    return [ask(cache, REFUNDS, reply, task="faq") for reply in replies]


def test_a_popular_answer_is_rechecked_rarely_and_stays_however_it_is_reworded(cache):
    wordings = [
        FIVE_DAYS,
        "A refund will reach you within five working days.",
        "Please allow five working days for it.",
    ]
    results = served(cache, wordings[:1] + wordings[1:] * 500)
    calls = [at for at, result in enumerate(results) if result.source == "model"]
    assert calls[1] > 20
    assert 5 < len(calls) - 1 <= 0.02 * (len(results) - len(calls))
    assert {result.value for result in results if result.source == "exact"} == {FIVE_DAYS}


@pytest.mark.parametrize("new", ["Refunds take ten working days.", "You can expect the money back within 5 weeks."])
def test_one_that_has_changed_stops_and_the_new_one_takes_over(cache, new):
    results = served(cache, ["Refunds take 5 working days."] + [new] * 100)
    assert {result.value for result in results[60:]} == {new}
    assert results[-1].source == "exact"
    assert cache.stats()["total"]["rechecks_differed"] == 1


def test_one_that_differs_by_asker_stays_stopped(cache):
    chance = random.Random(0)
    replies = [chance.choice([FIVE_DAYS, "Refunds take ten working days."]) for _ in range(1500)]
    assert {result.source for result in served(cache, replies)[500:]} == {"model"}


@pytest.mark.parametrize(("question", "status"), [(ORDER, "Delivered"), ("我的退款到账了吗", "已到账")])
def test_a_status_of_one_word_is_no_label(cache, question, status):
    assert "looks personal" in ask(cache, question, status, task="faq").reason


@pytest.mark.parametrize(
    ("question", "answer", "later"),
    [("Which plan am I on?", "You are on the Plus plan.", "exact"), (OPEN, UNTIL_SIX, "model")],
)
def test_a_wrapped_clients_answer_can_be_timely_but_is_not_taken_for_personal(cache, clock, question, answer, later):
    """Its whole request is the key, so whoever repeats that has sent all that the answer was made from."""
    choice = {"index": 0, "message": {"role": "assistant", "content": answer}, "finish_reason": "stop"}
    provider = httpx2.MockTransport(lambda _: httpx2.Response(200, json={"choices": [choice]}))
    client = wrap(OpenAI(api_key="key", http_client=httpx2.Client(transport=provider)), cache, task="faq")

    def source():
        return result_of(
            client.chat.completions.create(model="m", messages=[{"role": "user", "content": question}])
        ).source

    assert [source(), source()] == ["model", "exact"]
    clock.now += 900
    assert source() == later
