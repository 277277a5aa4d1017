"""Many callers at once, with `expire` running throughout: no deadlock, no lost write, and counters that add up."""

import asyncio
import contextlib
import ctypes
import gc
import os
import random
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from sqlitecache import Cache
from sqlitecache._engine import housekeeper

from ..fakes import WordEmbedder
from ..helpers import BY_THRESHOLD, PATIENCE, ask, checked, is_cached, sql, wait_until
from .harness import children, in_child, scaled


@contextlib.contextmanager
def expiring(cache):
    stop = threading.Event()

    def expire():
        while not stop.wait(0.005):
            cache.expire(category="hot")

    with ThreadPoolExecutor(1) as pool:
        operator = pool.submit(expire)
        try:
            yield
        finally:
            stop.set()
        operator.result()


def traffic(name, count):
    """Yield a question of the caller's own, then one that everybody asks and that keeps being expired."""
    for n in range(count):
        yield f"{name} {n}", {}
        yield f"hot{n % 5}", {"category": "hot", "task": "classify"}


def work(cache, name, count):
    for text, options in traffic(name, count):
        assert ask(cache, text, str.upper, **options).value == text.upper()


def open_cache(path):
    return Cache(path, policies=BY_THRESHOLD, embedder=WordEmbedder())


def assert_adds_up(path, names, count):
    with open_cache(path) as cache:
        total = cache.stats()["total"]
        assert (total["requests"], total["file_faults"], total["semantic_faults"]) == (2 * len(names) * count, 0, 0)
        assert [(name, n) for name in names for n in range(count) if not is_cached(cache, f"{name} {n}")] == []
    checked(path)


def test_64_threads(path):
    count, names = scaled(15, 1000), range(64)
    with open_cache(path) as cache, expiring(cache), ThreadPoolExecutor(64) as pool:
        list(pool.map(lambda name: work(cache, name, count), names))
    assert_adds_up(path, names, count)


def test_threads_that_each_create_the_file(path):
    together = threading.Barrier(16)

    def create_and_work(name):
        together.wait(PATIENCE)
        with open_cache(path) as cache:
            work(cache, name, 3)

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(create_and_work, range(16)))
    assert_adds_up(path, range(16), 3)


def test_thousands_of_tasks_in_several_loops_with_cancellations(path):
    async def model(text):
        await asyncio.sleep(0)
        return text.upper()

    async def one_loop(cache, name):
        chance, asked = random.Random(name), list(traffic(name, 350))
        calls = [cache.aget_or_call(text, model, **{"task": "notes", "model": "m"} | more) for text, more in asked]
        tasks = list(map(asyncio.create_task, calls))
        for task in chance.sample(tasks, len(tasks) // 4):
            await asyncio.sleep(0)
            task.cancel()
        await asyncio.wait(tasks, timeout=PATIENCE)
        answered = [(text, task.result()) for (text, _), task in zip(asked, tasks, strict=True) if not task.cancelled()]
        assert len(answered) >= 0.75 * len(asked)
        assert all(result.value == text.upper() for text, result in answered)
        assert all(is_cached(cache, text) for text, _ in answered if not text.startswith("hot"))

    with open_cache(path) as cache:
        with expiring(cache), ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda name: asyncio.run(one_loop(cache, name)), range(scaled(3, 60))))
        assert not cache.engine.flights
        assert cache.stats()["total"]["file_faults"] == 0
    checked(path)


def create_and_work(path, name, count, together):
    together.wait(PATIENCE)
    with open_cache(path) as cache, expiring(cache) if name == 0 else contextlib.nullcontext():
        work(cache, name, count)


@pytest.mark.parametrize("attempt", range(scaled(1, 20)))
def test_8_processes_create_one_file(path, attempt):
    count, together = scaled(30, 300), children.Barrier(8)
    workers = [children.Process(target=create_and_work, args=(path, name, count, together)) for name in range(8)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0] * 8
    assert_adds_up(path, range(8), count)


def fork(job):
    if child := os.fork():
        return child
    try:
        job()
    except BaseException:  # noqa: BLE001 - the child must never return into its parent's code
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def serve_with_workers(path, count):
    def worker(name):
        work(cache, name, count)
        cache.close()

    with open_cache(path) as cache, expiring(cache), ThreadPoolExecutor(1) as pool:
        work(cache, "before", count)
        busy = pool.submit(work, cache, "meanwhile", count)
        workers = [fork(lambda name=name: worker(name)) for name in range(4)]
        assert [os.waitpid(child, 0)[1] for child in workers] == [0] * 4
        busy.result()
        work(cache, "after", count)


def test_a_cache_opened_before_a_fork(path):
    count = scaled(30, 1000)
    in_child(serve_with_workers, path, count)
    assert_adds_up(path, ["before", "meanwhile", "after", *range(4)], count)


def outlive_the_parents_cache(path):
    def worker():
        work(cache, "early", 5)
        child_end.send("working")
        child_end.recv()
        work(cache, "late", 5)
        # Nothing is closed first: the answers must already be where another process finds them.
        child_end.send("done")
        child_end.recv()

    cache, (parent_end, child_end) = open_cache(path), children.Pipe()
    work(cache, "before", 5)
    child = fork(worker)
    child_end.close()
    parent_end.recv()
    cache.close()
    parent_end.send("closed")
    parent_end.recv()
    with open_cache(path) as reopened:
        found = [is_cached(reopened, f"{name} 4") for name in ("before", "early", "late")]
    parent_end.send("seen")
    assert (os.waitpid(child, 0)[1], found) == (0, [True] * 3)


def test_a_child_loses_nothing_when_its_parent_closes_the_cache(path):
    in_child(outlive_the_parents_cache, path)


def fork_during_a_call(path):
    async def model(_):
        return "child"

    def worker():
        assert asyncio.run(cache.aget_or_call("q", model, task="notes", model="m")).value == "child"

    calling, forked = threading.Event(), threading.Event()
    with Cache(path, max_wait=3600) as cache, ThreadPoolExecutor(1) as pool:
        asyncio.run(cache.aget_or_call("other", model, task="notes", model="m"))
        pool.submit(ask, cache, "q", lambda _: (calling.set(), forked.wait(PATIENCE)))
        calling.wait(PATIENCE)
        assert os.waitpid(fork(worker), 0)[1] == 0
        forked.set()


def test_a_child_does_not_wait_for_its_parents_call_or_threads(path):
    in_child(fork_during_a_call, path)


def open_files():
    return len(list(Path("/dev/fd").iterdir()))


def come_and_go(path):
    async def model(text):
        return text

    asyncio.run(model(""))
    before = open_files(), threading.active_count()
    with Cache(path) as cache:
        for n in range(scaled(100, 10_000)):
            thread = threading.Thread(target=ask, args=(cache, str(n)))
            thread.start()
            thread.join()
        assert open_files() < before[0] + 20
        asyncio.run(cache.aget_or_call("q", model, task="notes", model="m"))
    for n in range(scaled(10, 500)):
        ask(Cache(path), str(n))  # never closed
    gc.collect()
    wait_until(lambda: (open_files(), threading.active_count()) == before)


def test_short_lived_threads_and_caches_leave_nothing_open(path):
    in_child(come_and_go, path)


def objects_after_each_half(path, requests):
    """Every bounded memo is made small, so that it is full long before the first count."""
    from sqlitecache._rules import requests as memos

    memos._REMEMBERED_CHARS, memos._REMEMBERED_OPTIONS = 20_000, 32
    counts = []
    with Cache(path, max_size=2_000_000) as cache:
        for half in range(2):
            for n in range(requests // 2):
                unique = not n % 4
                ask(cache, f"{half} {n}" if unique else str(n % 99), params={"turn": [half, n]} if unique else None)
            assert cache.stats()["total"]["requests"] == (half + 1) * (requests // 2)
            cache.prune()
            gc.collect()
            counts.append(sys.getallocatedblocks())
    return counts


def test_memory_levels_off(path):
    first, second = in_child(objects_after_each_half, path, scaled(40_000, 1_000_000))
    assert second - first < 10_000


def serve_after_a_silent_fork(path, warmed):
    def written():
        return sql(path, "SELECT total(n) FROM totals")

    housekeeper._TICK = PATIENCE  # the parent is idle at the fork, as a server's master is
    cache = open_cache(path)
    if warmed:
        work(cache, "before", 5)
    cache.engine.meter.flush()
    before = written()
    housekeeper._TICK = 0.02
    if not (child := ctypes.PyDLL(None).fork()):  # as uWSGI does, without Python's hooks
        try:
            work(cache, "worker", 5)
            wait_until(lambda: written() > before)  # by a thread of its own
            cache.close()
            os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    cache.close()


@pytest.mark.parametrize("warmed", [False, True])
def test_a_fork_that_skips_pythons_hooks(path, warmed):
    in_child(serve_after_a_silent_fork, path, warmed)
    assert_adds_up(path, ["before", "worker"] if warmed else ["worker"], 5)
