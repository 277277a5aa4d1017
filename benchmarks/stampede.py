"""A popular answer expires, and 500 callers ask a model that takes 800 ms and 50 calls at a time."""

import statistics
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import diskcache

from sqlitecache import Cache

from .timing import duration, header, row, time_each

CALLERS, CONCURRENCY, SECONDS = 500, 50, 0.8
QUESTION = "When are you open?"


class Model:
    def __init__(self) -> None:
        self.calls: list[str] = []
        self._slots = threading.Semaphore(CONCURRENCY)

    def __call__(self, text: str) -> str:
        with self._slots:
            self.calls.append(text)
            time.sleep(SECONDS)
        return "From nine to six."


def run(_data: Path, folder: Path) -> None:
    header("Cache", "Model calls", "P95")
    model, plain = Model(), diskcache.Cache(folder / "diskcache")
    _rush("diskcache `memoize`, which has no singleflight", model, plain.memoize(name="ask")(model), plain.clear)
    model = Model()
    with Cache(folder / "ours.db") as cache:
        cache.warm()

        def ask(text: str) -> None:
            cache.get_or_call(text, model, task="faq", model="stand-in")

        _rush("sqlitecache", model, ask, lambda: cache.expire(task="faq"))


def _rush(name: str, model: Model, ask: Callable[[str], object], expire: Callable[[], object]) -> None:
    ask(QUESTION)
    expire()
    model.calls.clear()
    together = threading.Barrier(CALLERS)

    def caller(_: int) -> float:
        together.wait()
        return time_each(ask, [QUESTION])[0]

    with ThreadPoolExecutor(CALLERS) as threads:
        times = list(threads.map(caller, range(CALLERS)))
    row(name, len(model.calls), duration(statistics.quantiles(times, n=20)[-1]))
