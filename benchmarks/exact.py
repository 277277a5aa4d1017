"""Exact hits and plain misses, beside diskcache and LangChain's SQLiteCache."""

import asyncio
import random
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from time import perf_counter

import diskcache
from langchain_community.cache import SQLiteCache
from langchain_core.outputs import Generation

from sqlitecache import Cache, Policy

from .questions import texts
from .timing import Times, duration, header, in_turns, ratio, row, spread, time_each

LANGUAGES = {"English": "banking77", "Chinese": "massive_zh", "Arabic": "arbanking77"}
QUESTIONS, REPEATS, THREADS = 2000, 5, 16
REPLY = "Refunds reach the card that you paid with in five working days. " * 3


class Contenders:
    def __init__(self, folder: Path) -> None:
        self.cache = cache = Cache(folder / "ours.db", policies={"faq": Policy(semantic="off")})
        self.langchain = SQLiteCache(str(folder / "langchain.db"))

        @diskcache.Cache(folder / "diskcache").memoize(expire=3600)
        def memoized(text: str, model: str, temperature: float, max_tokens: int) -> str:
            return REPLY

        @cache.cached(task="faq", model="m", params={"temperature": 0, "max_tokens": 200})
        def decorated(text: str) -> str:
            return REPLY

        self.diskcache = lambda text: memoized(text, "m", 0, 200)
        self.decorated = decorated

    def ours(self, text: str) -> None:
        self.cache.get_or_call(text, _model, task="faq", model="m", params={"temperature": 0, "max_tokens": 200})

    def time_async(self, questions: Sequence[str]) -> Times:
        async def timed(text: str) -> float:
            started, params = perf_counter(), {"temperature": 0, "max_tokens": 200}
            await self.cache.aget_or_call(text, _async_model, task="faq", model="m", params=params)
            return perf_counter() - started

        async def one_by_one() -> Times:
            return [await timed(text) for text in questions]

        return asyncio.run(one_by_one())

    def compare(self, what: str, ours: Callable[[Sequence[str]], Times], questions: Sequence[str]) -> None:
        times = in_turns({"ours": ours, "peer": partial(time_each, self.diskcache)}, questions, turn=500)
        row(what, spread(times["ours"]), "diskcache", spread(times["peer"]), ratio(times["ours"], times["peer"]))


def run(data: Path, folder: Path) -> None:
    both = Contenders(folder)
    ours = partial(time_each, both.ours)
    sets = {language: texts(data, name)[:QUESTIONS] for language, name in LANGUAGES.items()}
    english, everything = sets["English"], [text for questions in sets.values() for text in questions]
    long = [" ".join(random.Random(seed).sample(english, 250))[:10_000] for seed in range(200)]
    header("Call", "sqlitecache: median / P95 / P99", "Peer", "Peer: median / P95 / P99", "Faster by")
    both.compare("Miss and store", ours, everything)
    both.compare("Miss and store, async", both.time_async, texts(data, "massive_es")[:QUESTIONS])
    both.compare("Miss and store, 10 KB", ours, long)
    for language, questions in sets.items():
        both.compare(f"Exact hit, {language}", ours, _repeated(questions))
    both.compare("Exact hit, 10 KB", ours, _repeated(long))
    both.compare("Exact hit, async", both.time_async, _repeated(everything))
    time_each(both.decorated, everything)
    both.compare("Exact hit, decorator", partial(time_each, both.decorated), _repeated(everything))

    retyped = [f" {text}?" for text in everything]
    time_each(both.diskcache, retyped)  # it has no normalising, so it is given this spelling first
    both.compare("Exact hit, in a spelling not seen before", ours, retyped)

    for text in everything[::4]:
        both.langchain.update(text, "m, 0, 200", [Generation(text=REPLY)])
    lookup = partial(time_each, lambda text: both.langchain.lookup(text, "m, 0, 200"))
    times = in_turns({"ours": ours, "peer": lookup}, _repeated(everything[::4]), turn=500)
    row("Exact hit", spread(times["ours"]), "LangChain", spread(times["peer"]), ratio(times["ours"], times["peer"]))

    each = [_seconds_per_call_in_threads(call, everything) for call in (both.ours, both.diskcache)]
    what = f"Exact hit, {THREADS} threads, elapsed time per call"
    row(what, duration(each[0]), "diskcache", duration(each[1]), ratio(each[:1], each[1:]))
    both.cache.close()


def _repeated(questions: list[str]) -> list[str]:
    """Return fresh copies, as a server would decode them: Python remembers the hash of a string object."""
    return [text.encode().decode() for text in random.Random(0).choices(questions, k=REPEATS * len(questions))]


def _seconds_per_call_in_threads(call: Callable[[str], object], questions: list[str]) -> float:
    started = perf_counter()
    with ThreadPoolExecutor(THREADS) as threads:
        list(threads.map(partial(time_each, call), [questions] * THREADS))
    return (perf_counter() - started) / (THREADS * len(questions))


def _model(_: str) -> str:
    return REPLY


async def _async_model(_: str) -> str:
    return REPLY
