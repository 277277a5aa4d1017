"""Semantic hits beside GPTCache, and time, memory and file size as one cache grows."""

import multiprocessing
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from time import perf_counter, time
from typing import Any

import numpy as np

from sqlitecache import Answer, Cache, Policy
from sqlitecache._admin.loading import Item, Loader
from sqlitecache._engine.admission import draft
from sqlitecache._rules.embedding import DEFAULT_MODEL
from sqlitecache._rules.normalize import normalize
from sqlitecache._rules.requests import GivenOptions
from sqlitecache._rules.stored import Selection

from .questions import SETS, Question, Remembered, score, shuffled, wordings
from .timing import Times, header, in_turns, peak_memory, ratio, row, spread, time_each

POLICIES = {"bulk": Policy(answer_type="factual", semantic="off", ttl=86400)}
TAUGHT, PROBES, SCOPES = 9000, 400, 10_000


def run(data: Path, folder: Path) -> None:
    embedder, path = Remembered(data, *SETS), folder / "ours.db"
    banking = shuffled(data, "banking77", 0)
    others = [question for name in SETS[1:] for question in shuffled(data, name, 0)]
    peer, scale = Gptcache(folder, embedder), []
    header("Semantic hit", "sqlitecache: median / P95 / P99", "GPTCache: median / P95 / P99", "Faster by")
    with Cache(path, embedder=embedder, policies=POLICIES) as cache:
        score(cache, banking[:TAUGHT])
        for at, size in enumerate((5000, 50_000)):
            import_up_to(cache, embedder, others, size)
            peer.grow_to(size, banking[:4000] + others)
            probes = banking[TAUGHT + 2 * at * PROBES :][: 2 * PROBES]
            _compare(f"Label, {size:,} entries", path, "classify", peer, probes[:PROBES])
            if not at:
                _compare_free_text(data, folder, embedder, peer)
            scale.append((f"{size:,} entries", *_measure_apart(path, probes[PROBES:])))
        for number in range(500_000 - cache.stats()["total"]["entries"]):
            text = f"{others[number % len(others)].text} {number}"
            cache.get_or_call(text, lambda text: text * 3, task="bulk", model="stand-in")
        scale.append(("500,000 entries", *_measure_apart(path, banking[-2 * PROBES : -PROBES])))
        for number, question in enumerate(banking[:SCOPES]):
            cache.get_or_call(question.text, lambda _: "yes", task="faq", model="stand-in", scope=number)
        scale.append((f"and {SCOPES:,} scopes", *_measure_apart(path, banking[-PROBES:])))
    header("Cache", "Exact hit: median / P95 / P99", "Semantic hit: median / P95 / P99", "Peak memory", "File")
    for cells in scale:
        row(*cells)


class Gptcache:
    """GPTCache on SQLite and FAISS, with the same model through sentence-transformers."""

    def __init__(self, folder: Path, embedder: Remembered) -> None:
        import gptcache
        from gptcache.adapter import api
        from gptcache.embedding import SBERT
        from gptcache.manager import CacheBase, VectorBase, get_data_manager
        from gptcache.processor.pre import get_prompt
        from gptcache.similarity_evaluation import SearchDistanceEvaluation

        model, cache = SBERT(DEFAULT_MODEL), gptcache.Cache()
        rows = CacheBase("sqlite", sql_url=f"sqlite:///{folder}/gptcache.db")
        vectors = VectorBase("faiss", dimension=model.dimension, index_path=str(folder / "faiss.index"))
        self._manager = get_data_manager(rows, vectors, max_size=1_000_000)
        self._manager.close = lambda: None  # it would save at exit, into a folder that has gone
        cache.init(
            pre_embedding_func=get_prompt,
            embedding_func=model.to_embeddings,
            data_manager=self._manager,
            similarity_evaluation=SearchDistanceEvaluation(),
        )
        self._get, self._embedder, self._size = partial(api.get, cache_obj=cache), embedder, 0

    def grow_to(self, size: int, questions: Sequence[Question]) -> None:
        new, self._size = questions[self._size : size], size
        vectors = np.array(self._embedder.embed([normalize(question.text) for question in new]))
        self._manager.import_data([q.text for q in new], [q.reply for q in new], vectors, [None] * len(new))

    def time_hits(self, questions: Sequence[Question]) -> Times:
        times = []
        for question in questions:
            started = perf_counter()
            if self._get(question.text) is not None:
                times.append(perf_counter() - started)
        return times


def time_hits(cache: Cache, task: str, questions: Sequence[Question]) -> Times:
    timed = ((perf_counter(), score(cache, [question], task).served, perf_counter()) for question in questions)
    return [ended - started for started, served, ended in timed if served]


def _compare(what: str, path: Path, task: str, peer: Gptcache, questions: Sequence[Question]) -> None:
    with Cache(path) as cache:
        cache.warm()
        times = in_turns({"ours": partial(time_hits, cache, task), "peer": peer.time_hits}, questions, turn=50)
    row(what, spread(times["ours"]), spread(times["peer"]), ratio(times["ours"], times["peer"]))


def _compare_free_text(data: Path, folder: Path, embedder: Remembered, peer: Gptcache) -> None:
    questions, path = shuffled(data, "banking77", 0, wordings(data)), folder / "faq.db"
    with Cache(path, embedder=embedder) as cache:
        score(cache, questions[:7000], "faq")
        size = cache.stats()["total"]["entries"]
    _compare(f"Guarded free text, {size:,} entries", path, "faq", peer, questions[-2 * PROBES :])


def import_up_to(cache: Cache, embedder: Any, questions: Sequence[Question], size: int) -> None:
    """Add examples in bulk, as `sqlitecache import` does, until the task has `size` entries."""
    options, now = GivenOptions("classify", "stand-in"), time()
    requests = {
        request.slot: (request, q.reply) for q in questions if (request := cache.engine.request(q.text, options))
    }
    new = [pair for slot, pair in requests.items() if not cache.engine.store.entry(slot)]
    items = [
        Item(request, draft(request, Answer(reply), now).entry, embedder, request.options.settings())
        for request, reply in new[: max(0, size - cache.stats()["total"]["entries"])]
    ]
    Loader(cache.engine.store, now).store_all(items, lambda _: None)


def _measure_apart(path: Path, probes: Sequence[Question]) -> tuple[str, ...]:
    with multiprocessing.get_context("forkserver").Pool(1) as pool:
        return pool.apply(_measure, (path, probes))


def _measure(path: Path, probes: Sequence[Question]) -> tuple[str, ...]:
    """Runs in a process of its own, so that the memory is a bot's."""
    with Cache(path) as cache:
        cache.warm()
        semantic = time_hits(cache, "classify", probes)
        stored = cache.engine.store.entries(Selection(task="classify"), time(), 5000)
        ask = partial(cache.get_or_call, call=str, task="classify", model="stand-in")
        exact = time_each(ask, [entry.question for entry in stored] * 4)[len(stored) :]
    memory = peak_memory()
    return spread(exact), spread(semantic), memory, f"{path.stat().st_size / 1e6:.0f} MB"
