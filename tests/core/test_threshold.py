"""Threshold mode, and the gates in front of every semantic hit."""

import math

import numpy as np
import pytest

from sqlitecache import Answer, Policy
from sqlitecache._engine import similar

from ..fakes import FlatEmbedder, WordEmbedder
from ..helpers import BY_THRESHOLD, DAY, checked, is_cached, python

LOOSEST = Policy(semantic="threshold", threshold=-1)
STORED, REWORDED = "hello how do i get a refund", "hello, how do i get a refund"


class AngleEmbedder:
    """Each text has the cosine to "origin" that the table gives it."""

    name = "angles"

    def __init__(self, **cosines):
        self.cosines = {"origin": 1, **cosines}

    def embed(self, texts):
        cosines = [self.cosines.get(text, 0) for text in texts]
        return np.array([[cosine, math.sqrt(1 - cosine**2)] for cosine in cosines])


def test_it_serves_the_nearest_entry_from_the_first(ask, open_cache):
    cache = open_cache(policies=BY_THRESHOLD)
    ask(cache, STORED, "Use the form.", task="faq")
    ask(cache, "when do you open", "At nine.", task="faq")
    hit = ask(cache, REWORDED, task="faq")
    assert (hit.source, hit.value) == ("semantic", "Use the form.")
    assert not is_cached(cache, "where do you deliver", task="faq")


@pytest.mark.parametrize(("task", "threshold", "line"), [("classify", None, 0.88), ("t", None, 0.9), ("t", 0.5, 0.5)])
def test_where_the_line_is(ask, open_cache, task, threshold, line):
    cache = open_cache(
        policies={task: Policy(semantic="threshold", threshold=threshold, answer_type="label")},
        embedder=AngleEmbedder(above=line + 0.008, below=line - 0.008),
    )
    ask(cache, "origin", task=task)
    assert [is_cached(cache, text, task=task) for text in ("above", "below")] == [True, False]


@pytest.mark.parametrize(
    ("task", "call", "answer", "reused"),
    [
        ("classify", None, None, True),
        ("faq", None, None, True),
        ("summarize", None, None, False),
        ("summarize", "factual", None, True),
        ("other", "label", None, True),
        ("other", None, "factual", True),
        ("faq", "open", None, False),
        ("faq", None, "open", False),
        ("faq", "factual", "open", False),
        ("faq", "open", "factual", False),
        ("faq", "personal", None, False),
        ("faq", None, "personal", False),
    ],
)
def test_only_labels_and_facts_are_reused(ask, open_cache, task, call, answer, reused):
    cache = open_cache(policies={task: LOOSEST})
    options = {"task": task, "answer_type": call, "scope": "customer"}
    ask(cache, STORED, Answer("Use the form.", answer_type=answer), **options)
    assert is_cached(cache, STORED, **options)
    assert is_cached(cache, REWORDED, **options) == reused


@pytest.mark.parametrize("stricter", ["open", "personal"])
def test_a_stricter_request_gets_no_semantic_hit(ask, open_cache, stricter):
    cache = open_cache(policies=BY_THRESHOLD)
    ask(cache, STORED, task="faq", scope="customer")
    assert not is_cached(cache, REWORDED, task="faq", scope="customer", answer_type=stricter)


@pytest.mark.parametrize("task", ["detect_language", "reply", "summarize", "classify"])
def test_exact_only_tasks_never_run_the_embedder(ask, open_cache, task):
    embedder = WordEmbedder()
    ask(open_cache(embedder=embedder, policies={"classify": Policy(semantic="off")}), STORED, task=task, ttl=60)
    assert not embedder.seen


def test_exact_only_callers_import_nothing_heavy(path):
    script = f"""
import sys, sqlitecache
sqlitecache.Cache({str(path)!r}).get_or_call("q", str, task="notes", model="m")
print({{"numpy", "torch", "onnxruntime", "sentence_transformers"}} & set(sys.modules))"""
    assert python("-c", script) == "set()\n"


@pytest.mark.parametrize(
    "change",
    [{"scope": "b"}, {"scope": None}, {"task": "t"}, {"model": "other"}, {"prompt_version": 2}, {"params": {"t": 1}}],
)
def test_identical_vectors_cross_no_scope_or_route(ask, open_cache, change):
    cache = open_cache(policies={"classify": LOOSEST, "t": LOOSEST}, embedder=FlatEmbedder())
    options = {"task": "classify", "answer_type": "label", "scope": "a"}
    ask(cache, "one", **options)
    assert is_cached(cache, "two", **options)
    assert not is_cached(cache, "two", **options | change)


def test_foreign_and_expired_neighbours_do_not_hide_a_live_one(open_cache, clock):
    cache = open_cache(policies={"classify": Policy(semantic="threshold", threshold=0.8)})
    words = "please block my lost bank card now"
    cache.get_or_call(f"{words} today thanks", lambda _: "mine", task="classify", model="m")
    strict = open_cache(policies={"classify": Policy(semantic="threshold", threshold=1)})
    for n in range(100):
        strict.get_or_call(words, lambda _: "foreign", task="classify", model="m", scope=n)
        strict.get_or_call(f"{words} w{n}", lambda _: "expired", task="classify", model="m", ttl=60)
    clock.now += 60
    assert cache.get_or_call(words, str, task="classify", model="m").value == "mine"


def test_a_semantic_hit_neither_outlives_its_entry_nor_becomes_one(ask, open_cache, clock):
    cache = open_cache(policies=BY_THRESHOLD)
    ask(cache, STORED, task="classify")
    clock.now += DAY - 1
    assert [ask(cache, REWORDED, task="classify", ttl=9 * DAY).source for _ in range(2)] == ["semantic"] * 2
    assert cache.stats()["total"]["entries"] == 1
    clock.now += 1
    assert not is_cached(cache, REWORDED, task="classify")


@pytest.mark.parametrize("how", ["runs out", "is expired"])
def test_an_entry_that_ends_during_the_search_is_not_served(ask, open_cache, clock, monkeypatch, how):
    cache, check = open_cache(policies=BY_THRESHOLD), similar.check
    ask(cache, STORED, task="classify")

    def check_slowly(*args):
        verdict = check(*args)
        if how == "runs out":
            clock.now += DAY
        else:
            cache.expire(task="classify")
        return verdict

    monkeypatch.setattr(similar, "check", check_slowly)
    assert not is_cached(cache, REWORDED, task="classify")
    assert cache.stats()["total"]["semantic_faults"] == 0


def test_a_negative_entry_is_matched_exactly_only(ask, open_cache):
    cache = open_cache(policies=BY_THRESHOLD)
    ask(cache, STORED, "UNANSWERABLE", task="faq")
    assert not is_cached(cache, REWORDED, task="faq")


def test_text_past_the_embedders_window_is_exact_only(ask, open_cache):
    class ShortSighted(WordEmbedder):
        def embed(self, texts):
            return super().embed([text[:250] for text in texts])

    cache, opening = open_cache(policies=BY_THRESHOLD, embedder=ShortSighted()), "dear support team " * 20
    ask(cache, f"{opening} close my account", task="classify")
    assert is_cached(cache, f"{opening} close my account", task="classify")
    assert not is_cached(cache, f"{opening} raise my limit", task="classify")
    assert not is_cached(cache, "dear support team", task="classify")


def test_text_with_no_vector_is_exact_only(ask, open_cache):
    cache = open_cache(policies={"classify": LOOSEST})
    ask(cache, "👍", task="classify")
    assert [is_cached(cache, text, task="classify") for text in ("👍", "👎")] == [True, False]


@pytest.mark.parametrize("other", [WordEmbedder("the same vectors under another name"), FlatEmbedder()])
def test_a_change_of_embedder_keeps_exact_entries_and_compares_no_vectors(ask, open_cache, path, other):
    with open_cache(policies={"classify": LOOSEST}) as cache:
        ask(cache, STORED, "old", task="classify")
    cache = open_cache(policies={"classify": LOOSEST}, embedder=other)
    assert ask(cache, STORED, task="classify").source == "exact"
    assert ask(cache, REWORDED, "new", task="classify").source == "model"
    assert ask(cache, "get a refund how do i", task="classify").value == "new"
    assert checked(path).vectors == 2


def test_a_clock_may_give_whole_seconds(ask, open_cache):
    cache = open_cache(policies=BY_THRESHOLD, clock=lambda: 1_800_000_000)
    ask(cache, STORED, task="classify")
    cache.expire(task="classify", after=60)
    assert is_cached(cache, REWORDED, task="classify")


@pytest.mark.parametrize("opening", ["<think>", ""], ids=["tagged", "opened by the chat template"])
def test_inline_reasoning_reaches_no_other_question_and_hides_no_marker(ask, open_cache, opening):
    cache = open_cache(policies=BY_THRESHOLD)
    reply = f"{opening}she sounds upset</think>\n\nlost_card"
    assert [ask(cache, STORED, reply, task="classify").value for _ in range(2)] == [reply] * 2
    assert ask(cache, REWORDED, task="classify").value == "lost_card"
    assert ask(cache, "junk", f"{opening}hm</think> UNANSWERABLE", task="faq").negative
    assert "it is empty" in ask(cache, "nothing", f"{opening}hm</think>", task="faq").reason
