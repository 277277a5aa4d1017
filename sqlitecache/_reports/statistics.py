"""Add counts up into the figures that `stats` shows."""

import itertools
import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

from .._rules.events import BUCKETS_PER_DOUBLING, HITS, LOOKS, MISSES, Event, wilson_interval
from .._rules.policy import DAY, HOUR
from .._rules.stored import Counts, Selection
from .._stores.interface import KEEP_HOURLY_STATISTICS, Store


@dataclass
class Tally:
    """The counts of one task, or of all."""

    events: Counter[str] = field(default_factory=Counter)
    latencies: Counter[tuple[int, bool]] = field(default_factory=Counter)  # by bucket, and whether it was a hit
    entries: int = 0
    max_error: float | None = None
    latest: dict[str, int] = field(default_factory=dict)  # the period in which each event last happened

    def add(self, event: str, n: int, period: int) -> None:
        self.events[event] += n
        self.latest[event] = max(period, self.latest.get(event, period))

    @property
    def hits(self) -> int:
        return sum(self.events[hit] for hit in HITS)

    @property
    def requests(self) -> int:
        return self.hits + sum(self.events[miss] for miss in MISSES)

    @property
    def wrong(self) -> int:
        return self.events[Event.AUDIT_WRONG] + self.events[Event.REVIEW_WRONG]

    @property
    def checks(self) -> int:
        """Audits and reviews. Both are random samples of semantic hits, which complaints are not."""
        return self.wrong + self.events[Event.AUDIT_RIGHT] + self.events[Event.REVIEW_RIGHT]

    @property
    def learning(self) -> bool:
        """Whether requests are turned away for want of evidence, with no semantic hit in that hour or the last."""
        return self.latest.get(Event.LEARNING, -math.inf) > self.latest.get(Event.SEMANTIC, -math.inf) + HOUR

    def figures(self) -> dict[str, Any]:
        events, hits, requests = self.events, self.hits, self.requests
        return {
            "requests": requests,
            **{hit.value: events[hit] for hit in HITS},
            "model_calls": requests - hits,
            "saved": hits / requests if requests else 0.0,
            "tokens_saved": events[Event.TOKENS_SAVED],
            "scoped_to_user": events[Event.SCOPED_TO_USER],
            **{look.value: events[look] for look in LOOKS},
            "entries": self.entries,
            "p50_ms": self._percentile(0.5),
            "p95_ms": self._percentile(0.95),
            "hit_p50_ms": self._percentile(0.5, hits_only=True),
            "hit_p95_ms": self._percentile(0.95, hits_only=True),
            "learning": self.learning,
            "audits": events[Event.AUDIT_RIGHT] + events[Event.AUDIT_WRONG],
            "audits_wrong": events[Event.AUDIT_WRONG],
            "reviews": events[Event.REVIEW_RIGHT] + events[Event.REVIEW_WRONG],
            "reviews_wrong": events[Event.REVIEW_WRONG],
            "wrong_rate": self.wrong / self.checks if self.checks else None,
            "wrong_rate_interval": wilson_interval(self.wrong, self.checks),
            "max_error": self.max_error,
            "answers_changed": events[Event.ANSWER_CHANGED],
            "complaints": events[Event.COMPLAINT],
            "misses": {miss.value: events[miss] for miss in MISSES},
            "model_errors": events[Event.MODEL_ERROR],
            "file_faults": events[Event.FILE_FAULT],
            "semantic_faults": events[Event.SEMANTIC_FAULT],
        }

    def _percentile(self, share: float, *, hits_only: bool = False) -> float | None:
        buckets = sorted((bucket, n) for (bucket, hit), n in self.latencies.items() if hit or not hits_only)
        totals = list(itertools.accumulate(n for _, n in buckets))
        found = (bucket for (bucket, _), total in zip(buckets, totals, strict=True) if total >= share * totals[-1])
        return next((float(f"{1000 * 2 ** ((bucket + 0.5) / BUCKETS_PER_DOUBLING):.2g}") for bucket in found), None)


class Statistics:
    def __init__(self, unwritten: Counts | None = None) -> None:
        self.tasks: defaultdict[str, Tally] = defaultdict(Tally)
        self._categories: defaultdict[tuple[str, str], Tally] = defaultdict(Tally)
        self._no_search: str | None = None
        self._add(unwritten or Counts({}, {}))

    def with_store(self, store: Store, now: float, since: float = -math.inf) -> Self:
        self._add(store.counts(since))
        self._no_search = store.no_search
        for (task, category), n in store.live_counts(Selection(), now).items():
            self.tasks[task].entries += n
            self._categories[task, category].entries += n
        for task, budget in budgets(store).items():
            if task in self.tasks:
                self.tasks[task].max_error = budget
        return self

    def _add(self, counts: Counts) -> None:
        for (period, task, category, event), n in counts.events.items():
            self.tasks[task].add(event, n, period)
            self._categories[task, category].add(event, n, period)
        for (_, task, hit, bucket), n in counts.latencies.items():
            self.tasks[task].latencies[bucket, bool(hit)] += n

    def figures(self, *, task: str | None = None, by_category: bool = False) -> dict[str, Any]:
        """Return the figures of one task or of all. Latency is not kept by category."""
        chosen = {name: tally for name, tally in sorted(self.tasks.items()) if task in (None, name)}
        tasks = {name: tally.figures() for name, tally in chosen.items()}
        if by_category:
            for name, figures in tasks.items():
                figures["categories"] = {
                    category: tally.figures() | {"max_error": figures["max_error"]}
                    for (owner, category), tally in sorted(self._categories.items())
                    if owner == name
                }
        why = {"no_search": self._no_search} if self._no_search else {}
        return {"tasks": tasks, "total": add_up(chosen.values()).figures(), **why}


def add_up(parts: Iterable[Tally]) -> Tally:
    total = Tally()
    for part in parts:
        for event, period in part.latest.items():
            total.add(event, part.events[event], period)
        total.latencies += part.latencies
        total.entries += part.entries
    return total


def budgets(store: Store) -> dict[str, float | None]:
    """Return each task's `max_error` as its bot last set it, or None outside verified mode."""
    rules = {known.route.task: json.loads(known.settings)["rule"] for known in reversed(store.routes())}
    return {task: rule["max_error"] if rule["semantic"] == "verified" else None for task, rule in rules.items()}


def timelines(store: Store, since: float, step: int = HOUR) -> dict[str, dict[int, Tally]]:
    """Return each task's counts for each `step` seconds, by the time at which that step starts."""
    tasks: defaultdict[str, dict[int, Tally]] = defaultdict(lambda: defaultdict(Tally))
    for period, task, event, n in store.timeline(since):
        tasks[task][period - period % step].add(event, n, period)
    return {task: dict(steps) for task, steps in sorted(tasks.items())}


def window_start(now: float, length: float | None) -> float:
    """Return the start of the period that holds the moment `length` seconds ago. None means all that is kept."""
    if length is None:
        return -math.inf
    step = DAY if length > KEEP_HOURLY_STATISTICS else HOUR
    return (now - length) // step * step
