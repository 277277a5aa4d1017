"""`expire` and `report_wrong`."""

import pytest

from sqlitecache import Answer

from ..helpers import BY_THRESHOLD, DAY, HOUR, is_cached, python

ENTRIES = {
    "a": {"task": "faq", "model": "m1", "category": "refunds"},
    "b": {"task": "faq", "model": "m2", "category": "hours"},
    "c": {"task": "notes", "model": "m2", "category": "refunds"},
    "d": {"task": "notes", "model": "m1"},
}


@pytest.mark.parametrize(
    ("selection", "ended"),
    [
        ({"category": "refunds"}, "ac"),
        ({"task": "faq"}, "ab"),
        ({"model": "m2"}, "bc"),
        ({"category": "refunds", "model": "m2"}, "c"),
        ({"category": "nothing"}, ""),
    ],
)
def test_expire_ends_what_it_selects(ask, cache, selection, ended):
    for text, options in ENTRIES.items():
        ask(cache, text, **options)
    assert [cache.expire(**selection) for _ in range(2)] == [len(ended), 0]
    assert "".join(text for text, options in ENTRIES.items() if not is_cached(cache, text, **options)) == ended


def test_an_answer_can_name_its_own_category(ask, cache):
    ask(cache, "q", Answer("a", category="refunds"), category="general")
    assert [cache.expire(category=name) for name in ("general", "refunds")] == [0, 1]


@pytest.mark.parametrize("after", [60, 30 * DAY])
def test_expire_moves_a_deadline_either_way_in_both_tiers(ask, open_cache, clock, after):
    cache = open_cache(policies=BY_THRESHOLD)
    ask(cache, "card lost", task="classify")
    assert cache.expire(task="classify", after=after) == 1
    for step, served in [(after - 1, True), (1, False)]:
        clock.now += step
        assert [is_cached(cache, text, task="classify") for text in ("card lost", "lost card")] == [served] * 2


def test_expire_revives_nothing(ask, cache, clock):
    ask(cache, "ran out", ttl=60)
    cache.expire(id=ask(cache, "was ended").id)
    clock.now += 60
    assert cache.expire(task="notes", after=DAY) == 0
    assert not is_cached(cache, "ran out")
    assert not is_cached(cache, "was ended")


@pytest.mark.parametrize("asked", ["card lost", "lost card"])
def test_the_id_of_any_hit_removes_its_entry_from_both_tiers_and_no_other(ask, open_cache, asked):
    cache = open_cache(policies=BY_THRESHOLD)
    for text in ("card lost", "pin blocked"):
        ask(cache, text, task="classify")
    assert cache.expire(id=ask(cache, asked, task="classify").id) == 1
    served = [is_cached(cache, text, task="classify") for text in ("card lost", "lost card", "blocked pin")]
    assert served == [False, False, True]


def test_an_old_id_does_not_name_a_later_answer(ask, cache, clock):
    old = ask(cache, "q", "old")
    clock.now += HOUR
    ask(cache, "q", "new")
    assert cache.expire(id=old.id) == 0
    cache.report_wrong(old.id)
    assert ask(cache, "q").value == "new"


def test_bad_corrections_say_what_is_wrong(cache):
    with pytest.raises(ValueError, match="say what to expire"):
        cache.expire()
    with pytest.raises(ValueError, match="after"):
        cache.expire(task="faq", after=-1)
    with pytest.raises(ValueError, match="not an id"):
        cache.report_wrong("42")


def test_expire_from_another_process_reaches_stored_answers_and_calls_under_way(ask, cache, path, clock):
    def answer_slowly(_):
        python("-c", f"import sqlitecache as s; s.Cache({str(path)!r}, clock=lambda: {clock.now}).expire(category='c')")
        return Answer("old policy", category="c")

    ask(cache, "stored", category="c")
    assert is_cached(cache, "stored")
    result = ask(cache, "under way", answer_slowly)
    assert (result.value, "not stored" in result.reason) == ("old policy", True)
    assert not is_cached(cache, "stored")
    assert ask(cache, "under way", "new policy", category="c").source == "model"
    assert ask(cache, "under way").value == "new policy"


@pytest.mark.parametrize(("order", "lasts"), [({"category": "other"}, HOUR), ({"category": "c", "after": 60}, 60)])
def test_a_call_under_way_follows_only_the_orders_that_match_it(ask, cache, clock, order, lasts):
    ask(cache, "q", lambda _: str(cache.expire(**order)), category="c")
    clock.now += lasts - 1
    assert is_cached(cache, "q")
    clock.now += 1
    assert not is_cached(cache, "q")


def test_an_answer_reported_wrong_is_not_served_again_even_if_the_model_repeats_it(ask, open_cache):
    with open_cache() as cache:
        assert cache.report_wrong(ask(cache, "q", "bad").id)
    cache = open_cache()
    assert "reported wrong" in ask(cache, "q", "bad").reason
    assert ask(cache, "q", "good").source == "model"
    assert ask(cache, "q").value == "good"


def test_a_complaint_about_a_semantic_hit_leaves_the_entry_to_its_own_question(ask, open_cache):
    cache = open_cache(policies=BY_THRESHOLD)
    ask(cache, "card lost", task="classify")
    hit = ask(cache, "lost card", task="classify")
    for _ in range(2):
        cache.report_wrong(hit.id)
    assert not is_cached(cache, "lost card", task="classify")
    assert is_cached(cache, "card lost", task="classify")
    assert cache.stats()["tasks"]["classify"]["complaints"] == 1


def test_a_fallback_can_be_reported_wrong(ask, cache):
    cache.report_wrong(ask(cache, "q", "UNANSWERABLE").id)
    assert ask(cache, "q").value == "an answer"


@pytest.mark.parametrize(
    ("reply", "options", "lasts"),
    [("UNANSWERABLE", {}, HOUR / 2), ("12 euros", {"answer_type": "personal", "scope": "ana", "ttl": 60}, 60)],
)
def test_expire_shortens_a_flag_or_a_personal_answer_but_never_prolongs_it(ask, cache, clock, reply, options, lasts):
    for text in ("kept", "shortened"):
        result = ask(cache, text, reply, **options)
    assert cache.expire(task="notes", after=7 * DAY) == 0
    assert cache.expire(id=result.id, after=10) == 1
    clock.now += lasts - 1
    assert [is_cached(cache, text, **options) for text in ("kept", "shortened")] == [True, False]
    clock.now += 1
    assert not is_cached(cache, "kept", **options)


@pytest.mark.parametrize("filed_under", ["cards", None])
@pytest.mark.parametrize("asked", ["card lost", "lost card"], ids=["exact", "semantic"])
def test_an_expired_category_gets_no_older_answer_that_is_filed_under_another(
    ask, open_cache, clock, asked, filed_under
):
    cache = open_cache(policies=BY_THRESHOLD)
    ask(cache, "card lost", "old", task="classify", category=filed_under)
    cache.expire(category="refunds", task="faq")
    cache.expire(category="refunds", after=60)
    assert is_cached(cache, asked, task="classify", category="refunds")
    clock.now += 60
    cache.expire(category="refunds", after=DAY)  # this revives nothing
    cache.erase(matching="somebody")  # nor does this
    assert not is_cached(cache, asked, task="classify", category="refunds")
    assert is_cached(cache, asked, task="classify", category="cards")
    ask(cache, asked, Answer("new", category="cards"), task="classify", category="refunds")
    assert ask(cache, asked, task="classify", category="refunds").value == "new"


def test_a_complaint_ends_after_30_days_and_can_be_made_again(ask, cache, clock):
    for _ in range(2):
        cache.report_wrong(ask(cache, "q").id)
        clock.now += 30 * DAY - 1
        assert [ask(cache, "q").source for _ in range(2)] == ["model", "model"]
        clock.now += 1
        assert [ask(cache, "q").source for _ in range(2)] == ["model", "exact"]


def test_a_complaint_can_be_withdrawn(ask, cache):
    result = ask(cache, "q")
    cache.report_wrong(result.id)
    assert [cache.withdraw_complaint(result.id) for _ in range(2)] == [True, False]
    assert [ask(cache, "q").source for _ in range(2)] == ["model", "exact"]
