"""What the semantic tier has learned. In the tables, a group is called an answer."""

import json
from collections.abc import Iterable
from typing import Any

from apsw import Connection

from ..._rules.events import Event, period_of
from ..._rules.stored import Entry, Example, Learned, Lesson, Neighbour, Neighbourhood, Pool
from ..interface import LONGEST_SAMPLED, Revision
from .connections import Connections, rows
from .schema import MOVE_VECTORS, SMALL_POOL
from .tallies import add_events

_RADIUS = 400  # bits that differ, of 1,024; unrelated texts differ in about half
_COLUMNS = ", ".join(Example._fields).replace("group", "answer")
_NEIGHBOUR = ", ".join(f"examples.{name}" for name in Neighbour._fields).replace("group", "answer")
_SAVE_LEARNER = """INSERT INTO learners VALUES (?1, ?2, ?3, 1)
                   ON CONFLICT DO UPDATE SET updated_at = ?2, state = ?3, lessons = lessons + 1"""
_IN_GROUP = "FROM examples WHERE pool = ?1 AND answer = ?2"


class Examples(Connections):
    def neighbourhood(self, pool: Pool, bits: bytes, k: int, now: float, *, live: bool) -> Neighbourhood:
        bindings = {
            "task": pool.task,
            "pool": pool.id,
            "bits": bits,
            "k": k,
            "now": now,
            "after": now if live else -1.0,
        }
        with self.read() as db:
            near = _nearest(db, bindings, live=live)
            return Neighbourhood(near, _learner(db, pool), _states(db, {example.group for example in near}))

    def sample(self, pool: Pool, k: int, now: float) -> list[Neighbour]:
        slots = "SELECT slot FROM examples INDEXED BY examples_by_answer WHERE pool = ? ORDER BY slot LIMIT ?"  # hashes
        chosen = f"slot IN ({slots}) AND +forget_at > ? AND octet_length(value) <= ?"
        found = self.query(f"SELECT {_NEIGHBOUR} FROM examples WHERE {chosen}", (pool.id, k, now, LONGEST_SAMPLED))
        return list(map(Neighbour._make, found))


def _nearest(db: Connection, bindings: dict[str, Any], *, live: bool) -> list[Neighbour]:
    def among(slots: str) -> list[Neighbour]:
        joined = "FROM near CROSS JOIN examples USING (slot) WHERE +pool = :pool AND +forget_at > :now"
        found = rows(db, f"WITH near AS MATERIALIZED ({slots}) SELECT {_NEIGHBOUR} {joined}", bindings)
        return list(map(Neighbour._make, found))

    # A small pool, such as one customer's, is quicker to read whole than to find among the task's vectors.
    if not rows(db, f"SELECT 1 FROM examples WHERE pool = :pool LIMIT 1 OFFSET {SMALL_POOL}", bindings):
        closest = "ORDER BY vec_distance_hamming(vec_bit(bits), vec_bit(:bits)) LIMIT :k"
        return among(f"SELECT slot FROM examples WHERE pool = :pool AND live_until > :after {closest}")
    search = (
        "SELECT rowid AS slot FROM vectors WHERE bits MATCH vec_bit(:bits) AND k = :k AND task = :task"
        f" AND pool = :pool {'AND live_until > :after' if live else ''}"
    )
    # sqlite-vec ranks the best k of every chunk. A radius spares it much of that, and seldom leaves too few.
    near = among(f"{search} AND distance <= {_RADIUS}")
    return near if len(near) == bindings["k"] else among(search)


def get(db: Connection, slot: int) -> Example | None:
    return next(map(Example._make, rows(db, f"SELECT {_COLUMNS} FROM examples WHERE slot = ?", (slot,))), None)


def learn(db: Connection, lesson: Lesson, entry: Entry) -> None:
    pool = lesson.pool.id
    sizes = {group: db.execute(f"SELECT count(*) {_IN_GROUP}", (pool, group)).get for group in lesson.counted}
    update = lesson.apply(Learned(_learner(db, lesson.pool), _states(db, lesson.groups), sizes))
    for move in update.moves:
        db.execute("UPDATE examples SET answer = ?4 WHERE pool = ?1 AND answer = ?2 AND value = ?3", (pool, *move))
        db.execute(f"DELETE FROM answers WHERE id = ?2 AND NOT EXISTS (SELECT 1 {_IN_GROUP})", (pool, move[0]))
    if example := update.example:  # its vector follows by trigger
        example = example._replace(live_until=min(example.live_until, entry.valid_until))
        db.execute(f"INSERT INTO examples ({_COLUMNS}) VALUES ({', '.join('?' * len(example))})", example)
        first = rows(db, f"SELECT slot FROM examples WHERE pool = ? LIMIT {SMALL_POOL + 2}", (pool,))
        if len(first) == SMALL_POOL + 1:  # from now on the pool is searched
            db.execute(MOVE_VECTORS, {"slots": json.dumps([slot for (slot,) in first])})
    for group, state in update.groups.items():
        _save_state(db, pool, group, state)
    if update.changed:  # the model cannot overrule an operator's sheet
        told = f"SELECT slot, entry_id {_IN_GROUP} AND NOT imported"
        db.execute(f"UPDATE entries SET valid_until = 0 WHERE (slot, id) IN ({told})", (pool, update.outdated))
        add_events(db, {(period_of(entry.created_at), entry.task, entry.category or "", Event.ANSWER_CHANGED): 1})
    if update.outdated is not None:
        db.execute(f"DELETE {_IN_GROUP}", (pool, update.outdated))
    if update.learner:
        db.execute(_SAVE_LEARNER, (lesson.pool.learner, entry.created_at, update.learner))


def revise_group(db: Connection, pool: int, group: int, revise: Revision) -> None:
    _save_state(db, pool, group, revise(_states(db, [group]).get(group)))


def _save_state(db: Connection, pool: int, group: int, state: bytes) -> None:
    db.execute(f"REPLACE INTO answers SELECT ?2, ?3 WHERE EXISTS (SELECT 1 {_IN_GROUP})", (pool, group, state))


def _states(db: Connection, groups: Iterable[int]) -> dict[int, bytes]:
    wanted = "FROM json_each(?) AS wanted CROSS JOIN answers ON answers.id = wanted.value"
    return dict(rows(db, f"SELECT answers.id, state {wanted}", (json.dumps(list(groups)),)))


def _learner(db: Connection, pool: Pool) -> bytes | None:
    state: bytes | None = db.execute("SELECT state FROM learners WHERE id = ?", (pool.learner,)).get
    return state
