"""A Redis that is down, slow, restarted, failed over, full or evicting gives misses, and never a wrong answer."""

import contextlib
import signal
import threading

import pytest
import redis
from redis.sentinel import Sentinel

from sqlitecache import Cache, CacheFileError, StoreError
from sqlitecache._rules.requests import GivenOptions

from ..helpers import PATIENCE, ask, is_cached, wait_until

CLASSIFY = {"task": "classify"}


def wait_for_caching(cache, text="again"):
    wait_until(lambda: ask(cache, text, "yes").source == "exact")


def test_a_bot_starts_without_its_server_and_outlives_it(machine, own_server):
    server = own_server()
    server.kill()
    cache = machine(server.url)
    for _ in range(2):
        assert [ask(cache, "q", "yes").source for _ in range(2)] == ["model"] * 2
        with pytest.raises(StoreError):
            cache.expire(task="notes")
        assert cache.stats()["total"]["file_faults"]
        server.start()
        wait_for_caching(cache)
        server.kill()


def test_a_server_that_dies_during_a_call_costs_only_the_storing(machine, own_server):
    server = own_server()
    assert ask(machine(server.url), "q", lambda _: server.kill() or "yes").value == "yes"


def test_a_stalled_server_delays_one_request(machine, own_server, senders):
    server = own_server()
    cache = machine(server.url)
    ask(cache, "q", "yes")
    senders.clear()
    server.process.send_signal(signal.SIGSTOP)
    assert [ask(cache, "q", "fresh").value for _ in range(20)] == ["fresh"] * 20
    assert senders.count(threading.get_ident()) <= 1
    server.process.send_signal(signal.SIGCONT)
    wait_until(lambda: is_cached(cache, "q"))


def test_connections_that_the_server_has_closed_cost_no_hit(own_server, monkeypatch):
    monkeypatch.setattr("sqlitecache._engine.housekeeper._TICK", PATIENCE)
    server = own_server()
    with Cache(server.url) as cache:
        cache.engine.begin(cache.engine.request("q", GivenOptions("notes", "m")), 0, share=False).finish("yes")
        assert is_cached(cache, "q")
        assert server.admin.client_kill_filter(_type="normal")
        assert is_cached(cache, "q")


def test_a_restart_keeps_what_was_saved(machine, own_server):
    server = own_server()
    cache = machine(server.url)
    ask(cache, "q", "yes")
    server.admin.save()
    server.kill()
    server.start()
    wait_until(lambda: is_cached(cache, "q"))


@pytest.mark.parametrize("correction", ["expire", "wrong"])
def test_a_restart_that_loses_a_correction_revives_nothing(machine, own_server, correction):
    server = own_server()
    bot, operator = machine(server.url), machine(server.url)
    result = ask(bot, "card lost", "old", **CLASSIFY)
    server.admin.save()
    assert operator.expire(**CLASSIFY) if correction == "expire" else operator.report_wrong(result.id)
    operator.close()
    assert not is_cached(bot, "card lost", **CLASSIFY)
    server.kill()
    server.start()
    wait_for_caching(bot)
    for cache in (bot, machine(server.url)):
        assert not any(is_cached(cache, text, **CLASSIFY) for text in ("card lost", "lost card"))


def test_a_sentinel_client_follows_a_failover(machine, own_server):
    first = own_server("--repl-diskless-sync-delay", 0)
    second = own_server("--replicaof", "127.0.0.1", first.port)
    wait_until(lambda: second.admin.info("replication")["master_link_status"] == "up")
    sentinel = own_server(sentinel=f"sentinel monitor bot 127.0.0.1 {first.port} 1")
    cache = machine(Sentinel([("127.0.0.1", sentinel.port)]).master_for("bot", retry=None))
    ask(cache, "q", "yes")
    wait_until(lambda: second.admin.keys("*:entry:*"))

    def fail_over():
        with contextlib.suppress(redis.ResponseError):  # until it knows the replica
            return sentinel.admin.execute_command("SENTINEL", "FAILOVER", "bot")

    wait_until(fail_over)
    wait_until(lambda: second.admin.info("replication")["role"] == "master")
    first.kill()
    wait_for_caching(cache)
    assert is_cached(cache, "q")


def test_a_demoted_server_serves_nothing(machine, own_server):
    server, successor = own_server(), own_server()
    cache = machine(server.url)
    ask(cache, "q", "yes")
    successor.kill()
    server.admin.replicaof("127.0.0.1", successor.port)
    assert not is_cached(cache, "q")
    server.admin.replicaof("NO", "ONE")
    wait_until(lambda: is_cached(cache, "q"))


def test_a_full_server_still_serves_and_takes_corrections(machine, own_server):
    server = own_server()
    cache = machine(server.url)
    wrong, _ = ask(cache, "a", "yes"), ask(cache, "b", "yes", category="c")
    server.admin.config_set("maxmemory", 1)
    assert (ask(cache, "new", "yes").value, is_cached(cache, "new"), is_cached(cache, "a")) == ("yes", False, True)
    assert (cache.report_wrong(wrong.id), cache.expire(category="c")) == (True, 1)
    assert not any(is_cached(cache, text) for text in "ab")
    server.admin.config_set("maxmemory", 0)
    wait_for_caching(cache)


@pytest.mark.usefixtures("vector_sets")
@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("kind", ["control", "entry", "example", "vectors", "group", "state", "routes", "samples"])
def test_no_evicted_key_revives_an_answer_or_mixes_scopes(machine, shared_redis, redis_place, kind, when):
    cache, admin = machine(redis_place), shared_redis[1]

    def evict(moment):
        for key in list(admin.scan_iter(f"*:{kind}*")) if moment == when else ():
            admin.delete(key)

    ask(cache, "pin blocked", "expired", category="c", **CLASSIFY)
    ask(cache, "opening hours", "filed elsewhere", **CLASSIFY)
    ask(cache, "my order", "Ann's", scope="ann", **CLASSIFY)
    ask(cache, "lost my card", "reported", **CLASSIFY)
    reported = ask(cache, "my card lost", **CLASSIFY)
    assert reported.source == "semantic"
    evict("before")
    cache.expire(category="c")
    assert cache.report_wrong(reported.id)
    evict("after")
    for asker in (cache, machine(redis_place)):
        for text in ("pin blocked", "blocked pin", "my card lost", "my order", "order my"):
            assert not is_cached(asker, text, **CLASSIFY)
        assert not is_cached(asker, "opening hours", category="c", **CLASSIFY)
    ask(cache, "new question", "yes", **CLASSIFY)
    assert ask(cache, "question new", **CLASSIFY).source == "semantic"


def test_a_call_that_began_before_the_cache_was_lost_is_not_stored(machine, shared_redis, redis_place):
    cache = machine(redis_place)
    ask(cache, "q", lambda _: (cache.expire(task="notes"), shared_redis[1].flushall(), "old")[2])
    assert not is_cached(cache, "q")


def test_a_newer_format_is_refused_and_left_alone(machine, shared_redis, redis_place):
    running, admin = machine(redis_place), shared_redis[1]
    ask(running, "q", "yes")
    admin.hset("{sqlitecache}:control", "format", 2)
    with pytest.raises(CacheFileError, match="newer release"):
        machine(redis_place)
    assert ask(running, "q", "fresh").value == "fresh"
    admin.hset("{sqlitecache}:control", "format", 1)
    assert ask(running, "q").value == "yes"
