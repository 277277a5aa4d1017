"""Add counts up into the figures that `stats` shows."""

import itertools
import json
import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from .._rules.events import HITS, MISSES, Event
from .._store import Connection, entries, routes, tallies
from .meter import Meter, seconds_in

_Z = 1.96  # for 95% intervals


@dataclass
class Tally:
    """The counts of one task, or of all."""

    events: Counter[str] = field(default_factory=Counter)
    latencies: Counter[tuple[int, bool]] = field(default_factory=Counter)  # by bucket, and whether it was a hit
    entries: int = 0
    max_error: float | None = None

    def figures(self) -> dict[str, Any]:
        events = self.events
        hits, calls = sum(events[hit] for hit in HITS), sum(events[miss] for miss in MISSES)
        audits = events[Event.AUDIT_RIGHT] + events[Event.AUDIT_WRONG]
        return {
            "requests": hits + calls,
            **{hit.value: events[hit] for hit in HITS},
            "model_calls": calls,
            "saved": hits / (hits + calls) if hits + calls else 0.0,
            "tokens_saved": events[Event.TOKENS_SAVED],
            "scoped_to_user": events[Event.SCOPED_TO_USER],
            "entries": self.entries,
            "p50_ms": self._percentile(0.5),
            "p95_ms": self._percentile(0.95),
            "hit_p50_ms": self._percentile(0.5, hits_only=True),
            "hit_p95_ms": self._percentile(0.95, hits_only=True),
            "learning": bool(events[Event.LEARNING] and not events[Event.SEMANTIC]),
            "audits": audits,
            "audits_wrong": events[Event.AUDIT_WRONG],
            "wrong_rate": events[Event.AUDIT_WRONG] / audits if audits else None,
            "wrong_rate_interval": wilson_interval(events[Event.AUDIT_WRONG], audits),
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
        self._tasks: defaultdict[str, Tally] = defaultdict(Tally)

    def add_file(self, db: Connection, now: float, since: float = -math.inf) -> None:
        for task, _, event, n in tallies.counts(db, since):
            self._tasks[task].events[event] += n
        for task, hit, bucket, n in tallies.latencies(db, since):
            self._tasks[task].latencies[bucket, bool(hit)] += n
        for task, _, n in entries.live_counts(db, now):
            self._tasks[task].entries += n
        for known in reversed(routes.known(db)):
            rule = json.loads(known.settings)["rule"]
            if tally := self._tasks.get(known.route.task):
                tally.max_error = rule["max_error"] if rule["semantic"] == "verified" else None

    def add_unwritten(self, meter: Meter) -> None:
        for (_, task, _, event), n in meter.counts.items():
            self._tasks[task].events[event] += n
        for (_, task, hit, bucket), n in meter.latencies.items():
            self._tasks[task].latencies[bucket, hit] += n

    def figures(self) -> dict[str, Any]:
        total = Tally()
        for tally in self._tasks.values():
            total.events += tally.events
            total.latencies += tally.latencies
            total.entries += tally.entries
        return {
            "tasks": {task: tally.figures() for task, tally in sorted(self._tasks.items())},
            "total": total.figures(),
        }


def wilson_interval(wrong: int, trials: int) -> list[float] | None:
    """Return the 95% interval of a rate. Unlike the textbook one, it is honest about 0 out of a few."""
    if not trials:
        return None
    centre, half = wrong + _Z**2 / 2, _Z * math.sqrt(wrong * (trials - wrong) / trials + _Z**2 / 4)
    return [max(0.0, (centre - half) / (trials + _Z**2)), min(1.0, (centre + half) / (trials + _Z**2))]
