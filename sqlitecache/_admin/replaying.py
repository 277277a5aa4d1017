"""Run a log through scratch caches, to learn what each mode would have saved and got wrong."""

import contextlib
import functools
import tempfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._engine.path import Engine
from .._rules.embedding import check_embedder
from .._rules.events import Event, wilson_interval
from .._rules.normalize import normalize
from .._rules.policy import AnswerType, Policy, TaskRule, rule_for
from .._rules.requests import GivenOptions, Request
from .._rules.values import Result, from_json, is_unanswerable, to_json
from .._semantic.embedder import LazyEmbedder, Vector, Vectors
from .._semantic.lexicon import Lexicon
from .._semantic.sameness import same_answer
from .._stores import store_at
from .._tables.reader import Record
from .languages import guess_languages
from .loading import BATCH, Progress, embedding, stop_at_fault
from .log import Log

Mode = str | float
"""`"verified"`, `"off"`, or a fixed threshold."""

DEFAULT_MODES: tuple[Mode, ...] = ("verified", 0.88, 0.92, 0.98)
_TIERS = ("exact", "semantic", "negative")


@dataclass(frozen=True)
class Trial:
    """The settings to try."""

    modes: Sequence[Mode] = DEFAULT_MODES
    task: str | None = None
    answer_type: AnswerType | None = None
    ttl: float | None = None
    max_error: float | None = None
    embedder: str | None = None

    def policy(self, task: str, mode: Mode) -> Policy:
        if mode == "off" or rule_for(task, None).semantic == "off":
            return Policy(ttl=self.ttl, semantic="off")
        if isinstance(mode, str):
            return Policy(ttl=self.ttl, max_error=self.max_error)
        return Policy(ttl=self.ttl, semantic="threshold", threshold=mode)


class _SharedEmbedder:
    """The modes go through each batch in turn, so what one has embedded is still remembered for the next."""

    def __init__(self, vectors: Vectors) -> None:
        self.name, self._vectors = vectors.name, vectors

    def embed(self, texts: list[str]) -> list[Vector]:
        return self._vectors.of(texts)

    def can_read(self, text: str) -> bool:
        return self._vectors.of_question(text) is not None


class Replay:
    def __init__(self, log: Log, trial: Trial, now: float) -> None:
        first = log.records[0].time
        self._log, self._trial, self._now = log, trial, first.timestamp() if first and log.timed else now
        self.records, default = log.records, trial.task or log.default_task
        if trial.task and len({record.task for record in log.records} - {None}) > 1:
            self.records = [record for record in log.records if record.task in (None, trial.task)]
            for record in log.records:
                if record.task not in (None, trial.task):
                    log.skipped.add(record, "it has another task")
            if not self.records:
                raise ValueError(f"no row is for task {trial.task!r}")
        self._tasks = {record.row: trial.task or record.task or default for record in self.records}
        self._rules = {task: rule_for(task, None) for task in sorted(set(self._tasks.values()))}
        self._policies = {mode: {task: trial.policy(task, mode) for task in self._rules} for mode in trial.modes}
        self._labels: defaultdict[str, set[str]] = defaultdict(set)  # those that each answer was given to
        for record in self.records:
            if record.label:
                self._labels[to_json(record.value)].add(record.label)
        self._embedder = LazyEmbedder(check_embedder(trial.embedder), lambda: now)
        self._lexicon = functools.cache(lambda: Lexicon(self._vectors()))
        self._same = functools.lru_cache(maxsize=4 * BATCH)(self._same_answer)
        self._counts: defaultdict[tuple[Mode, str, str], Counter[str]] = defaultdict(Counter)

    def run(self, progress: Progress) -> dict[str, Any]:
        reusable = {record.row for record in self.records if self._may_be_reused(record)}
        embedder, languages = _SharedEmbedder(self._vectors()) if reusable else None, self._languages()
        with tempfile.TemporaryDirectory(prefix="sqlitecache-") as folder, contextlib.ExitStack() as stack:
            engines = {}
            for mode, policies in self._policies.items():
                store = store_at(Path(folder, f"{mode}.db"), create=True, patience=30)
                engine = engines[mode] = Engine(store, embedder, lambda: self._now, policies, on_fault=stop_at_fault)
                engine.housekeeper.start()
                stack.callback(engine.housekeeper.stop)
            for start in range(0, len(self.records), BATCH):
                batch = self.records[start : start + BATCH]
                if embedder:
                    with embedding():
                        self._vectors().remember([normalize(r.question) for r in batch if r.row in reusable])
                for record in batch:
                    self._now = record.time.timestamp() if self._log.timed and record.time else self._now
                    for mode, engine in engines.items():
                        self._ask(engine, record, self._counts[mode, self._tasks[record.row], languages[record.row]])
                    progress(1)
        return self._figures(reused_tasks={self._tasks[row] for row in reusable})

    def _ask(self, engine: Engine, record: Record, counts: Counter[str]) -> None:
        options = GivenOptions(
            self._tasks[record.row],
            record.model or "replay",
            record.prompt_version,
            self._declared_type(record),
            params={"digest": record.params_digest} if record.params_digest else None,
        )
        result = engine.begin(request := engine.request(record.question, options, record.scope), 0)
        if not isinstance(result, Result):
            counts["learning"] += result.decision.event == Event.LEARNING
            result = result.finish(record.answer())
        counts[result.source] += 1
        if result.source == "semantic" or (result.source == "exact" and (record.label or self._may_be_reused(record))):
            counts[f"{result.source}_wrong"] += not self._is_right(engine, request, result, record)

    def _is_right(self, engine: Engine, request: Request, result: Result, record: Record) -> bool:
        served = to_json(result.value)
        if record.label and served in self._labels:
            return record.label in self._labels[served]
        logged, factual = to_json(record.value), self._type_of(record) == "factual"
        if is_unanswerable(record.value) or served == logged:
            return not is_unanswerable(record.value)
        grouped = factual and request.options.rule.semantic != "off"
        if grouped and engine.lazy.similar().would_confirm(request, served, logged):
            return True
        return self._same(served, logged, factual)

    def _same_answer(self, served: str, logged: str, factual: bool) -> bool:
        return same_answer(from_json(served), from_json(logged), None, self._lexicon if factual else None)

    def _declared_type(self, record: Record) -> AnswerType | None:
        labelled = record.only_label and self._rules[self._tasks[record.row]] == TaskRule()
        return self._trial.answer_type or ("label" if labelled else None)

    def _type_of(self, record: Record) -> AnswerType:
        return self._rules[self._tasks[record.row]].type_for(self._declared_type(record), record.answer_type)

    def _may_be_reused(self, record: Record) -> bool:
        task, answer_type = self._tasks[record.row], self._type_of(record)
        return any(rule_for(task, policies[task]).reuses(answer_type) for policies in self._policies.values())

    def _vectors(self) -> Vectors:
        with embedding():
            return self._embedder.get(wait=True)

    def _languages(self) -> dict[int, str]:
        unnamed = [record for record in self.records if not record.language]
        guesses = guess_languages([record.question for record in unnamed])
        named = {record.row: normalize(record.language) for record in self.records if record.language}
        return named | {record.row: guess for record, guess in zip(unnamed, guesses, strict=True)}

    def _figures(self, reused_tasks: set[str]) -> dict[str, Any]:
        by_task: defaultdict[str, dict[str, dict[Mode, Counter[str]]]] = defaultdict(lambda: defaultdict(dict))
        verified: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for (mode, task, language), counts in self._counts.items():
            verified[task] += counts if mode == "verified" else Counter()
            by_task[task][language][mode] = counts
        tasks = {
            task: {
                "modes": self._by_mode(list(by_task[task].values())),
                "languages": {language: self._by_mode([each]) for language, each in sorted(by_task[task].items())},
                "learning": bool(verified[task]["learning"] and not verified[task]["semantic"]),
                "exact_only": task not in reused_tasks,
                "max_error": rule_for(task, self._trial.policy(task, "verified")).max_error,
            }
            for task in self._rules
        }
        return {
            "questions": len(self.records),
            "tasks": tasks,
            "total": self._by_mode([each for languages in by_task.values() for each in languages.values()]),
            "timed": self._log.timed,
            "languages_guessed": not all(record.language for record in self.records),
            "skipped": self._log.skipped.figures(),
            "notes": self._log.notes,
        }

    def _by_mode(self, parts: list[dict[Mode, Counter[str]]]) -> dict[str, dict[str, Any]]:
        return {str(mode): _outcome(sum((part[mode] for part in parts), Counter[str]())) for mode in self._policies}


def _outcome(counts: Counter[str]) -> dict[str, Any]:
    hits, served, wrong = sum(counts[tier] for tier in _TIERS), counts["semantic"], counts["semantic_wrong"]
    requests = hits + counts["model"]
    return {
        "requests": requests,
        **{tier: counts[tier] for tier in _TIERS},
        "model_calls": counts["model"],
        "saved": hits / requests,
        "reuse": served / requests,
        "wrong": wrong,
        "wrong_rate": wrong / served if served else None,
        "wrong_rate_interval": wilson_interval(wrong, served),
        "exact_differing": counts["exact_wrong"],
    }
