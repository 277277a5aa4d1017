"""What an operator does to a file. The library and the command line share these."""

import itertools
from typing import NamedTuple

from .._rules.events import Event
from .._rules.keys import ResultId
from .._rules.policy import Duration, check_name, seconds
from .._rules.values import storable
from .._store import Store, entries, evidence, tallies, upkeep
from .._store.entries import Entry, Selection
from .meter import period_of

DEFAULT_MAX_SIZE = 1_000_000_000


class Complaint(NamedTuple):
    new: bool  # False when the same one had been made before
    source: Entry | None  # the entry that the answer came from, if the file still has it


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
    with store.write() as db:
        evidence.set_deadline(db, selection, now, deadline)
        return entries.set_deadline(db, selection, now, deadline)


def report_wrong(store: Store, result: ResultId, now: float) -> Complaint:
    from .._semantic.lessons import note_verdict  # brings in NumPy, which the other operations never need

    with store.write() as db:
        source = entries.get(db, result.source)
        source = source if source and source.id == result.entry_id else None
        if not entries.add_complaint(db, result, now):
            return Complaint(False, source)
        note_verdict(db, result, wrong=True)
        tallies.set_verdict(db, str(result), "wrong")
        if about := source or tallies.served(db, str(result)):
            tallies.add_counts(db, {(period_of(now), about.task, about.category or "", Event.COMPLAINT): 1})
    return Complaint(True, source)


def prune(store: Store, now: float, max_size: int) -> None:
    """Do all the upkeep that is due, and give the free space back to the file system."""
    for _ in itertools.chain(upkeep.sweep(store, now, max_size), upkeep.tidy(store, now)):
        pass
    with store.maintain() as db:
        upkeep.compact(db)
