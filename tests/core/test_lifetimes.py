from datetime import UTC, datetime, timedelta

import pytest

from sqlitecache import Answer, Policy

from ..helpers import DAY, HOUR, is_cached


def lasts(cache, clock, seconds, **options):
    """Whether "q" is served until just before its deadline, however often, and not at it."""
    start, seen = clock.now, []
    for moment in (0, seconds / 2, seconds - 1, seconds):
        clock.now = start + moment
        seen.append(is_cached(cache, "q", **options))
    return seen == [True, True, True, False]


@pytest.mark.parametrize(
    ("task", "ttl"),
    [("classify", DAY), ("faq", 7 * DAY), ("summarize", 6 * HOUR), ("detect_language", HOUR), ("other", HOUR)],
)
def test_built_in_lifetimes(ask, cache, clock, task, ttl):
    ask(cache, "q", task=task)
    assert lasts(cache, clock, ttl, task=task)


@pytest.mark.parametrize("ttl", [60, 60.0, timedelta(minutes=1)])
@pytest.mark.parametrize("set_by", ["policy", "call", "answer"])
def test_a_ttl_arrives_from_anywhere(ask, open_cache, clock, set_by, ttl):
    cache = open_cache(policies={"notes": Policy(ttl=ttl)} if set_by == "policy" else None)
    ask(cache, "q", Answer("a", ttl=ttl if set_by == "answer" else None), ttl=ttl if set_by == "call" else None)
    assert lasts(cache, clock, 60)


@pytest.mark.parametrize("seconds", [60, 30 * DAY])
@pytest.mark.parametrize("set_by", ["call", "answer"])
def test_valid_until_replaces_the_tasks_lifetime(ask, cache, clock, set_by, seconds):
    end = {"valid_until": datetime.fromtimestamp(clock.now + seconds, UTC)}
    ask(cache, "q", Answer("a", **(end if set_by == "answer" else {})), **(end if set_by == "call" else {}))
    assert lasts(cache, clock, seconds)


@pytest.mark.parametrize(("call", "answer", "date"), [(60, 90, 99), (90, 60, 99), (90, 99, 60)])
def test_the_earliest_deadline_wins(ask, cache, clock, call, answer, date):
    ask(cache, "q", Answer("a", ttl=answer), ttl=call, valid_until=datetime.fromtimestamp(clock.now + date, UTC))
    assert lasts(cache, clock, 60)


@pytest.mark.parametrize(
    ("reply", "options"),
    [
        ("a", {"ttl": 0}),
        (Answer("a", ttl=0), {}),
        ("a", {"valid_until": datetime(2001, 1, 1, tzinfo=UTC)}),
        ("a", {"task": "reply"}),
    ],
)
def test_an_answer_with_no_lifetime_is_returned_but_not_stored(ask, cache, reply, options):
    assert ask(cache, "q", reply, **options).value == "a"
    assert cache.stats()["total"]["entries"] == 0


def test_a_reply_is_stored_once_the_caller_gives_a_ttl(ask, cache, clock):
    ask(cache, "q", task="reply", ttl=60)
    assert lasts(cache, clock, 60, task="reply", ttl=60)


def test_a_ttl_of_zero_also_passes_over_a_stored_answer(ask, cache):
    ask(cache, "q", "old")
    assert ask(cache, "q", "new", ttl=0).value == "new"


def test_an_expired_entry_gives_way_to_the_new_answer(ask, cache, clock):
    ask(cache, "q", "old")
    clock.now += HOUR
    assert "expired" in ask(cache, "q", "new").reason
    assert ask(cache, "q").value == "new"


def test_a_policy_changes_only_the_fields_it_names(ask, open_cache, clock):
    cache = open_cache(policies={"classify": Policy(negative_ttl=5)})
    assert ask(cache, "junk", "UNANSWERABLE", task="classify").value is None
    ask(cache, "q", task="classify")
    assert lasts(cache, clock, DAY, task="classify")


@pytest.mark.parametrize("set_by", ["call", "answer"])
def test_valid_until_never_lifts_the_ttl_of_the_users_policy(ask, open_cache, clock, set_by):
    cache = open_cache(policies={"notes": Policy(ttl=60)})
    end = {"valid_until": datetime.fromtimestamp(clock.now + 30 * DAY, UTC)}
    ask(cache, "q", Answer("a", **(end if set_by == "answer" else {})), **(end if set_by == "call" else {}))
    assert lasts(cache, clock, 60)
