"""The same stampedes with threads and with asyncio tasks."""

import asyncio
import contextlib
import threading
from concurrent.futures import Future, ThreadPoolExecutor

import apsw
import pytest

from sqlitecache import Answer, Policy
from sqlitecache._engine.singleflight import Flight

from ..fakes import WordEmbedder
from ..helpers import BY_THRESHOLD, HOUR, PATIENCE, ask, is_cached, wait_until

DEFAULTS = {"task": "notes", "model": "m"}


class Interrupted(BaseException):
    pass


class Threads:
    """Callers whose model answers with whatever their `reply` future is given."""

    def __init__(self):
        self.calls = []
        self.pool = ThreadPoolExecutor(600)

    def start(self, cache, text, reply, **options):
        def call(typed):
            self.calls.append(typed)
            return reply.result(PATIENCE)

        return self.pool.submit(ask, cache, text, call, **options)

    def cancel(self, caller, reply):
        reply.set_exception(Interrupted())

    def close(self):
        self.pool.shutdown()


class Tasks:
    def __init__(self):
        self.calls = []
        self.loop = asyncio.new_event_loop()
        self.thread = threading.Thread(target=self.loop.run_forever)
        self.thread.start()

    def start(self, cache, text, reply, **options):
        async def call(typed):
            self.calls.append(typed)
            return await asyncio.wrap_future(reply)

        return asyncio.run_coroutine_threadsafe(cache.aget_or_call(text, call, **DEFAULTS | options), self.loop)

    def cancel(self, caller, reply):
        caller.cancel()

    def close(self):
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        self.loop.close()


@pytest.fixture(params=[Threads, Tasks])
def crowd(request):
    with contextlib.closing(request.param()) as crowd:
        yield crowd


@pytest.fixture
def tasks():
    with contextlib.closing(Tasks()) as tasks:
        yield tasks


@pytest.fixture
def waiting(monkeypatch):
    """Grows by one whenever a caller joins another's call, which no public figure shows until it ends."""
    joined, original = [], Flight.would_deadlock
    monkeypatch.setattr(Flight, "would_deadlock", lambda *args: joined.append(1) or original(*args))
    return joined


@pytest.fixture
def stampede(crowd, waiting):
    def stampede(cache, n, **options):
        """Return a leader inside the model, its reply to come, and `n` waiters whose own model would say "own"."""
        reply = Future()
        leader = crowd.start(cache, "q", reply, **options)
        wait_until(lambda: crowd.calls)
        waiters = [crowd.start(cache, "Q?", ready("own"), **options) for _ in range(n)]
        wait_until(lambda: len(waiting) >= n)
        return leader, reply, waiters

    return stampede


def ready(value):
    future = Future()
    future.set_result(value)
    return future


def outcomes(callers):
    return sorted((result.source, result.value) for result in (caller.result(PATIENCE) for caller in callers))


def test_500_callers_on_one_expired_key_make_one_call_and_hold_up_no_other_key(cache, clock, crowd, stampede):
    ask(cache, "q", "old")
    clock.now += HOUR
    leader, reply, waiters = stampede(cache, 499)
    assert outcomes([crowd.start(cache, "other", ready("free"))]) == [("model", "free")]
    reply.set_result("new")
    assert outcomes([leader, *waiters]) == [("model", "new")] + [("shared", "new")] * 499
    assert crowd.calls == ["q", "other"]
    assert cache.stats()["total"]["shared"] == 499
    assert not cache.engine.flights


@pytest.mark.parametrize("error", [RuntimeError("down"), TimeoutError("slow")], ids=repr)
def test_waiters_get_the_leaders_exception(cache, crowd, stampede, error):
    leader, reply, waiters = stampede(cache, 5)
    reply.set_exception(error)
    assert {repr(caller.exception(PATIENCE)) for caller in (leader, *waiters)} == {repr(error)}
    assert crowd.calls == ["q"]
    assert not is_cached(cache, "q")


def test_each_waiter_gets_a_value_of_its_own(cache, stampede):
    leader, reply, waiters = stampede(cache, 3)
    reply.set_result(["a"])
    values = [value for _, value in outcomes([leader, *waiters])]
    assert len(set(map(id, values))) == 4


def test_each_waiter_gets_the_fallback_for_its_own_text(open_cache, stampede):
    leader, reply, waiters = stampede(open_cache(policies={"notes": Policy(fallback=lambda text: text)}), 1)
    reply.set_result("UNANSWERABLE")
    assert outcomes([leader, *waiters]) == [("model", "q"), ("shared", "Q?")]
    assert waiters[0].result().negative


@pytest.mark.parametrize("answer", [Answer("mine", answer_type="personal"), Answer("mine", ttl=0), ""])
def test_what_may_not_be_stored_is_not_shared(cache, stampede, answer):
    _, reply, waiters = stampede(cache, 5)
    reply.set_result(answer)
    assert {value for _, value in outcomes(waiters)} == {"own"}


@pytest.mark.parametrize("options", [{"task": "reply"}, {"answer_type": "personal"}, {"ttl": 0}])
def test_callers_whose_answers_are_never_stored_do_not_wait_for_each_other(cache, crowd, options):
    replies = [Future() for _ in range(3)]
    callers = [crowd.start(cache, "q", reply, **options) for reply in replies]
    wait_until(lambda: len(crowd.calls) == 3)
    for n, reply in enumerate(replies):
        reply.set_result(n)
    assert outcomes(callers) == [("model", 0), ("model", 1), ("model", 2)]


@pytest.mark.parametrize("how", ["cancelled", "expired"])
def test_one_waiter_takes_over(cache, crowd, stampede, how):
    leader, reply, waiters = stampede(cache, 5)
    if how == "cancelled":
        crowd.cancel(leader, reply)
    else:
        cache.expire(task="notes")
        reply.set_result("old policy")
    assert {value for _, value in outcomes(waiters)} == {"own"}
    assert crowd.calls == ["q", "Q?"]
    assert not cache.engine.flights


def test_a_hung_leader_does_not_hold_its_waiters(open_cache, stampede):
    leader, reply, waiters = stampede(open_cache(max_wait=0.05), 1)
    assert outcomes(waiters) == [("model", "own")]
    reply.set_result("late")
    assert outcomes([leader]) == [("model", "late")]


def test_a_task_shares_the_answer_of_a_thread_or_another_loop(cache, stampede, tasks, waiting):
    _, reply, _ = stampede(cache, 0)
    leaving, staying = (tasks.start(cache, "q", ready("own")) for _ in range(2))
    wait_until(lambda: len(waiting) == 2)
    leaving.cancel()
    reply.set_result("first")
    assert outcomes([staying]) == [("shared", "first")]


def test_a_call_may_ask_for_its_own_key(open_cache, tasks):
    cache = open_cache(max_wait=HOUR)

    async def inner(_):
        return "inner"

    async def outer(text):
        return (await asyncio.create_task(cache.aget_or_call(text, inner, **DEFAULTS))).value

    in_loop = asyncio.run_coroutine_threadsafe(cache.aget_or_call("a", outer, **DEFAULTS), tasks.loop)
    assert in_loop.result(PATIENCE).value == "inner"
    assert ask(cache, "b", lambda text: ask(cache, text, "inner").value).value == "inner"


def test_two_calls_may_ask_for_each_others_keys(open_cache):
    cache, both_leading = open_cache(max_wait=HOUR), threading.Barrier(2)

    def ask_for(other):
        return lambda _: (both_leading.wait(PATIENCE), ask(cache, other, "inner").value)[1]

    with ThreadPoolExecutor(2) as pool:
        callers = [pool.submit(ask, cache, mine, ask_for(other)) for mine, other in ("ab", "ba")]
        assert outcomes(callers) == [("model", "inner")] * 2


def test_the_event_loop_runs_while_the_embedder_works(open_cache, tasks):
    entered, release = threading.Event(), threading.Event()

    class Slow(WordEmbedder):
        def embed(self, texts):
            entered.set()
            assert release.wait(PATIENCE)
            return super().embed(texts)

    cache = open_cache(policies=BY_THRESHOLD, embedder=Slow())
    embedding = tasks.start(cache, "card lost", ready("a"), task="classify")
    assert entered.wait(PATIENCE)
    assert outcomes([tasks.start(cache, "other", ready("b"))]) == [("model", "b")]
    assert not embedding.done()
    release.set()
    assert outcomes([embedding]) == [("model", "a")]


def test_the_event_loop_runs_while_the_file_is_locked(open_cache, tasks, path, monkeypatch):
    monkeypatch.setattr("sqlitecache._cache._PATIENCE", PATIENCE)
    cache = open_cache()
    ask(cache, "known", "a")
    with contextlib.closing(apsw.Connection(str(path))) as other:
        other.set_busy_timeout(PATIENCE * 1000)
        other.execute("BEGIN IMMEDIATE")
        storing = tasks.start(cache, "new", ready("b"))
        wait_until(lambda: tasks.calls)
        assert outcomes([tasks.start(cache, "known", Future())]) == [("exact", "a")]
        assert not storing.done()
    assert outcomes([storing]) == [("model", "b")]
    assert is_cached(cache, "new")
