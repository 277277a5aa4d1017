"""Several machines on one Redis."""

import asyncio
import contextlib
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from sqlitecache import Answer

from ..fakes import Model
from ..helpers import HOUR, PATIENCE, ROOT, ask, is_cached, wait_until

CLASSIFY = {"task": "classify"}


@pytest.fixture
def pair(machine, redis_place):
    return machine(redis_place), machine(redis_place)


def watch_refusals(cache, monkeypatch):
    """Return an event that is set once this cache has found a lease taken."""
    refused, lease = threading.Event(), cache.engine.store.lease

    def watched(slot, *arguments):
        taken = lease(slot, *arguments)
        if slot >= 0 and not taken:
            refused.set()
        return taken

    monkeypatch.setattr(cache.engine.store, "lease", watched)
    return refused


@pytest.mark.usefixtures("vector_sets")
def test_every_tier_is_shared_and_scopes_are_not(pair):
    one, other = pair
    ask(one, "card lost", "cards", **CLASSIFY)
    ask(one, "zzz", "UNANSWERABLE", **CLASSIFY)
    sources = [ask(other, text, "?", **CLASSIFY).source for text in ("Card lost?", "lost card", "zzz")]
    assert sources == ["exact", "semantic", "negative"]
    assert not is_cached(other, "lost card", scope="ann", **CLASSIFY)
    other.close()
    assert one.stats()["total"]["requests"] == 6


@pytest.mark.parametrize(
    "correct",
    [
        lambda cache, _: cache.expire(category="c"),
        lambda cache, result: cache.report_wrong(result.id),
        lambda cache, _: cache.erase(matching="card"),
    ],
    ids=["expire", "wrong", "erase"],
)
def test_a_correction_holds_everywhere_at_once_and_for_calls_under_way(pair, correct):
    one, other = pair
    options = {"category": "c", **CLASSIFY}
    result = ask(one, "card lost", "cards", **options)
    correct(other, result)
    assert not any(is_cached(one, text, **options) for text in ("card lost", "lost card"))
    other.withdraw_complaint(result.id)
    ask(one, "card lost", lambda _: (correct(other, result), "cards")[1], **options)
    assert not is_cached(other, "card lost", **options)


def test_a_hot_key_costs_one_call_over_all_machines(machine, redis_place, monkeypatch):
    caches = [machine(redis_place) for _ in range(4)]
    refusals = [watch_refusals(cache, monkeypatch) for cache in caches]
    model = Model(lambda _: wait_until(lambda: sum(event.is_set() for event in refusals) == 3) or "yes")
    with ThreadPoolExecutor(20) as threads:
        results = list(threads.map(lambda cache: ask(cache, "q", model), caches * 5))
    assert (len(model.asked), {result.value for result in results}) == (1, {"yes"})


@pytest.mark.parametrize("first", [Answer("Ann's", answer_type="personal"), ZeroDivisionError()], ids=["own", "error"])
def test_what_may_not_be_stored_is_not_shared_and_the_waiters_go_on_together(machine, redis_place, monkeypatch, first):
    leader, *others = (machine(redis_place) for _ in range(3))
    refusals, together, waiting = [watch_refusals(cache, monkeypatch) for cache in others], threading.Barrier(2), []

    def own(_):
        together.wait(PATIENCE)
        return Answer("mine", answer_type="personal")

    def lead(_):
        waiting.extend(threads.submit(ask, cache, "q", own) for cache in others)
        assert all(event.wait(PATIENCE) for event in refusals)
        if isinstance(first, Exception):
            raise first
        return first

    with ThreadPoolExecutor(2) as threads, contextlib.suppress(ZeroDivisionError):
        ask(leader, "q", lead)
    assert [(result.result().source, result.result().value) for result in waiting] == [("model", "mine")] * 2


def test_a_lease_lasts_while_its_holder_lives_and_runs_out_when_it_is_killed(machine, own_server, monkeypatch):
    server = own_server()
    script = """import sys, sqlitecache
sqlitecache.Cache(sys.argv[1]).get_or_call("q", lambda _: input("asking\\n"), task="notes", model="m")"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    cache = machine(server.url, max_wait=10 * PATIENCE)
    refused = watch_refusals(cache, monkeypatch)
    with (
        ThreadPoolExecutor(1) as threads,
        subprocess.Popen([sys.executable, "-c", script, server.url], cwd=ROOT, **pipes) as holder,
    ):
        assert holder.stdout.readline().strip() == b"asking"
        (lease,) = server.admin.keys("*:lease:[0-9]*")
        first_end, waiter = server.admin.pexpiretime(lease), threads.submit(ask, cache, "q", "taken over")
        wait_until(lambda: server.admin.pexpiretime(lease) > first_end)
        assert (refused.wait(PATIENCE), waiter.done()) == (True, False)
        holder.kill()
        assert waiter.result(PATIENCE).value == "taken over"


def test_a_holder_that_hangs_keeps_nobody_waiting_for_good(machine, redis_place):
    one, other = machine(redis_place), machine(redis_place, max_wait=0.05)
    assert ask(one, "q", lambda _: ask(other, "q", "meanwhile").value).value == "meanwhile"


@pytest.mark.usefixtures("vector_sets")
def test_an_event_loop_never_talks_to_the_server(pair, senders):
    cache = pair[0]
    senders.clear()

    async def bot():
        texts = ("card lost", "card lost", "lost card")
        results = [await cache.aget_or_call(text, Model("cards").acall, task="classify", model="m") for text in texts]
        with pytest.raises(ZeroDivisionError):
            await cache.aget_or_call("other", Model(lambda _: 1 / 0).acall, task="notes", model="m")
        return [result.source for result in results]

    assert asyncio.run(bot()) == ["model", "exact", "semantic"]
    assert senders
    assert threading.get_ident() not in senders


def test_an_exact_hit_is_one_round_trip(pair, senders):
    ask(pair[0], "q", "yes", category="c")
    assert is_cached(pair[0], "q")
    senders.clear()
    assert ask(pair[0], "q", category="d").source == "exact"
    assert senders.count(threading.get_ident()) == 1


def test_a_forked_worker_carries_on(pair):
    ask(pair[0], "before", "yes")
    if not (child := os.fork()):
        os._exit(0 if is_cached(pair[0], "before") and ask(pair[0], "after", "yes") else 1)
    assert os.waitpid(child, 0)[1] == 0
    assert is_cached(pair[0], "after")


@pytest.mark.usefixtures("vector_sets")
def test_redis_itself_removes_what_has_expired(machine, own_server):
    server = own_server()
    cache = machine(server.url)
    ask(cache, "card lost", "cards", ttl=60, **CLASSIFY)
    ttls = {key.decode().split(":")[1]: server.admin.ttl(key) for key in server.admin.keys("*")}
    assert HOUR < ttls["entry"] <= HOUR + 60
    assert {kind for kind, ttl in ttls.items() if ttl == -1} <= {"control", "routes", "counts", "latencies", "totals"}
    server.admin.delete(*server.admin.keys("*:entry:*"), *server.admin.keys("*:example:*"))  # as their TTLs would
    cache.erase(scope="somebody else")
    assert server.admin.keys("*:vectors:*") + server.admin.keys("*:group:*") == []


@pytest.mark.usefixtures("vector_sets")
def test_erased_words_are_in_no_key(machine, own_server):
    server = own_server("--rdbcompression", "no")
    cache, options = machine(server.url), {"scope": "zelda", "category": "zelda", **CLASSIFY}
    ask(cache, "zelda lost card", "for zelda", **options)
    assert ask(cache, "card lost zelda", **options).source == "semantic"
    cache.expire(category="zelda", after=60)
    assert cache.erase(scope="zelda") == 1
    server.admin.save()
    assert b"zelda" not in (server.folder / "dump.rdb").read_bytes()
