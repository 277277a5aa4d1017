"""Entries: storing, finding and ending the answers that can be served."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from apsw import Connection

from .._rules.keys import ResultId, answer_tag
from .connections import Store
from .rows import rows

# An entry from further in the future than this was stored before the clock was set back.
_CLOCK_SLACK = 300
_LIVE = f"valid_until > ?1 AND created_at < ?1 + {_CLOCK_SLACK}"
_FIND = f"SELECT id, value, negative, category, tokens, envelope FROM entries WHERE {_LIVE} AND slot = ?2 AND key = ?3"

Found = tuple[str, str, int, str | None, int, str | None]
"""What it takes to serve an entry: id, value, negative, category, tokens, envelope."""


class Entry(NamedTuple):
    slot: int
    key: bytes
    id: str
    task: str
    model: str
    prompt_version: str
    params: str
    scope: str | None
    category: str | None
    answer_type: str
    negative: bool
    created_at: float
    valid_until: float
    tokens: int
    hits: int
    used_at: float
    complaints: int
    value: str
    question: str
    envelope: str | None

    @property
    def found(self) -> Found:
        return self.id, self.value, self.negative, self.category, self.tokens, self.envelope


class Selection(NamedTuple):
    """Entries picked by an operator. A field left as None matches anything."""

    category: str | None = None
    task: str | None = None
    model: str | None = None
    scope: str | None = None
    id: ResultId | None = None

    def where(self, id_column: str = "id") -> tuple[str, dict[str, Any]]:
        bindings: dict[str, Any] = {name: value for name, value in self._asdict().items() if value is not None}
        if self.id:
            del bindings["id"]
            bindings |= {"slot": self.id.source, id_column: self.id.entry_id}
        return " AND ".join(f"{column} = :{column}" for column in bindings) or "true", bindings


_COLUMNS = ", ".join(Entry._fields)
# A popular question stays popular when its answer is renewed.
_RENEWED = ", ".join(f"{name} = excluded.{name}" for name in Entry._fields if name not in ("slot", "hits"))
_VALUES = ", ".join("?" * len(Entry._fields))
_PUT = f"INSERT INTO entries ({_COLUMNS}) VALUES ({_VALUES}) ON CONFLICT DO UPDATE SET calls = calls + 1, {_RENEWED}"


def peek(store: Store, now: float, slot: int, key: bytes) -> Found | None:
    """Return the live entry, if the file can say at once that it has one, undamaged."""
    found = store.peek(_FIND, (now, slot, key))
    return found[0] if found and is_intact(found[0][0], found[0][1]) else None


def find(db: Connection, now: float, slot: int, key: bytes) -> list[Found]:
    """Return the live entry in a list, unless its answer has been damaged."""
    return [found for found in rows(db, _FIND, (now, slot, key)) if is_intact(found[0], found[1])]


def is_intact(entry_id: object, value: object) -> bool:
    """SQLite keeps no checksums, but an id ends in one of its answer."""
    return isinstance(entry_id, str) and isinstance(value, str) and entry_id.endswith(answer_tag(value))


def get(db: Connection, slot: int) -> Entry | None:
    """Return the entry in a slot, live or not."""
    found = rows(db, f"SELECT {_COLUMNS} FROM entries WHERE slot = ?", (slot,))
    return Entry(*found[0]) if found else None


def get_live(db: Connection, now: float, slot: int, entry_id: str) -> Entry | None:
    found = rows(db, f"SELECT {_COLUMNS} FROM entries WHERE {_LIVE} AND slot = ?2 AND id = ?3", (now, slot, entry_id))
    return next((entry for entry in map(Entry._make, found) if is_intact(entry.id, entry.value)), None)


def ordered_deadline(db: Connection, entry: Entry, since_order: int) -> float | None:
    """Return the deadline that a complaint, or an order newer than `since_order`, puts on an entry."""
    deadline: float | None = db.execute(
        """SELECT min(deadline) FROM (
               SELECT deadline FROM orders WHERE seq > ?1
               AND (category IS NULL OR category = ?2) AND (task IS NULL OR task = ?3)
               AND (model IS NULL OR model = ?4) AND (scope IS NULL OR scope = ?5) AND (slot IS NULL OR slot = ?6)
               UNION ALL SELECT 0.0 FROM complaints WHERE slot = ?6 AND tag = substr(?7, 17))""",
        (since_order, entry.category, entry.task, entry.model, entry.scope, entry.slot, entry.id),
    ).get
    return deadline


def put(db: Connection, entry: Entry) -> None:
    db.execute(_PUT, entry)


def note_hits(db: Connection, hits: Iterable[tuple[int, int]], now: float) -> None:
    """Record (slot, number of hits) pairs, so that eviction keeps what is used."""
    db.executemany("UPDATE entries SET hits = hits + ?2, used_at = ?3 WHERE slot = ?1", [(*hit, now) for hit in hits])


def count(db: Connection, selection: Selection, now: float) -> int:
    where, bindings = selection.where()
    return int(
        db.execute(f"SELECT count(*) FROM entries WHERE +valid_until > :now AND {where}", bindings | {"now": now}).get
    )


def newest(db: Connection, selection: Selection, live_at: float | None, limit: int) -> list[Entry]:
    where, bindings = selection.where()
    found = rows(
        db,
        f"SELECT {_COLUMNS} FROM entries WHERE (:now IS NULL OR valid_until > :now) AND {where}"
        " ORDER BY created_at DESC LIMIT :limit",
        bindings | {"now": live_at, "limit": limit},
    )
    return [Entry(*row) for row in found]


def live_counts(db: Connection, now: float) -> list[tuple[str, str, int]]:
    """Return (task, category or "", live entries)."""
    return rows(
        db, "SELECT task, coalesce(category, ''), count(*) FROM entries WHERE valid_until > ? GROUP BY 1, 2", (now,)
    )


def names(db: Connection, field: str) -> list[str]:
    """Return the categories, tasks or models that entries and examples have."""
    found = rows(db, f"SELECT {field} FROM entries UNION SELECT {field} FROM examples")
    return [name for (name,) in found if name is not None]


def set_deadline(db: Connection, selection: Selection, now: float, deadline: float) -> int:
    """Move the deadline of the live entries selected, and of those that calls under way will store."""
    where, bindings = selection.where()
    db.execute(
        f"UPDATE entries SET valid_until = :deadline WHERE +valid_until > :now AND {where}",
        bindings | {"now": now, "deadline": deadline},
    )
    touched = db.changes()
    if deadline <= now:  # those that only look expired, to a clock that is ahead, must not come back with it
        db.execute(f"UPDATE entries SET valid_until = 0 WHERE +valid_until > 0 AND {where}", bindings)
    place_order(db, selection, now, deadline)
    return touched


def place_order(db: Connection, selection: Selection, now: float, deadline: float) -> None:
    slot = selection.id.source if selection.id else None
    db.execute(
        "INSERT INTO orders (at, deadline, category, task, model, scope, slot) VALUES (?, ?, ?, ?, ?, ?, ?)",
        (now, deadline, selection.category, selection.task, selection.model, selection.scope, slot),
    )


def add_complaint(db: Connection, result: ResultId, now: float) -> bool:
    """Stop an answer for the question that got it. Return False if that had been done already."""
    db.execute("INSERT OR IGNORE INTO complaints VALUES (?, ?, ?)", (result.asked, result.tag, now))
    if not db.changes():
        return False
    db.execute(
        "UPDATE entries SET complaints = complaints + 1 WHERE slot = ? AND id = ?", (result.source, result.entry_id)
    )
    own_entry = result._replace(source=result.asked)
    db.execute("UPDATE entries SET valid_until = 0 WHERE slot = ? AND id = ?", (result.asked, own_entry.entry_id))
    return True
