"""What is stored, for whom, and what comes back."""

import contextvars
import stat

import pytest

from sqlitecache import Answer, Policy

from ..helpers import HOUR, is_cached


@pytest.mark.parametrize("value", ["té\x00xt", "\ud800", 0, False, 1.5, 10**30, [None], {"a": [1, {"b": "中"}]}])
def test_any_json_value_comes_back_after_a_restart(ask, open_cache, value):
    with open_cache() as cache:
        first = ask(cache, "q", value)
    hit = ask(open_cache(), "q")
    assert (first.source, hit.source, hit.negative, hit.id) == ("model", "exact", False, first.id)
    assert hit.value == first.value == value
    assert type(hit.value) is type(value)


def test_the_first_caller_sees_what_later_ones_will(ask, cache):
    assert ask(cache, "q", {1: (2, 3)}).value == ask(cache, "q").value == {"1": [2, 3]}


def test_changing_a_served_value_does_not_change_the_next(ask, cache):
    for _ in range(2):
        ask(cache, "q", ["a"]).value.append("mine")
    assert ask(cache, "q").value == ["a"]


@pytest.mark.parametrize("value", ["", " \n", None, [], {}])
def test_an_empty_answer_is_not_stored(ask, cache, value):
    result = ask(cache, "q", value)
    assert result.value == value
    assert "empty" in result.reason
    assert not is_cached(cache, "q")


def test_an_exception_reaches_the_caller_and_is_not_stored(ask, cache):
    with pytest.raises(ZeroDivisionError):
        ask(cache, "q", lambda _: 1 / 0)
    assert ask(cache, "q").source == "model"


@pytest.mark.parametrize("scope", [None, "", "  "])
@pytest.mark.parametrize(
    ("policy", "call", "answer"),
    [
        ("personal", None, None),
        (None, "personal", None),
        (None, None, "personal"),
        (None, "label", "personal"),
        (None, "personal", "label"),
        ("personal", "factual", "factual"),
    ],
)
def test_a_personal_answer_without_a_scope_never_reaches_the_file(ask, open_cache, path, policy, call, answer, scope):
    with open_cache(policies={"faq": Policy(answer_type=policy)}) as cache:
        ask(cache, "where is parcel", Answer("in Lyon", answer_type=answer), task="faq", answer_type=call, scope=scope)
        assert not is_cached(cache, "where is parcel", task="faq", answer_type=call, scope=scope)
    assert b"Lyon" not in path.read_bytes()
    assert b"parcel" not in path.read_bytes()


def test_a_personal_answer_is_served_inside_its_scope_only(ask, cache):
    ask(cache, "my balance", answer_type="personal", scope=7)
    served = [is_cached(cache, "my balance", answer_type="personal", scope=scope) for scope in (7, 8, None)]
    assert served == [True, False, False]


def test_a_personal_request_does_not_get_a_general_answer(ask, cache):
    ask(cache, "my balance")
    assert not is_cached(cache, "my balance", answer_type="personal")


def test_the_files_are_private_and_hold_no_parameters(ask, cache, path):
    ask(cache, "q", params={"token": "s3cret"})
    files = list(path.parent.iterdir())
    assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o600}
    cache.close()
    assert b"s3cret" not in path.read_bytes()


def test_unanswerable_is_a_flag_for_half_an_hour_and_nobody_sees_the_marker(ask, cache, clock):
    first = ask(cache, "asdf", " UNANSWERABLE: no such topic", task="faq")
    clock.now += HOUR / 2 - 1
    second = ask(cache, "ASDF?", task="faq")
    assert [(result.source, result.negative) for result in (first, second)] == [("model", True), ("negative", True)]
    assert first.value == second.value
    assert all(way in first.value for way in ("rephras", "number", "person"))
    clock.now += 1
    assert ask(cache, "asdf", task="faq").value == "an answer"


def test_the_marker_counts_only_at_the_start(ask, cache):
    assert not ask(cache, "q", "That is UNANSWERABLE").negative


@pytest.mark.parametrize(
    ("task", "policy", "values"),
    [
        ("classify", Policy(), [None, None]),
        ("classify", Policy(fallback="other"), ["other", "other"]),
        ("faq", Policy(fallback=None), [None, None]),
        ("faq", Policy(fallback=lambda text: f"¿{text}?"), ["¿Asdf?", "¿ASDF?"]),
    ],
)
def test_fallbacks(ask, open_cache, task, policy, values):
    cache = open_cache(policies={task: policy})
    assert [ask(cache, text, "UNANSWERABLE", task=task).value for text in ("Asdf", "ASDF")] == values


def test_changing_a_served_fallback_does_not_change_the_next(ask, open_cache):
    cache = open_cache(policies={"notes": Policy(fallback={"names": []})})
    ask(cache, "q", "UNANSWERABLE").value["names"].append("mine")
    assert ask(cache, "q").value == {"names": []}


def test_a_fallback_function_sees_the_callers_context(ask, open_cache):
    language = contextvars.ContextVar("language", default="en")
    cache = open_cache(policies={"notes": Policy(fallback=lambda _: language.get())})
    language.set("th")
    assert ask(cache, "q", "UNANSWERABLE").value == "th"


@pytest.mark.parametrize(("policy", "ttl"), [(Policy(negative_ttl=60), None), (Policy(), 60)])
def test_a_flag_lasts_no_longer_than_its_policy_or_the_answer_would(ask, open_cache, clock, policy, ttl):
    cache = open_cache(policies={"notes": policy})
    ask(cache, "q", "UNANSWERABLE", ttl=ttl)
    clock.now += 59
    assert is_cached(cache, "q")
    clock.now += 1
    assert not is_cached(cache, "q")


@pytest.mark.parametrize("options", [{"task": "reply"}, {"answer_type": "personal"}])
def test_no_flag_is_stored_where_no_answer_would_be(ask, cache, options):
    result = ask(cache, "yes", "UNANSWERABLE", **options)
    assert result.negative
    assert "UNANSWERABLE" not in result.value
    assert not is_cached(cache, "yes", **options)
