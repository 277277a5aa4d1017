"""One cache on Redis, on loopback, beside a file, a bare GET and LangChain's Redis cache."""

import contextlib
import multiprocessing
import statistics
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np
import redis

from sqlitecache import Cache, Policy
from sqlitecache._rules.normalize import normalize
from sqlitecache._stores import store_at
from tests.servers import PROGRAM, WITHOUT, Server

from .growth import import_up_to, time_hits
from .questions import SETS, Question, Remembered, Score, score, shuffled, texts
from .timing import Times, duration, header, in_turns, row, spread, time_each

TAUGHT, MACHINES, PROBES = 6000, 3, 300
PROCESSES, CALLERS, MODEL_SECONDS = 8, 60, 0.8
EXACT_ONLY = {"faq": Policy(semantic="off")}
REPLY = "Refunds reach the card that you paid with in five working days. " * 3

_processes = multiprocessing.get_context("spawn")


def run(data: Path, folder: Path) -> None:
    if not PROGRAM:
        raise SystemExit(WITHOUT)
    with contextlib.closing(Server()) as server:
        _exact(server.url, texts(data, "banking77")[:2000])
        _stampede(server.url)
        _reuse(data, folder / "taught.db", server.url)
        server.admin.flushall()
        _semantic(data, folder / "taught.db", server)


def _ask(cache: Cache, text: str, model: Callable[[str], str] = lambda _: REPLY) -> str:
    return cache.get_or_call(text, model, task="faq", model="m", answer_type="factual", ttl=3600).source


def _times(ours: Times, theirs: Times) -> str:
    return f"{statistics.median(ours) / statistics.median(theirs):.2f}x"


def _exact(url: str, questions: list[str]) -> None:
    from langchain_community.cache import RedisCache
    from langchain_core.outputs import Generation

    client = redis.Redis.from_url(url)
    peer = RedisCache(client)
    with Cache(url, policies=EXACT_ONLY) as cache:
        for text in questions:
            _ask(cache, text)
            client.set(text, REPLY)
            peer.update(text, "m", [Generation(text=REPLY)])
        calls = {
            "A bare `GET`": client.get,
            "sqlitecache": partial(_ask, cache),
            "LangChain's `RedisCache`": lambda text: peer.lookup(text, "m"),
        }
        times = in_turns({name: partial(time_each, call) for name, call in calls.items()}, questions * 3, turn=100)
    header("Exact hit", "Median / P95 / P99", "Times a bare `GET`")
    for name, taken in times.items():
        row(name, spread(taken), _times(taken, times["A bare `GET`"]))


def _stampede(url: str) -> None:
    with Cache(url, policies=EXACT_ONLY) as cache:
        _ask(cache, "When are you open?")
        cache.expire(task="faq")
    header("Callers of one expired key", "Model calls")
    row(f"{PROCESSES} processes of {CALLERS}", sum(_together(_rush, [(url,)] * PROCESSES)))


def _rush(everyone: Any, url: str) -> int:
    ready = threading.Barrier(CALLERS, everyone.wait)

    def call(_: int) -> str:
        ready.wait()
        return _ask(cache, "When are you open?", lambda _: time.sleep(MODEL_SECONDS) or REPLY)

    with Cache(url, policies=EXACT_ONLY) as cache, ThreadPoolExecutor(CALLERS) as threads:
        return list(threads.map(call, range(CALLERS))).count("model")


def _reuse(data: Path, file: Path, url: str) -> None:
    questions = shuffled(data, "banking77", 0)[:TAUGHT]
    Remembered(data, "banking77")
    (alone,) = _together(_serve, [(data, file, questions)])
    shared = reduce(Score.plus, _together(_serve, [(data, url, questions[n::MACHINES]) for n in range(MACHINES)]))
    header(f"{TAUGHT:,} different questions", "Reused / wrong", "Of the file's reuse")
    row("One process on a file", alone, "")
    row(f"{MACHINES} processes on Redis", shared, f"{shared.served / alone.served:.1%}")


def _serve(everyone: Any, data: Path, place: Path | str, questions: Sequence[Question]) -> Score:
    with Cache(place, embedder=Remembered(data, "banking77")) as cache:
        cache.warm()
        everyone.wait()
        return score(cache, questions)


def _together(work: Callable[..., Any], jobs: Sequence[tuple[Any, ...]]) -> list[Any]:
    """Run each job in a process of its own, with a barrier for them all."""
    with _processes.Manager() as manager, _processes.Pool(len(jobs)) as pool:
        everyone = manager.Barrier(len(jobs))
        return pool.starmap(work, [(everyone, *job) for job in jobs], chunksize=1)


def _semantic(data: Path, file: Path, server: Server) -> None:
    embedder, probes = _WithFiller(data), shuffled(data, "banking77", 0)[TAUGHT:]
    others, costs = [question for name in SETS[1:] for question in shuffled(data, name, 0)], []
    header(
        "Semantic hit", "Redis: median / P95 / P99", "File: median / P95 / P99", "Times the file's", "Hits", "Memory"
    )
    for at, size in enumerate((5000, 50_000)):
        with Cache(file, embedder=embedder) as cache, contextlib.closing(_fresh_store(server)) as target:
            import_up_to(cache, embedder, others, size)
            target.fill(cache.engine.store.contents(time.time()), time.time())
            list(target.upkeep(time.time(), 10**9))  # so that no sweep is due while requests are measured
        memory = server.admin.info("memory")["used_memory"]
        asked = probes[2 * at * PROBES :]
        with Cache(file) as local, Cache(server.url) as shared:
            timers = {cache: partial(time_hits, cache, "classify") for cache in (shared, local) if cache.warm()}
            ours, theirs = in_turns(timers, asked[:PROBES], turn=10).values()
        hits = f"{len(ours)} and {len(theirs)}"
        row(f"{size:,} examples", spread(ours), spread(theirs), _times(ours, theirs), hits, f"{memory / 1e6:.0f} MB")
        costs += _costs(server, embedder, asked[PROBES : 2 * PROBES], size)
    header("Request", "Round trips", "Redis's CPU", "Per second, on paper")
    for cells in costs:
        row(*cells)


class _WithFiller(Remembered):
    """Spares the minutes of embedding the other sets: their texts get banking vectors, rotated out of reach."""

    def __init__(self, data: Path) -> None:
        super().__init__(data, "banking77")
        real = list(self._vectors.values())
        for n, text in enumerate(text for name in SETS[1:] for text in texts(data, name)):
            self._vectors.setdefault(normalize(text), np.roll(real[n % len(real)], 1 + n // len(real)))


def _fresh_store(server: Server) -> Any:
    server.admin.flushall()
    return store_at(server.url, create=True, patience=120)


class _Counting(redis.Redis):
    trips = 0

    def execute_command(self, *args: Any, **options: Any) -> Any:
        self.trips += threading.current_thread().name != "sqlitecache"  # the housekeeper's belong to no request
        return super().execute_command(*args, **options)


def _costs(server: Server, embedder: Remembered, questions: Sequence[Question], size: int) -> list[tuple[object, ...]]:
    client, costs = _Counting("127.0.0.1", server.port), defaultdict(list)

    def used() -> tuple[int, float]:
        time.sleep(0.002)  # a lease is released in the background
        return client.trips, int(Path(f"/proc/{server.process.pid}/schedstat").read_text().split()[0]) / 1e9

    def measure(ask: Callable[[], str]) -> None:
        before, kind, after = used(), ask(), used()
        costs[kind].append((after[0] - before[0], after[1] - before[1]))

    with Cache(client, embedder=embedder, policies=EXACT_ONLY) as cache:
        learning = {True: f"Semantic hit, {size:,} examples", False: f"Miss that teaches, {size:,} examples"}
        plain = {"exact": "Exact hit", "model": "Miss without a semantic tier"}
        for question in questions:
            measure(lambda q=question: learning[bool(score(cache, [q]).served)])
            for _ in range(2 if size < 10_000 else 0):
                measure(lambda q=question: plain[_ask(cache, q.text)])
    medians = {kind: [statistics.median(column) for column in zip(*rows, strict=True)] for kind, rows in costs.items()}
    return [(kind, f"{trips:g}", duration(cpu), f"{1 / cpu:,.0f}") for kind, (trips, cpu) in sorted(medians.items())]
