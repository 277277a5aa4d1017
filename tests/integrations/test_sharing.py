"""Identical requests at the same time."""

import asyncio
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from .bots import PARAPHRASE
from .provider import PATIENCE
from .wire import Say

ANSWER = Say().text


@pytest.fixture
def pool():
    with ThreadPoolExecutor(4) as pool:
        yield pool


@pytest.fixture
def waiters(cache, pool, monkeypatch):
    """Start calls in other threads, and return their futures once each has joined the leader's flight."""
    joined, join = threading.Semaphore(0), cache.engine.flights.join

    def noting(*args):
        flight, leading = join(*args)
        if not leading:
            joined.release()
        return flight, leading

    def start(call, count=3):
        futures = [pool.submit(call) for _ in range(count)]
        assert all(joined.acquire(timeout=PATIENCE) for _ in futures)
        return futures

    monkeypatch.setattr(cache.engine.flights, "join", noting)
    monkeypatch.setattr("sqlitecache._engine.singleflight._MAX_IDLE", 60)  # these tests leave streams unread on purpose
    return start


@pytest.fixture
def hold(provider):
    """Keeps the provider's replies back between `arrived` and `release`."""

    class Hold:
        arrived, release = threading.Event(), threading.Event()

    provider.before_reply = lambda: (Hold.arrived.set(), Hold.release.wait(PATIENCE))
    yield Hold
    Hold.release.set()


def test_waiters_get_the_replay_of_one_stream(any_bot, provider, waiters):
    leader = any_bot.create(stream=True)
    others = [*waiters(lambda: any_bot.ask(stream=True), 2), *waiters(any_bot.ask, 1)]
    assert "".join(map(any_bot.delta_of, any_bot.events(leader))) == ANSWER
    assert {(other.result().text, other.result().result.source) for other in others} == {(ANSWER, "shared")}
    assert provider.calls == 1


def test_one_waiter_takes_over_when_the_reader_walks_away(any_bot, provider, waiters):
    leader = any_bot.create(stream=True)
    others = waiters(lambda: any_bot.ask(stream=True))
    any_bot.wait(leader.close())
    assert [other.result(PATIENCE).text for other in others] == [ANSWER] * 3
    assert provider.calls == 2


@pytest.mark.parametrize("events_read", [0, 1])
def test_a_waiter_takes_over_from_a_stream_that_is_left_open(any_bot, waiters, monkeypatch, events_read):
    monkeypatch.setattr("sqlitecache._engine.singleflight._MAX_IDLE", 0.01)
    leader = any_bot.create(stream=True)
    list(itertools.islice(any_bot.events(leader), events_read))
    (other,) = waiters(any_bot.ask, 1)
    assert other.result(PATIENCE).result.source == "model"
    any_bot.wait(leader.close())


def test_a_slow_provider_is_not_taken_for_a_reader_who_left(make_bot, provider, pool, waiters, monkeypatch):
    bot, go_on = make_bot("chat"), threading.Event()

    def pause(events):
        yield events[0]
        go_on.wait(PATIENCE)
        yield from events[1:]

    provider.edit_stream = pause
    leader = bot.create(stream=True)
    next(leader)
    rest = pool.submit(list, leader)
    monkeypatch.setattr("sqlitecache._engine.singleflight._MAX_IDLE", 0.5)
    (other,) = waiters(bot.ask, 1)
    with pytest.raises(TimeoutError):
        other.result(0.7)
    go_on.set()
    assert rest.result(PATIENCE)
    assert other.result(PATIENCE).result.source == "shared"


def test_a_waiter_takes_over_from_a_cancelled_leader(make_bot, loop, hold, waiters):
    bot = make_bot("messages", "async")
    leader = asyncio.run_coroutine_threadsafe(bot.endpoint.create(**bot.arguments()), loop)
    assert hold.arrived.wait(PATIENCE)
    (other,) = waiters(bot.ask, 1)
    bot.provider.before_reply = lambda: None
    leader.cancel()
    assert other.result(PATIENCE).result.source == "model"


def test_a_shared_hit_for_another_question_shows_no_reasoning(bot, provider, embedder, pool, waiters, monkeypatch):
    provider.say = Say(thinking="Ann asks about refunds.")
    bot.ask()
    embedding, go_on, embed = threading.Event(), threading.Event(), embedder.embed
    monkeypatch.setattr(embedder, "embed", lambda texts: (embedding.set(), go_on.wait(PATIENCE), embed(texts))[-1])
    leader = pool.submit(bot.ask, PARAPHRASE)
    assert embedding.wait(PATIENCE)
    (other,) = waiters(lambda: bot.ask(PARAPHRASE), 1)
    go_on.set()
    assert [call.result().result.source for call in (leader, other)] == ["semantic", "shared"]
    assert "Ann" not in repr(other.result())


def test_what_may_not_be_stored_is_not_shared(bot, provider, waiters):
    provider.say = Say("Let me look.", "tool")
    leader = bot.create(stream=True)
    others = waiters(bot.ask)
    list(leader)
    assert [other.result(PATIENCE).result.source for other in others] == ["model"] * 3
    assert provider.calls == 4


@pytest.mark.parametrize(("status", "failures", "calls"), [(503, 4, 1), (401, 1, 2)])
def test_waiters_share_an_outage_but_not_a_rejected_key(
    any_bot, provider, pool, hold, waiters, status, failures, calls
):
    provider.statuses = [status]
    leader = pool.submit(any_bot.ask)
    assert hold.arrived.wait(PATIENCE)
    others = waiters(any_bot.ask)
    hold.release.set()
    errors = [error for call in (leader, *others) if (error := call.exception(PATIENCE))]
    assert [error.status_code for error in errors] == [status] * failures
    assert provider.calls == calls


def test_a_waiter_waits_no_longer_than_its_own_timeout(bot, waiters):
    leader = bot.create(stream=True)
    (other,) = waiters(lambda: bot.ask(timeout=0.5), 1)
    assert other.result(PATIENCE).text == ANSWER
    leader.close()


def test_one_thread_can_open_the_same_stream_twice(bot):
    first, second = bot.create(stream=True), bot.create(stream=True)
    assert ["".join(map(bot.delta_of, stream)) for stream in (second, first)] == [ANSWER] * 2
