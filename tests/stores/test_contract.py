"""What every store does, on plain values and through the interface alone."""

import contextlib
import math
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from sqlitecache._rules.events import Event
from sqlitecache._rules.stored import TIMELY, Counts, KnownRoute, Lesson, Selection, Update, Write
from sqlitecache._stores import CacheFileError, StoreError, store_at
from sqlitecache._stores.interface import KEEP_COMPLAINTS

from ..helpers import DAY, HOUR, PATIENCE
from .values import (
    GROUP,
    NOW,
    OTHER_GROUP,
    POOL,
    entry,
    found,
    last_expiry,
    marked,
    near,
    note_sample,
    put,
    questions,
    request,
    result,
    taught,
)

YES, NO = '"yes"', '"no"'
EVERYTHING = Selection()


@pytest.fixture(params=["path", "redis_place"])
def place(request):
    """Where the store is. Each kind of store names the fixture that gives an unused place for it."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def open_store(place):
    with contextlib.ExitStack() as stores:

        def opened(create=True):
            store = stores.enter_context(contextlib.closing(store_at(place, create=create, patience=PATIENCE)))
            store.open()
            return store

        yield opened


@pytest.fixture
def store(open_store):
    return open_store()


@pytest.fixture
def _searching(store):
    if store.no_search:
        pytest.skip(store.no_search)


with_examples = pytest.mark.usefixtures("_searching")


# Opening


def test_only_a_bot_makes_a_store_and_all_see_the_same_one(open_store):
    with pytest.raises(CacheFileError, match="there is no cache"):
        open_store(create=False)
    put(open_store(), entry("q"))
    assert found(open_store(create=False), "q") == YES


def test_a_closed_store_finds_nothing_and_refuses_the_rest(store):
    put(store, entry("q"))
    store.close()
    assert store.closed
    assert store.find(request("q"), NOW) is None
    with pytest.raises(StoreError, match="closed"):
        store.entry(1)


# Entries


def test_an_entry_comes_back_whole(store):
    stored = entry("退款\n\x00?", {"é": [1, None]}, scope="ann", category="c")._replace(
        envelope="{}", tokens=7, asker="ab", cautions=TIMELY, changes=2, unconfirmed=3
    )
    (written,) = put(store, stored)
    assert written == (stored._replace(last_expiry=last_expiry(store)), False)
    assert store.entry(stored.slot) == written.entry
    assert store.find(request(stored.question, scope="ann"), NOW) == stored.hit
    assert store.entry(stored.slot + 1) is None


@pytest.mark.parametrize(("age", "live"), [(-300, False), (-299, True), (HOUR - 0.001, True), (HOUR, False)])
@with_examples
def test_an_entry_is_live_until_its_deadline_and_not_long_before_it_was_made(store, age, live):
    put(store, taught(entry("q")))
    assert bool(found(store, "q", NOW + age)) == live
    assert bool(store.live_entries(POOL, GROUP, [], 1, NOW + age)) == live
    assert store.history(request("q"), NOW + age).had_entry


def test_another_key_in_the_same_slot_is_not_served(store):
    put(store, entry("q", scope="ann")._replace(slot=request("q").slot))
    assert found(store, "q") is None


@pytest.mark.parametrize("damage", [{"value": NO}, {"negative": True}])
@with_examples
def test_a_damaged_entry_is_reported_and_never_served(store, damage):
    put(store, taught(entry("sound")))
    assert store.check() == ([], 1, 1)
    put(store, taught(entry("q")._replace(**damage)))
    assert found(store, "q") is None
    assert questions(store.live_entries(POOL, GROUP, [], 9, NOW)) == questions(store.scan(EVERYTHING, NOW)) == ["sound"]
    assert store.check().problems == ["answers that fail their checksum: 1"]


@with_examples
def test_a_new_answer_keeps_the_hits_and_drops_the_example(store):
    put(store, taught(first := entry("q")))
    store.record(Counts({}, {}), {first.slot: 3, 5: 1}, [], NOW + 1)
    assert (store.entry(first.slot).used_at, store.entry(5)) == (NOW + 1, None)
    later = (entry("q"), entry("q", "no"), entry("q", at=NOW + HOUR))
    assert [written.replaced for written in put(store, *later)] == [False, True, False]
    assert (store.entry(first.slot).hits, near(store).examples) == (3, [])


@with_examples
def test_a_commit_stores_all_or_nothing(store):
    with pytest.raises(ZeroDivisionError):
        put(store, taught(entry("a"), learner=b"1"), Write(entry("b"), Lesson(POOL, [], [], lambda _: 1 / 0)))
    assert (found(store, "a"), found(store, "b"), near(store)) == (None, None, ([], None, {}))
    assert store.commit([], 0) == []


def test_routes_are_noted_and_an_operators_note_counts_as_no_use(store):
    def note(model, settings, has_examples, uses, at):
        route = request("q", model=model).options.route
        put(
            store,
            Write(
                entry(f"q{at - NOW:.0f}", at=at, model=model), None, KnownRoute(route, settings, has_examples, uses, at)
            ),
        )
        return route

    old, older = note("old", "{}", False, 1, NOW + 1), note("older", "{}", False, 1, NOW)
    note("m", "first", False, 1, NOW + 2)
    note("m", "the bot's", True, 1, NOW + 3)
    own = note("m", "an operator's", False, 0, NOW + 4)
    assert store.routes()[0] == (own, "the bot's", True, 2, NOW + 3)
    assert [known.route for known in store.routes()] == [own, old, older]
    history = store.history(request("new"), NOW)
    assert (history.had_entry, history.route_has_examples, history.other_versions) == (False, True, [old, older])
    assert store.history(request("new"), NOW, wait=False) in (None, history)
    assert store.route_contents("faq") == {own: (3, "q4"), old: (1, "q1"), older: (1, "q0")}


def test_details_are_common_once_each_was_given_for_enough_questions(store):
    asked = [([1], 10), ([1], 10), ([1], 11), ([1, 2], 12), ([1], 13)]
    assert [store.note_details(digests, slot, 3, NOW) for digests, slot in asked] == [False] * 4 + [True]


def test_entries_are_listed_and_counted_by_selection(store):
    first = entry("a", category="y")
    put(store, first, entry("b", at=NOW + 1, category="x", scope="ann"), entry("c", at=NOW + 2, task="t", model="n"))
    put(store, entry("gone", at=NOW - HOUR, category="y"))
    assert [one.question for one in store.entries(EVERYTHING, NOW, 2)] == ["c", "b"]
    assert [one.question for one in store.scan(EVERYTHING, NOW)] == ["b", "a", "c"]
    assert questions(store.entries(Selection(category="y"), None, 9)) == ["a", "gone"]
    for selection, expected in [
        (Selection(category="y"), ["a"]),
        (Selection(task="faq", scope="ann"), ["b"]),
        (Selection(model="n"), ["c"]),
        (Selection(id=result(first, "other")), ["a"]),
        (Selection(id=result(entry("a", "no"))), []),
    ]:
        assert questions(store.entries(selection, NOW, 9)) == questions(store.scan(selection, NOW)) == expected
    assert store.live_counts(EVERYTHING, NOW) == {("faq", "x"): 1, ("faq", "y"): 1, ("t", ""): 1}
    store.record(Counts({(int(NOW), "counted", "z", "new"): 1}, {}), {}, [], NOW)
    names = [store.names(field) for field in ("category", "task", "model")]
    assert names == [{"x", "y", "z"}, {"faq", "t", "counted"}, {"m", "n"}]


# Expiring


@with_examples
def test_expire_ends_the_selected_entries_and_examples_for_any_clock(store):
    put(store, taught(entry("a", category="c")), taught(entry("b")), entry("old", at=NOW - HOUR, category="c"))
    assert store.expire(Selection(category="c"), NOW, 0.0) == 1
    assert [found(store, text, NOW - 1) for text in ("a", "b", "old")] == [None, YES, None]
    assert questions(near(store).examples) == ["b"]
    assert store.entry(entry("a").slot).valid_until == 0


@with_examples
def test_expire_by_id_spares_a_later_answer(store):
    put(store, taught(entry("q", "no")))
    assert store.expire(Selection(id=result(entry("q"))), NOW, 0.0) == 0
    assert (found(store, "q"), len(near(store).examples)) == (NO, 1)
    assert store.expire(Selection(id=result(entry("q", "no"), "other")), NOW, 0.0) == 1
    assert (found(store, "q"), near(store).examples) == (None, [])


@with_examples
def test_a_deadline_moves_either_way_but_prolongs_only_plain_live_entries(store):
    fleeting = [entry("n", "UNANSWERABLE"), entry("p")._replace(answer_type="personal")]
    put(store, taught(entry("q")), *fleeting, entry("t")._replace(cautions=TIMELY), taught(entry("old", at=NOW - HOUR)))
    assert store.expire(Selection(task="faq"), NOW, NOW + 60) == 4
    assert store.expire(Selection(task="faq"), NOW, NOW + DAY) == 1
    assert questions(store.scan(EVERYTHING, NOW + 60)) == ["q"]
    assert questions(store.live_entries(POOL, GROUP, [], 9, NOW + DAY - 1)) == ["q"]
    assert questions(near(store, at=NOW + DAY - 1, live=True).examples) == ["q"]
    assert (found(store, "q", NOW + DAY), near(store, at=NOW + DAY).examples) == (None, [])


@with_examples
def test_an_ended_category_gets_no_older_entry_whatever_that_is_filed_under(store):
    put(store, taught(entry("q")), entry("q", task="other"))
    store.expire(Selection(category="c", task="faq"), NOW, NOW + 60)
    assert [found(store, "q", NOW + age, category="c") for age in (59, 60)] == [YES, None]
    assert found(store, "q", NOW + 60) == found(store, "q", NOW + 60, category="c", task="other") == YES
    assert store.live_entries(POOL._replace(category="c"), GROUP, [], 9, NOW + 60) == []
    store.expire(Selection(category="c", task="faq"), NOW + 60, NOW + DAY)
    assert found(store, "q", NOW + 60, category="c") is None
    put(store, entry("q", "no"))
    assert found(store, "q", NOW + 60, category="c") == NO


def test_a_categorys_end_can_be_put_off_until_it_has_come(store):
    put(store, entry("q"))
    store.expire(Selection(category="c"), NOW, NOW + 60)
    store.expire(Selection(category="c"), NOW, NOW + 120)
    assert [found(store, "q", NOW + age, category="c") for age in (119, 120)] == [YES, None]


@pytest.mark.parametrize("field", ["category", "task", "model", "scope", "id"])
@with_examples
def test_an_expiry_bars_the_matching_calls_under_way(store, field):
    named = {"category": "x", "task": "x", "model": "x", "scope": "x"}
    chosen, began = entry("q", **named), last_expiry(store)
    store.expire(Selection(**{field: named.get(field, result(chosen))}), NOW, 0.0)
    barred, other = store.commit([taught(chosen), Write(entry("other"))], began)
    assert (barred, bool(other), store.entry(chosen.slot), near(store).examples) == (None, True, None, [])
    assert all(put(store, chosen))


@with_examples
def test_a_later_deadline_shortens_a_call_under_way(store):
    began = last_expiry(store)
    store.expire(Selection(task="faq"), NOW, NOW + 60)
    (written,) = store.commit([taught(entry("q"))], began)
    assert written.entry.valid_until == near(store).examples[0].live_until == NOW + 60
    assert store.commit([Write(entry("late", at=NOW + 60))], began) == [None]


def test_no_number_of_expiries_hides_an_earlier_one_from_a_call_under_way(store):
    began = last_expiry(store)
    for task in ["faq", *map(str, range(120))]:
        store.expire(Selection(task=task, id=result(entry("q"))), NOW, 0.0)
    assert store.commit([Write(entry("q"))], began) == [None]


# Judging


@with_examples
def test_a_complaint_ends_an_answer_and_bars_it_for_a_month(store):
    put(store, taught(wrong := entry("q", category="c")), taught(entry("other")))
    assert [store.judge(result(wrong), Event.COMPLAINT, NOW, marked) for _ in range(2)] == [True, False]
    assert (found(store, "q"), store.entry(wrong.slot).complaints) == (None, 1)
    assert (questions(near(store).examples), near(store).groups) == (["other"], {GROUP: b"!"})
    assert store.counts(0).events == {(NOW, "faq", "c", "complaint"): 1}
    end = NOW + KEEP_COMPLAINTS
    assert [store.history(request("q"), at).complained for at in (end - 1, end)] == [True, False]
    later = put(store, entry("q", at=end - 1), entry("q", "no"), entry("q", at=end))
    assert list(map(bool, later)) == [False, True, True]


@with_examples
def test_a_wrong_match_leaves_the_origin_to_its_own_question(store):
    put(store, taught(origin := entry("q")))
    hit = note_sample(store, origin, "similar")
    assert store.judge(hit, Event.COMPLAINT, NOW, marked)
    assert (found(store, "q"), questions(near(store).examples)) == (YES, ["q"])
    assert store.live_entries(POOL, GROUP, [origin.slot], 9, NOW) == near(store, live=True).examples == []
    assert (put(store, entry("similar")), store.trace(hit).sample.verdict) == ([None], "wrong")
    assert [store.withdraw(hit), store.withdraw(hit)] == [True, False]
    assert (store.entry(origin.slot).complaints, store.trace(hit).sample.verdict) == (0, None)
    assert all(put(store, entry("similar")))


@with_examples
def test_a_sample_is_reviewed_once(store):
    put(store, taught(origin := entry("q")))
    first, second = note_sample(store, origin, "a"), note_sample(store, origin, "b", NOW + 1)
    assert sorted(store.unreviewed("faq", NOW)) == sorted([str(first), str(second)])
    assert (store.unreviewed(None, NOW + 1), store.unreviewed("other", 0)) == ([str(second)], [])
    assert store.judge(first, Event.REVIEW_RIGHT, NOW, marked)
    assert not store.judge(first, Event.REVIEW_WRONG, NOW, marked)
    assert not store.judge(result(origin, "never served"), Event.REVIEW_WRONG, NOW, marked)
    note_sample(store, origin, "a", NOW + 2)
    assert (store.unreviewed(None, 0), near(store).groups) == ([str(second)], {GROUP: b"!"})
    assert not store.history(request("a"), NOW).complained
    assert store.judge(second, Event.REVIEW_WRONG, NOW, marked)
    assert store.history(request("b"), NOW).complained


@with_examples
def test_a_trace_follows_an_answer_past_its_entry(store):
    (written,) = put(store, taught(origin := entry("q")))
    hit, _ = note_sample(store, origin, "a"), note_sample(store, origin, "b", NOW + 1)
    trace = store.trace(hit)
    assert (trace.origin, trace.successor, trace.sample.question) == (written.entry, None, "a")
    assert [sample.question for sample in trace.siblings] == ["b", "a"]
    store.prune(NOW + DAY, sys.maxsize)
    assert store.trace(hit).origin.entry_id == origin.id
    (later,) = put(store, entry("q", "no"))
    assert store.trace(hit)[:2] == (None, later.entry)


# Learning


@pytest.mark.parametrize("size", [5, 48, 49, 150])
@with_examples
def test_a_neighbourhood_is_the_nearest_of_its_own_pool(store, size):
    foreign = POOL._replace(id=POOL.id + 1)
    put(store, *(taught(entry(f"foreign {n}"), 7, 0, foreign) for n in range(50)))
    put(store, *(taught(entry(f"{n:03}", ttl=60 if n % 2 else HOUR), GROUP, 3 * n) for n in range(size)))
    assert store.can_search
    assert questions(near(store, 3, NOW + 60).examples) == ["000", "001", "002"]
    assert questions(near(store, 3, NOW + 60, live=True).examples) == ["000", "002", "004"]
    assert len(near(store, 200).examples) == size
    assert len({one.slot for one in store.sample(POOL, 10, NOW) if one.group == GROUP}) == min(size, 10)
    assert near(store, at=NOW + 30 * DAY).examples == store.sample(POOL, 10, NOW + 30 * DAY) == []


@with_examples
def test_a_neighbour_comes_with_what_was_learned(store):
    put(store, taught(one := entry("q\n")._replace(asker="ab"), groups={GROUP: b"\0g", 9: b"empty"}, learner=b"\xff"))
    examples, learner, groups = near(store)
    (neighbour,) = examples
    assert all(getattr(neighbour, name) == getattr(one, name) for name in ("slot", "question", "value", "asker"))
    assert (neighbour.entry_id, neighbour.sketch, neighbour.live_until) == (one.id, b"\n\x00\xffq\n", NOW + HOUR)
    assert (learner, groups) == (b"\xff", {GROUP: b"\0g"})
    put(store, taught(entry("other"), 9))
    store.forget()
    assert near(store)[1:] == (None, {GROUP: b"\0g"})


@with_examples
def test_a_group_serves_its_own_live_entries_in_the_order_asked(store):
    a, b, c, stranger = (entry(text, ttl=60 * n) for n, text in enumerate("abcd", 1))
    put(store, taught(a), taught(b), taught(c), taught(stranger, OTHER_GROUP))

    def served(slots, more, at=NOW, pool=POOL):
        return "".join(one.question for one in store.live_entries(pool, GROUP, slots, more, at))

    assert served([b.slot, stranger.slot, a.slot], 0) == "ba"
    assert served([b.slot], 2) == "bc"
    assert served([a.slot], 9, NOW + 60) == "cb"
    assert served([a.slot], 9, pool=POOL._replace(id=1)) == ""


@with_examples
def test_a_lesson_can_be_learned_without_its_entry(store):
    put(store, Write(entry("q"), Lesson(POOL, [], [], lambda _: Update(learner=b"1")), storable=False))
    assert (found(store, "q"), near(store).learner) == (None, b"1")


@with_examples
def test_a_changed_answer_ends_its_entries_but_not_a_sheets(store):
    sheet = taught(entry("sheet"))
    row = sheet.lesson.apply(None).example._replace(imported=True)
    put(store, taught(entry("old")), Write(sheet.entry, Lesson(POOL, [], [], lambda _: Update(example=row))))
    put(store, taught(entry("new"), OTHER_GROUP, outdated=GROUP, changed=True))
    assert [found(store, text) for text in ("old", "sheet", "new")] == [None, YES, YES]
    assert ("faq", Event.ANSWER_CHANGED, 1) in store.totals()


@with_examples
def test_a_lesson_moves_one_wording_and_forgets_an_outdated_group(store):
    put(store, taught(entry("a"), OTHER_GROUP), taught(entry("b", "no"), OTHER_GROUP, groups={OTHER_GROUP: b"o"}))
    put(store, taught(entry("c"), moves=[(OTHER_GROUP, YES, GROUP)], groups={GROUP: b"g"}))
    assert questions(store.live_entries(POOL, GROUP, [], 9, NOW)) == ["a", "c"]
    seen, both = [], [GROUP, OTHER_GROUP]
    looking = Write(entry("d"), Lesson(POOL, both, both, lambda learned: seen.append(learned) or Update()))
    put(store, looking)
    assert seen[-1] == (None, {GROUP: b"g", OTHER_GROUP: b"o"}, {GROUP: 2, OTHER_GROUP: 1})
    put(store, taught(entry("e"), 9, moves=[(OTHER_GROUP, NO, 9)], outdated=GROUP))
    put(store, looking)
    assert seen[-1] == (None, {}, {GROUP: 0, OTHER_GROUP: 0})
    assert (questions(near(store).examples), found(store, "a")) == (["b", "e"], YES)


@with_examples
def test_no_lesson_is_lost_to_a_race(store, open_store):
    def count(learned):
        return Update(groups={GROUP: marked(learned.groups.get(GROUP))}, learner=marked(learned.learner))

    def learn(name):
        own = open_store()
        for n in range(10):
            put(own, *(Write(entry(f"{name} {n} {half}"), Lesson(POOL, [GROUP], [], count)) for half in "ab"))
            own.judge(result(origin, f"{name} {n}"), Event.COMPLAINT, NOW, marked)

    put(store, taught(origin := entry("q")))
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(learn, range(4)))
    assert near(store)[1:] == (b"!" * 80, {GROUP: b"!" * 120})


# Erasing


@with_examples
def test_erase_takes_entries_examples_and_samples_and_revises_their_groups(store):
    ann, kept = entry("ann asks"), entry("kept")
    put(store, taught(ann), taught(kept), entry("q")._replace(envelope="to ann"), entry("r", "for ann"))
    for origin, asked in ((ann, "a"), (kept, "ann again"), (kept, "b")):
        note_sample(store, origin, asked)

    def covers(words):
        return "ann" in f"{words.question} {words.value} {words.envelope}"

    assert (
        store.erase(covers, marked, NOW, dry_run=True) == store.erase(covers, marked, NOW, dry_run=False) == (3, 1, 2)
    )
    assert questions(store.entries(EVERYTHING, None, 9)) == questions(near(store).examples) == ["kept"]
    assert (near(store).groups, store.unreviewed(None, 0)) == ({GROUP: b"!"}, [str(result(kept, "b"))])
    assert store.check() == ([], 1, 1)


@with_examples
def test_erase_reaches_an_example_that_has_outlived_its_entry_and_its_details(store):
    put(store, taught(old := entry("q")))
    store.note_details([1], old.slot, 2, NOW)
    store.prune(NOW + DAY, sys.maxsize)
    assert store.erase({old.slot}, marked, NOW + DAY, dry_run=False) == (0, 1, 0)
    assert not store.history(request("q"), NOW).had_entry
    assert not store.note_details([1], 5, 2, NOW)


def test_erase_bars_every_call_and_sample_under_way(store):
    origin, began = entry("q"), last_expiry(store)
    store.erase({1}, marked, NOW, dry_run=True)
    assert all(store.commit([Write(origin)], began))
    store.erase({1}, marked, NOW, dry_run=False)
    note_sample(store, origin, "a", since=began)
    assert (store.commit([Write(entry("r"))], began), store.unreviewed(None, 0)) == ([None], [])


def test_erase_takes_a_categorys_name_and_keeps_its_counts(store):
    store.record(Counts({(int(NOW), "faq", name, "new"): 2 for name in ("ann", "", "bob")}, {}), {}, [], NOW)
    store.erase(lambda words: words.category == "ann", marked, NOW, dry_run=False)
    assert store.counts(0).events == {(NOW, "faq", "", "new"): 4, (NOW, "faq", "bob", "new"): 2}


# Counts and upkeep


def count(store, period, n, category=""):
    store.record(
        Counts({(int(period), "faq", category, "new"): n}, {(int(period), "faq", True, -3): n}), {}, [], period
    )


def test_counts_add_up_under_their_latest_period(store):
    for period, n, category in ((NOW, 1, ""), (NOW, 2, ""), (NOW + HOUR, 4, ""), (NOW, 8, "c")):
        count(store, period, n, category)
    events, latencies = store.counts(-math.inf)
    assert events == {(NOW + HOUR, "faq", "", "new"): 7, (NOW, "faq", "c", "new"): 8}
    assert latencies == {(NOW + HOUR, "faq", True, -3): 15}
    assert store.counts(NOW + HOUR).events == {(NOW + HOUR, "faq", "", "new"): 4}
    assert sorted(store.timeline(NOW)) == [(NOW, "faq", "new", 11), (NOW + HOUR, "faq", "new", 4)]
    assert store.totals() == [("faq", "new", 15)]


@with_examples
def test_highlights_leave_out_what_is_personal(store):
    a, b, own = entry("a", category="c"), entry("b", at=NOW + 1, category="c"), entry("own", scope="ann", ttl=DAY)
    put(store, taught(a), taught(b), own, own, entry("once", ttl=DAY), entry("junk", "UNANSWERABLE"))
    store.record(Counts({}, {}), {a.slot: 2, own.slot: 9}, [], NOW)
    assert store.highlights(NOW, NOW, NOW + 2 * HOUR, 9) == (
        [{"task": "faq", "question": "a", "value": YES, "hits": 2}],
        [
            {"task": "faq", "question": "b", "negative": False, "calls": 2, "wordings": 2},
            {"task": "faq", "question": "junk", "negative": True, "calls": 1, "wordings": 1},
        ],
        [{"task": "faq", "category": "c", "entries": 2, "hits": 2, "first_deadline": NOW + HOUR}],
    )


@with_examples
def test_prune_drops_each_thing_once_its_time_is_up(store):
    put(store, taught(old := entry("q"), groups={GROUP: b"g"}))
    note_sample(store, old, "a")
    for period in (NOW, NOW + HOUR):
        count(store, period, 1)

    def left_after(seconds):
        store.prune(NOW + seconds, sys.maxsize)
        return (*store.check()[1:], len(store.unreviewed(None, 0)), [n for *_, n in store.timeline(0)])

    assert left_after(2 * HOUR - 1) == (1, 1, 1, [1, 1])
    assert left_after(2 * HOUR) == (0, 1, 1, [1, 1])
    assert left_after(5 * DAY) == (0, 1, 1, [2])
    assert left_after(30 * DAY) == (0, 0, 0, [2])
    assert left_after(91 * DAY) == (0, 0, 0, [])
    assert store.totals() == [("faq", "new", 2)]
    put(store, taught(entry("again")))
    assert near(store).groups == {}


def test_upkeep_evicts_the_least_used_down_to_the_size_allowed(store):
    put(store, *(entry(str(n), "x" * 10_000) for n in range(300)))
    store.record(Counts({}, {}), {entry("7").slot: 100}, [], NOW)
    assert len(list(store.upkeep(NOW, 1_000_000))) > 1
    assert 10 < store.check().entries < 100
    assert found(store, "7")
    before, after = store.prune(NOW, 1_000_000)
    assert after <= min(before, 1_000_000)


@with_examples
def test_upkeep_deletes_nothing_on_the_word_of_a_clock_that_has_jumped(store):
    put(store, taught(entry("q")))
    list(store.upkeep(NOW + 36500 * DAY, sys.maxsize))
    assert (found(store, "q"), len(near(store).examples)) == (YES, 1)
