"""What an operator does to a file. The library and the command line share these."""

import itertools
from typing import NamedTuple

from .._rules.events import Event
from .._rules.keys import ResultId
from .._rules.policy import Duration, check_name, seconds
from .._rules.values import storable
from .._store import Connection, Store, entries, evidence, tallies, upkeep
from .._store.entries import Entry, Selection
from .._store.evidence import Example
from .meter import period_of

DEFAULT_MAX_SIZE = 1_000_000_000

Source = Entry | Example


class Complaint(NamedTuple):
    new: bool  # False when the same one had been made before
    source: Source | None  # where the answer came from, if the file still knows


def select(
    *,
    category: str | None = None,
    task: str | None = None,
    model: str | None = None,
    scope: str | None = None,
    id: str | None = None,
) -> Selection:
    names = {"category": category, "task": task, "model": model, "scope": scope}
    for option, name in names.items():
        check_name(option, name)
    stored = {option: name and storable(name) for option, name in names.items()}
    return Selection(**stored, id=None if id is None else ResultId.parse(id))


def expire(store: Store, selection: Selection, after: Duration, now: float) -> int:
    """End the selected entries `after` from now, and return how many were live."""
    delay = seconds("after", after)
    if selection == Selection():
        raise ValueError("say what to expire: a category, a task, a model or an id")
    deadline = now + delay if delay else 0.0  # 0 holds for a process whose clock is behind
    with store.write_durably() as db:
        evidence.set_deadline(db, selection, now, deadline)
        return entries.set_deadline(db, selection, now, deadline)


def source_of(db: Connection, result: ResultId) -> Source | None:
    """Return the entry that an answer came from or, once that has gone, the example that outlives it."""
    entry = entries.get(db, result.source)
    if entry and entry.id == result.entry_id:
        return entry
    example = evidence.get(db, result.source)
    return example if example and example.entry_id == result.entry_id else None


def report_wrong(store: Store, result: ResultId, now: float) -> Complaint:
    with store.write_durably() as db:
        source = source_of(db, result)
        new = entries.add_complaint(db, result, now)
        if new:
            _note_verdict(db, result, Event.COMPLAINT, now)
    return Complaint(new, source)


def review(store: Store, result: ResultId, now: float, *, wrong: bool) -> None:
    """Record a verdict on a semantic hit that was picked at random. Unlike a complaint, it counts in the wrong rate."""
    with store.write_durably() as db:
        hit = tallies.served(db, str(result))
        if not hit or hit.verdict:
            return  # erased or judged while the reviewer was reading
        if wrong:
            entries.add_complaint(db, result, now)
        _note_verdict(db, result, Event.REVIEW_WRONG if wrong else Event.REVIEW_RIGHT, now)


def _note_verdict(db: Connection, result: ResultId, event: Event, now: float) -> None:
    from .._semantic.lessons import note_verdict  # brings in NumPy, which the other operations never need

    wrong = event != Event.REVIEW_RIGHT
    if about := source_of(db, result) or tallies.served(db, str(result)):
        tallies.add_counts(db, {(period_of(now), about.task, about.category or "", event): 1})
    note_verdict(db, result, wrong=wrong)
    tallies.set_verdict(db, str(result), "wrong" if wrong else "right")


def prune(store: Store, now: float, max_size: int) -> None:
    """Do all the upkeep that is due, and give the free space back to the file system."""
    for _ in itertools.chain(upkeep.sweep(store, now, max_size), upkeep.tidy(store, now)):
        pass
    with store.maintain() as db:
        upkeep.compact(db)
