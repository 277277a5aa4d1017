"""Statistics, and the rows of the report. A count's field is its key, as JSON."""

import heapq
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from ..._rules.stored import Counts, Entry, Highlights, Sample
from ..common import KEEP_SERVED
from . import layout
from .layout import COUNTS, LATENCIES, SAMPLES, TOTALS, dump, entry_key
from .listing import Walks
from .server import batches
from .transaction import Transaction


class Tallies(Walks):
    def record(
        self, counts: Counts, hits: Mapping[int, int], samples: Sequence[tuple[Sample, int]], now: float
    ) -> None:
        for batch in batches(samples):
            self.change(partial(_add_samples, batch))
        for used in batches(hits.items()):
            self.run([("add_hits", entry_key(slot), n, float(now)) for slot, n in used])
        self.change(partial(_add_counts, counts))  # last, since after a fault all of it is sent again

    def counts(self, since: float) -> Counts:
        return Counts(self._sums(COUNTS, since), self._sums(LATENCIES, since))

    def timeline(self, since: float) -> list[tuple[int, str, str, int]]:
        sums = Counter[tuple[int, str, str]]()
        for period, task, _, event, n in self._rows(COUNTS):
            if period >= since:
                sums[period, task, event] += n
        return [(*key, n) for key, n in sorted(sums.items())]

    def totals(self) -> list[tuple[str, str, int]]:
        return self._rows(TOTALS)

    def highlights(self, since: float, now: float, soon: float, limit: int) -> Highlights:
        groups = {example.slot: example.group for example in self.walk_examples()}
        popular: list[Entry] = []
        misses: dict[int, list[tuple[float, int, int, bool]]] = {}  # by group: when, slot, calls, negative
        expiring: dict[tuple[str, str | None], dict[str, Any]] = {}
        for keys in self.keys("entry"):
            for *fields, calls in self.run([("HMGET", key, *layout.ENTRY_FIELDS) for key in keys]):
                if not fields[0]:
                    continue
                entry = self.load_entry(*fields)
                if now < entry.valid_until <= soon and not entry.negative:
                    _add_expiring(expiring, entry)
                if _is_public(entry) and entry.hits and not entry.negative and entry.used_at >= since:
                    popular.append(entry)
                if _is_public(entry) and entry.created_at >= since:
                    wording = entry.created_at, entry.slot, int(calls), entry.negative
                    misses.setdefault(groups.get(entry.slot) or entry.slot, []).append(wording)
            popular = heapq.nlargest(limit, popular, key=lambda entry: entry.hits)
        return Highlights(
            [{name: getattr(entry, name) for name in ("task", "question", "value", "hits")} for entry in popular],
            self._costliest(list(misses.values()), limit),
            heapq.nlargest(limit, expiring.values(), key=lambda row: (row["hits"], row["entries"])),
        )

    def _costliest(self, groups: list[list[tuple[float, int, int, bool]]], limit: int) -> list[dict[str, object]]:
        totals = [(sum(calls for _, _, calls, _ in group), len(group), max(group)) for group in groups]
        worth_showing = [(calls, n, slot) for calls, n, (_, slot, _, negative) in totals if calls > 1 or negative]
        return [
            {"task": entry.task, "question": entry.question, "negative": entry.negative, "calls": calls, "wordings": n}
            for calls, n, slot in heapq.nlargest(limit, worth_showing)
            if (entry := self.entry(slot)) and _is_public(entry)
        ]

    def _rows(self, key: str) -> list[Any]:
        return sorted((*layout.load(field.encode()), int(n)) for field, n in self.fields(key).items())

    def _sums(self, key: str, since: float) -> dict[Any, int]:
        sums, latest = Counter[Any](), {}
        for period, *kind, n in self._rows(key):
            if period >= since:
                sums[*kind] += n
                latest[*kind] = period
        return {(latest[kind], *kind): n for kind, n in sums.items()}


def add_events(transaction: Transaction, events: Mapping[tuple[int, str, str, str], int]) -> None:
    for (period, task, category, event), n in events.items():
        transaction.do("HINCRBY", COUNTS, dump((period, task, category, event)), n)
        transaction.do("HINCRBY", TOTALS, dump((task, event)), n)


def save_sample(transaction: Transaction, sample: Sample) -> None:
    transaction.set(SAMPLES, sample.id, dump(list(sample)))


def _add_counts(counts: Counts, transaction: Transaction) -> None:
    add_events(transaction, counts.events)
    for key, n in counts.latencies.items():
        transaction.do("HINCRBY", LATENCIES, dump(key), n)


def _add_samples(samples: Sequence[tuple[Sample, int]], transaction: Transaction) -> None:
    transaction.fetch([(layout.CONTROL, "erased"), *((SAMPLES, sample.id) for sample, _ in samples)])
    for sample, last_expiry in samples:
        if last_expiry >= transaction.number("erased"):
            earlier = transaction.get(SAMPLES, sample.id)
            save_sample(transaction, layout.load_sample(earlier)._replace(at=sample.at) if earlier else sample)
    transaction.do("PEXPIRE", SAMPLES, layout.milliseconds(KEEP_SERVED))


def _is_public(entry: Entry) -> bool:
    return entry.answer_type != "personal" and entry.scope is None


def _add_expiring(rows: dict[tuple[str, str | None], dict[str, Any]], entry: Entry) -> None:
    blank = {
        "task": entry.task,
        "category": entry.category,
        "entries": 0,
        "hits": 0,
        "first_deadline": entry.valid_until,
    }
    row = rows.setdefault((entry.task, entry.category), blank)
    row["entries"] += 1
    row["hits"] += entry.hits
    row["first_deadline"] = min(row["first_deadline"], entry.valid_until)
