"""What the semantic tier has learned: examples with their vectors, answers' records and learners."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from apsw import Connection

from .entries import Selection
from .rows import rows


class Example(NamedTuple):
    slot: int
    pool: int
    answer: int
    entry_id: str
    task: str
    model: str
    scope: str | None
    category: str | None
    created_at: float
    live_until: float
    forget_at: float
    surprise: bool
    bits: bytes
    sketch: bytes
    question: str
    value: str


class Neighbour(NamedTuple):
    slot: int
    answer: int
    entry_id: str
    live_until: float
    surprise: bool
    sketch: bytes
    question: str


_RADIUS = 400  # bits that differ, of 1,024; unrelated texts differ in about half
_COLUMNS = ", ".join(Example._fields)
_NEIGHBOUR = ", ".join(f"examples.{name}" for name in Neighbour._fields)


def nearest(
    db: Connection, task: str, pool: int, bits: bytes, k: int, now: float, *, live_only: bool
) -> list[Neighbour]:
    """Return up to `k` of the pool's examples, those whose bits differ least, in no order."""
    bindings = {"task": task, "pool": pool, "bits": bits, "k": k, "now": now, "after": now if live_only else -1.0}
    # A small pool, such as one customer's, is quicker to read whole than to find among the task's vectors.
    small = db.execute(
        "SELECT count(*) <= :k FROM (SELECT 1 FROM examples WHERE pool = :pool LIMIT :k + 1)", bindings
    ).get
    if small:
        return _neighbours(db, "SELECT slot FROM examples WHERE pool = :pool AND live_until > :after", bindings)
    search = (
        "SELECT rowid AS slot FROM vectors WHERE bits MATCH vec_bit(:bits) AND k = :k AND task = :task"
        f" AND pool = :pool {'AND live_until > :after' if live_only else ''}"
    )
    # sqlite-vec ranks the best k of every chunk. A radius spares it much of that, and seldom leaves too few.
    near = _neighbours(db, f"{search} AND distance <= {_RADIUS}", bindings)
    return near if len(near) == k else _neighbours(db, search, bindings)


def _neighbours(db: Connection, slots: str, bindings: dict[str, Any]) -> list[Neighbour]:
    found = rows(
        db,
        f"WITH near AS MATERIALIZED ({slots}) SELECT {_NEIGHBOUR} FROM near CROSS JOIN examples USING (slot)"
        " WHERE +pool = :pool AND +forget_at > :now",
        bindings,
    )
    return list(map(Neighbour._make, found))


def live_with_answer(db: Connection, pool: int, answer: int, now: float, limit: int) -> list[Neighbour]:
    found = rows(
        db,
        f"SELECT {_NEIGHBOUR} FROM examples WHERE pool = ? AND answer = ? AND live_until > ?"
        " ORDER BY live_until DESC LIMIT ?",
        (pool, answer, now, limit),
    )
    return list(map(Neighbour._make, found))


def get(db: Connection, slot: int) -> Example | None:
    found = rows(db, f"SELECT {_COLUMNS} FROM examples WHERE slot = ?", (slot,))
    return Example(*found[0]) if found else None


def values(db: Connection, slots: Iterable[int]) -> dict[int, str]:
    found = rows(
        db,
        "SELECT slot, examples.value FROM json_each(?) AS wanted CROSS JOIN examples ON slot = wanted.value",
        (json.dumps(list(slots)),),
    )
    return dict(found)


def add(db: Connection, example: Example) -> None:
    """Add an example to a free slot. Its vector follows by trigger, in the same transaction."""
    db.execute(f"INSERT INTO examples ({_COLUMNS}) VALUES ({', '.join('?' * len(example))})", example)


def remove(db: Connection, slot: int) -> None:
    db.execute("DELETE FROM examples WHERE slot = ?", (slot,))


def count_with_answer(db: Connection, pool: int, answer: int) -> int:
    return int(db.execute("SELECT count(*) FROM examples WHERE pool = ? AND answer = ?", (pool, answer)).get)


def regroup(db: Connection, pool: int, answer: int, value: str, new_answer: int) -> None:
    """Move the examples of `answer` that have one wording to another answer."""
    db.execute(
        """UPDATE examples SET answer = :new WHERE pool = :pool AND answer = :old AND value = :value;
           DELETE FROM answers WHERE id = :old
           AND NOT EXISTS (SELECT 1 FROM examples WHERE pool = :pool AND answer = :old)""",
        {"pool": pool, "old": answer, "value": value, "new": new_answer},
    )


def stop_serving(db: Connection, slot: int) -> None:
    db.execute("UPDATE examples SET live_until = 0.0 WHERE slot = ?", (slot,))


def forget_answer(db: Connection, pool: int, answer: int) -> None:
    db.execute("DELETE FROM examples WHERE pool = ? AND answer = ?", (pool, answer))


def set_deadline(db: Connection, selection: Selection, now: float, deadline: float) -> None:
    """End the selected evidence at `deadline`, whether or not its entries are still live."""
    where, bindings = selection.where("entry_id")
    bindings |= {"now": now, "deadline": deadline}
    if deadline <= now:
        db.execute(f"DELETE FROM examples WHERE {where}", bindings)
        return
    db.execute(
        "UPDATE examples SET live_until = iif(live_until > :now, :deadline, live_until),"
        f" forget_at = iif(live_until > :now, :deadline, min(forget_at, :deadline)) WHERE {where}",
        bindings,
    )


def answer_states(db: Connection, answers: Iterable[int]) -> dict[int, bytes]:
    found = rows(
        db,
        "SELECT answers.id, state FROM json_each(?) AS wanted CROSS JOIN answers ON answers.id = wanted.value",
        (json.dumps(list(answers)),),
    )
    return dict(found)


def save_answer_state(db: Connection, pool: int, answer: int, state: bytes) -> None:
    """Save an answer's record, unless its examples have gone meanwhile."""
    db.execute(
        "INSERT OR REPLACE INTO answers SELECT ?2, ?3"
        " WHERE EXISTS (SELECT 1 FROM examples WHERE pool = ?1 AND answer = ?2)",
        (pool, answer, state),
    )


def learner_state(db: Connection, learner: int) -> bytes | None:
    state: bytes | None = db.execute("SELECT state FROM learners WHERE id = ?", (learner,)).get
    return state


def save_learner_state(db: Connection, learner: int, state: bytes, now: float) -> None:
    db.execute("INSERT OR REPLACE INTO learners VALUES (?, ?, ?)", (learner, now, state))
