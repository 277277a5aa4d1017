"""Add counts up into the figures that `stats` shows."""

import itertools
import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from .._rules.events import HITS, MISSES, Event
from .._rules.policy import DAY, HOUR
from .._store import Connection, entries, routes, tallies
from .._store.upkeep import KEEP_HOURLY_STATISTICS
from .meter import Meter, seconds_in

_Z = 1.96  # for 95% intervals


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
        return next((float(f"{1000 * seconds_in(bucket):.2g}") for bucket in found), None)


class Statistics:
    def __init__(self) -> None:
        self.tasks: defaultdict[str, Tally] = defaultdict(Tally)
        self._categories: defaultdict[tuple[str, str], Tally] = defaultdict(Tally)

    def add_file(self, db: Connection, now: float, since: float = -math.inf) -> None:
        for task, category, event, n, period in tallies.counts(db, since):
            self._count(period, task, category, event, n)
        for task, hit, bucket, n in tallies.latencies(db, since):
            self.tasks[task].latencies[bucket, bool(hit)] += n
        for task, category, n in entries.live_counts(db, now):
            self.tasks[task].entries += n
            self._categories[task, category].entries += n
        for task, budget in budgets(db).items():
            if task in self.tasks:
                self.tasks[task].max_error = budget

    def add_unwritten(self, meter: Meter) -> None:
        for key, n in meter.counts.items():
            self._count(*key, n)
        for (_, task, hit, bucket), n in meter.latencies.items():
            self.tasks[task].latencies[bucket, hit] += n

    def _count(self, period: int, task: str, category: str, event: str, n: int) -> None:
        self.tasks[task].add(event, n, period)
        self._categories[task, category].add(event, n, period)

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
        return {"tasks": tasks, "total": add_up(chosen.values()).figures()}


def read_statistics(db: Connection, now: float, since: float = -math.inf) -> Statistics:
    statistics = Statistics()
    statistics.add_file(db, now, since)
    return statistics


def add_up(parts: Iterable[Tally]) -> Tally:
    total = Tally()
    for part in parts:
        for event, period in part.latest.items():
            total.add(event, part.events[event], period)
        total.latencies += part.latencies
        total.entries += part.entries
    return total


def budgets(db: Connection) -> dict[str, float | None]:
    """Return each task's `max_error` as its bot last set it, or None outside verified mode."""
    rules = {known.route.task: json.loads(known.settings)["rule"] for known in reversed(routes.known(db))}
    return {task: rule["max_error"] if rule["semantic"] == "verified" else None for task, rule in rules.items()}


def timelines(db: Connection, since: float, step: int = HOUR) -> dict[str, dict[int, Tally]]:
    """Return each task's counts for each `step` seconds, by the time at which that step starts."""
    tasks: defaultdict[str, dict[int, Tally]] = defaultdict(lambda: defaultdict(Tally))
    for period, task, event, n in tallies.timeline(db, since):
        tasks[task][period - period % step].add(event, n, period)
    return {task: dict(steps) for task, steps in sorted(tasks.items())}


def window_start(now: float, length: float | None) -> float:
    """Return the start of the period that holds the moment `length` seconds ago. None means all that is kept."""
    if length is None:
        return -math.inf
    step = DAY if length > KEEP_HOURLY_STATISTICS else HOUR
    return (now - length) // step * step


def wilson_interval(wrong: int, trials: int) -> list[float] | None:
    """Return the 95% interval of a rate. Unlike the textbook one, it is honest about 0 out of a few."""
    if not trials:
        return None
    centre, half = wrong + _Z**2 / 2, _Z * math.sqrt(wrong * (trials - wrong) / trials + _Z**2 / 4)
    return [max(0.0, (centre - half) / (trials + _Z**2)), min(1.0, (centre + half) / (trials + _Z**2))]
