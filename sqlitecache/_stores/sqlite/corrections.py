"""Expiring, judging and erasing. In the tables, an expiry is called an order and a sample is served."""

import json
import time
from collections.abc import Callable

from apsw import Connection

from ..._rules.events import Event, period_of
from ..._rules.keys import ResultId
from ..._rules.stored import TIMELY, Covers, Entry, Erased, Example, Sample, Selection, Trace, Words
from ..common import SIBLINGS, covers_category, covers_sample
from ..interface import KEEP_COMPLAINTS, Revision, StoreError
from . import entries, examples, tallies, upkeep
from .connections import Connections, rows

SCRUB_PATIENCE = 30.0  # seconds
_RETRY_SECONDS = 0.05
_SLOTS_PER_TRANSACTION = 500
_WORDS = "scope, asker, category, question"
_ANSWERS = {"entries": "value, envelope", "examples": "value"}
_LISTED = "(SELECT value FROM json_each(?))"
_MAY_BE_PROLONGED = f"(NOT negative AND answer_type != 'personal' AND NOT cautions & {TIMELY})"
_NOTE_EXPIRY = """INSERT INTO orders (at, deadline, category, task, model, scope, slot)
                  VALUES (:now, :deadline, :category, :task, :model, :scope, :slot)"""
# It replaces an earlier one, unless that has taken effect and this one has not.
_END_CATEGORY = """
DELETE FROM ended_categories
WHERE (category, task, model) IS (:category, :task, :model) AND (:deadline <= :now OR deadline > :now);
INSERT INTO ended_categories VALUES (:category, (SELECT max(seq) FROM orders), :now, :deadline, :task, :model)"""
_SAMPLES = f"SELECT {', '.join(Sample._fields)} FROM served"


class Corrections(Connections):
    def expire(self, selection: Selection, now: float, deadline: float) -> int:
        (chosen, bindings), (evidence, more) = entries.where(selection), entries.where(selection, "entry_id")
        bindings |= more | selection._asdict() | {"now": now, "deadline": deadline}
        bindings |= {"id": selection.id and selection.id.entry_id, "slot": selection.id and selection.id.origin}
        with self.write_durably() as db:
            moved = f"+valid_until > :now AND (valid_until >= :deadline OR {_MAY_BE_PROLONGED}) AND {chosen}"
            db.execute(f"UPDATE entries SET valid_until = :deadline WHERE {moved}", bindings)
            touched = db.changes()
            if deadline <= now:  # those that only look expired, to a clock that is ahead, must not come back with it
                db.execute(f"UPDATE entries SET valid_until = 0 WHERE +valid_until > 0 AND {chosen}", bindings)
                db.execute(f"DELETE FROM examples WHERE {evidence}", bindings)
            else:
                db.execute(
                    "UPDATE examples SET live_until = iif(live_until > :now, :deadline, live_until),"
                    f" forget_at = iif(live_until > :now, :deadline, min(forget_at, :deadline)) WHERE {evidence}",
                    bindings,
                )
            db.execute(_NOTE_EXPIRY, bindings)
            if selection.category and not (selection.id or selection.scope):
                db.execute(_END_CATEGORY, bindings)
        return touched

    def judge(self, result: ResultId, event: Event, now: float, revise: Revision) -> bool:
        wrong = event != Event.REVIEW_RIGHT
        with self.write_durably() as db:
            origin, sample = _origin(db, result), _sample(db, result)
            if event != Event.COMPLAINT and (not sample or sample.verdict):
                return False  # erased or judged while the reviewer was reading
            if wrong and not _add_complaint(db, result, now) and event == Event.COMPLAINT:
                return False
            if about := origin or sample:
                tallies.add_events(db, {(period_of(now), about.task, about.category or "", event): 1})
            db.execute("UPDATE served SET verdict = ? WHERE id = ?", ("wrong" if wrong else "right", str(result)))
            if (example := examples.get(db, result.origin)) and example.entry_id == result.entry_id:
                examples.revise_group(db, example.pool, example.group, revise)
                if wrong:  # a wrong match leaves the example true to its own question; a wrong answer does not
                    ending = "UPDATE examples SET live_until = 0.0" if result.is_semantic else "DELETE FROM examples"
                    db.execute(f"{ending} WHERE slot = ?", (example.slot,))
        return True

    def withdraw(self, result: ResultId) -> bool:
        with self.write_durably() as db:
            db.execute("DELETE FROM complaints WHERE slot = ? AND tag = ?", (result.asked, result.tag))
            if withdrawn := bool(db.changes()):
                db.execute(
                    """UPDATE entries SET complaints = max(complaints - 1, 0) WHERE slot = ? AND id = ?;
                       UPDATE served SET verdict = NULL WHERE id = ?""",
                    (result.origin, result.entry_id, str(result)),
                )
        return withdrawn

    def trace(self, result: ResultId) -> Trace:
        with self.read() as db:
            entry, pattern = entries.get(db, result.origin), f"{result.entry_id}-*"
            siblings = rows(db, f"{_SAMPLES} WHERE id GLOB ? ORDER BY at DESC LIMIT {SIBLINGS}", (pattern,))
            successor = entry if entry and entry.id != result.entry_id else None
            return Trace(_origin(db, result), successor, _sample(db, result), list(map(Sample._make, siblings)))

    def unreviewed(self, task: str | None, since: float) -> list[str]:
        chosen = "verdict IS NULL AND at >= ?2 AND (?1 IS NULL OR task = ?1)"
        return [id for (id,) in self.query(f"SELECT id FROM served WHERE {chosen} ORDER BY random()", (task, since))]

    def erase(self, covers: Covers, revise: Revision, now: float, *, dry_run: bool) -> Erased:
        if not dry_run:
            # First, so that no request from before can add a row behind the scan. It names nobody, unlike older ones.
            with self.write() as db:
                db.execute("DELETE FROM orders; INSERT INTO orders (at, deadline) VALUES (?, 0)", (now,))
        with self.read() as db:
            slots, samples = _covered(db, covers)
            counted = (f"SELECT count(*) FROM {table} WHERE slot IN {_LISTED}" for table in _ANSWERS)
            erased = Erased(*(db.execute(sql, (json.dumps(slots),)).get for sql in counted), samples=len(samples))  # type: ignore[misc]
        if not dry_run:
            for start in range(0, len(slots), _SLOTS_PER_TRANSACTION):
                with self.write() as db:
                    _delete(db, slots[start : start + _SLOTS_PER_TRANSACTION], revise)
            with self.write() as db:
                db.execute(f"DELETE FROM served WHERE id IN {_LISTED}", (json.dumps(samples),))
                if callable(covers):
                    _erase_categories(db, covers)
            self._scrub()  # even if nothing matched: expired rows, or an interrupted erasure, may have left bytes
        return erased

    def forget(self) -> None:
        with self.write() as db:
            db.execute("DELETE FROM learners; DELETE FROM details")

    def _scrub(self) -> None:
        """Rewrite the file and empty its log: a page split leaves copies of rows that `secure_delete` never sees."""
        with self.maintain() as db:
            upkeep.compact(db)
        give_up_at = time.monotonic() + SCRUB_PATIENCE
        while True:
            with self.maintain() as db:
                ((busy, *_),) = rows(db, "PRAGMA main.wal_checkpoint(TRUNCATE)")
            if not busy:
                return
            if time.monotonic() >= give_up_at:
                raise StoreError(
                    f"{self.path}: the rows are deleted, but another program is still reading the old pages,"
                    " so their bytes remain: erase again once it has finished"
                )
            time.sleep(_RETRY_SECONDS)  # a bot's own checkpoint makes this one fail at once, without waiting


def _origin(db: Connection, result: ResultId) -> Entry | Example | None:
    if (entry := entries.get(db, result.origin)) and entry.id == result.entry_id:
        return entry
    example = examples.get(db, result.origin)
    return example if example and example.entry_id == result.entry_id else None


def _sample(db: Connection, result: ResultId) -> Sample | None:
    return next(map(Sample._make, rows(db, f"{_SAMPLES} WHERE id = ?", (str(result),))), None)


def _add_complaint(db: Connection, result: ResultId, now: float) -> bool:
    """Stop an answer for the question that got it. Return False if that had been done already."""
    again = f"ON CONFLICT DO UPDATE SET at = ?3 WHERE at <= ?3 - {KEEP_COMPLAINTS}"
    db.execute(f"INSERT INTO complaints VALUES (?1, ?2, ?3) {again}", (result.asked, result.tag, now))
    if not db.changes():
        return False
    own_entry = result._replace(origin=result.asked)
    for change, entry in (("complaints = complaints + 1", result), ("valid_until = 0", own_entry)):
        db.execute(f"UPDATE entries SET {change} WHERE slot = ? AND id = ?", (entry.origin, entry.entry_id))
    return True


def _covered(db: Connection, covers: Covers) -> tuple[list[int], list[str]]:
    """Return the slots and the samples' ids. It streams, since the file may be larger than memory."""
    if callable(covers):
        tables = (db.execute(f"SELECT slot, {_WORDS}, {answer} FROM {table}") for table, answer in _ANSWERS.items())
        slots = {slot for table in tables for slot, *words in table if covers(Words(*words))}
    else:
        slots = set(covers)
    samples = [
        id
        for id, *words in rows(db, f"SELECT id, {_WORDS} FROM served")
        if covers_sample(covers, slots, id, Words(*words))
    ]
    return sorted(slots), samples


def _erase_categories(db: Connection, covers: Callable[[Words], bool]) -> None:
    """Their counts stay, under no category."""
    for (name,) in rows(db, "SELECT category FROM counts UNION SELECT category FROM ended_categories"):
        if covers_category(covers, name):
            db.execute(
                """INSERT INTO counts SELECT period, task, '', event, n FROM counts WHERE category = :name
                   ON CONFLICT DO UPDATE SET n = n + excluded.n;
                   DELETE FROM counts WHERE category = :name; DELETE FROM ended_categories WHERE category = :name""",
                {"name": name},
            )


def _delete(db: Connection, slots: list[int], revise: Revision) -> None:
    listed = (json.dumps(slots),)
    groups = rows(db, f"SELECT DISTINCT pool, answer FROM examples WHERE slot IN {_LISTED}", listed)
    for table in (*_ANSWERS, "details"):
        db.execute(f"DELETE FROM {table} WHERE slot IN {_LISTED}", listed)
    for pool, group in groups:
        examples.revise_group(db, pool, group, revise)
