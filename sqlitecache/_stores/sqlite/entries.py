"""Storing and finding entries, and the routes that they lie on."""

import json
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from apsw import Connection

from ..._rules.keys import Route
from ..._rules.requests import Request
from ..._rules.stored import Entry, History, Hit, KnownRoute, Pool, Selection, Write, Written
from ..common import CLOCK_SLACK, is_intact
from ..interface import KEEP_COMPLAINTS
from . import examples
from .connections import Connections, rows

# ?1 is the time, and ?2 the request's category.
_IN_TIME = f"valid_until > ?1 AND entries.created_at < ?1 + {CLOCK_SLACK}"
_LIVE = f"""{_IN_TIME} AND (?2 IS NULL OR ?2 IS entries.category
    OR NOT EXISTS (SELECT 1 FROM ended_categories AS ended WHERE ended.category = ?2 AND seq > last_expiry
        AND deadline <= ?1 AND coalesce(ended.task = entries.task, 1) AND coalesce(ended.model = entries.model, 1)))"""
_FIND = f"SELECT {', '.join(Hit._fields)} FROM entries WHERE {_LIVE} AND slot = ?3 AND key = ?4"
_FIND_QUICKLY = _FIND.replace(_LIVE, _IN_TIME)  # for a request without a category
_HISTORY = f"""
SELECT EXISTS (SELECT 1 FROM entries WHERE slot = ?3) OR EXISTS (SELECT 1 FROM examples WHERE slot = ?3),
       EXISTS (SELECT 1 FROM complaints WHERE slot = ?3 AND at > ?1 - {KEEP_COMPLAINTS}),
       (SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'orders'),
       (SELECT has_examples FROM routes WHERE (task, model, prompt_version, params) = (?5, ?6, ?7, ?8)),
       (SELECT json_group_array(json_array(task, model, prompt_version, params) ORDER BY used_at DESC) FROM routes
        WHERE task = ?5 AND params = ?8 AND (model, prompt_version) != (?6, ?7)),
       live.*
FROM (SELECT 1) LEFT JOIN ({_FIND}) AS live"""
_COLUMNS = ", ".join(f"entries.{name}" for name in Entry._fields)
# A popular question stays popular when its answer is renewed.
_RENEWED = ", ".join(f"{name} = excluded.{name}" for name in Entry._fields if name not in ("slot", "hits"))
_PUT = (
    f"INSERT INTO entries ({', '.join(Entry._fields)}) VALUES ({', '.join('?' * len(Entry._fields))})"
    f" ON CONFLICT DO UPDATE SET calls = calls + 1, {_RENEWED}"
)
_BARRED_FROM = f"""
SELECT min(deadline) FROM (
    SELECT deadline FROM orders WHERE seq > ?1
    AND (category IS NULL OR category = ?2) AND (task IS NULL OR task = ?3)
    AND (model IS NULL OR model = ?4) AND (scope IS NULL OR scope = ?5) AND (slot IS NULL OR slot = ?6)
    UNION ALL SELECT 0.0 FROM complaints WHERE slot = ?6 AND tag = substr(?7, 17) AND at > ?8 - {KEEP_COMPLAINTS})"""
# An operator's file counts as no use, and a bot's own settings stay.
_NOTE_ROUTE = """
INSERT INTO routes VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
SET has_examples = has_examples OR excluded.has_examples, uses = uses + excluded.uses,
    settings = iif(excluded.uses, excluded.settings, settings),
    used_at = iif(excluded.uses, excluded.used_at, used_at)"""


class Entries(Connections):
    def find(self, request: Request, now: float) -> Hit | None:
        category = request.options.category
        row = self.row_at_once(_FIND if category else _FIND_QUICKLY, (now, category, request.slot, request.key))
        return hit if row and is_intact(hit := tuple.__new__(Hit, row)) else None  # twice as quick as Hit(...)

    def history(self, request: Request, now: float, *, wait: bool = True) -> History | None:
        bindings = (now, request.options.category, request.slot, request.key, *request.options.route)
        if not (row := self.query(_HISTORY, bindings)[0] if wait else self.row_at_once(_HISTORY, bindings)):
            return None
        had_entry, complained, last_expiry, has_examples, others, *live = row
        versions = [Route(*other) for other in json.loads(others)[:2]] if others != "[]" else ()
        hit = Hit(*live) if live[0] and is_intact(Hit(*live)) else None
        return History(now, hit, bool(had_entry), bool(complained), last_expiry, bool(has_examples), versions)

    def entry(self, slot: int) -> Entry | None:
        with self.read() as db:
            return get(db, slot)

    def live_entries(self, pool: Pool, group: int, slots: Sequence[int], more: int, now: float) -> list[Entry]:
        found = self.query(
            f"""SELECT {_COLUMNS} FROM (
                    SELECT value AS slot FROM json_each(?5) UNION ALL SELECT * FROM (
                        SELECT slot FROM examples WHERE pool = ?3 AND answer = ?4 AND live_until > ?1
                        ORDER BY live_until DESC LIMIT ?6))
                CROSS JOIN examples USING (slot) CROSS JOIN entries USING (slot)
                WHERE +pool = ?3 AND +answer = ?4 AND +live_until > ?1 AND id = entry_id AND {_LIVE}""",
            (now, pool.category, pool.id, group, json.dumps(slots), more),
        )
        return [entry for entry in map(Entry._make, dict.fromkeys(found)) if is_intact(entry)]

    def commit(self, writes: Sequence[Write], last_expiry: int) -> list[Written | None]:
        with self.write() as db:
            return [_commit(db, write, last_expiry) for write in writes]

    def note_details(self, digests: Collection[int], slot: int, enough: int, now: float) -> bool:
        others = "SELECT count(*) FROM details WHERE digest = ? AND slot != ?"
        with self.write() as db:
            counts = {digest: db.execute(others, (digest, slot)).get for digest in digests}
            rare = [digest for digest, n in counts.items() if n < enough]
            db.executemany("REPLACE INTO details VALUES (?, ?, ?)", [(digest, slot, now) for digest in rare])
        return all(n + 1 >= enough for n in counts.values())

    def entries(self, selection: Selection, live_at: float | None, limit: int) -> list[Entry]:
        chosen, bindings = where(selection)
        found = self.query(
            f"SELECT {_COLUMNS} FROM entries WHERE (:now IS NULL OR valid_until > :now) AND {chosen}"
            " ORDER BY created_at DESC LIMIT :limit",
            bindings | {"now": live_at, "limit": limit},
        )
        return list(map(Entry._make, found))

    def scan(self, selection: Selection, now: float) -> Iterator[Entry]:
        chosen, bindings = where(selection)
        with self.read() as db:
            ordered = f"WHERE +valid_until > :now AND {chosen} ORDER BY task, category, created_at, question"
            for (slot,) in rows(db, f"SELECT slot FROM entries {ordered}", bindings | {"now": now}):
                if (entry := get(db, slot)) and is_intact(entry):
                    yield entry

    def live_counts(self, selection: Selection, now: float) -> dict[tuple[str, str], int]:
        chosen, bindings = where(selection)
        found = self.query(
            f"SELECT task, coalesce(category, ''), count(*) FROM entries WHERE valid_until > :now AND {chosen}"
            " GROUP BY 1, 2",
            bindings | {"now": now},
        )
        return {(task, category): n for task, category, n in found}

    def names(self, field: str) -> set[str]:
        tables = ("entries", "examples") if field == "model" else ("entries", "examples", "counts")
        return {name for (name,) in self.query(" UNION ".join(f"SELECT {field} FROM {t}" for t in tables)) if name}

    def routes(self) -> list[KnownRoute]:
        return [
            KnownRoute(Route(*row[:4]), *row[4:]) for row in self.query("SELECT * FROM routes ORDER BY used_at DESC")
        ]

    def route_contents(self, task: str) -> dict[Route, tuple[int, str]]:
        found = self.query(
            "SELECT task, model, prompt_version, params, count(*), question, max(created_at) FROM entries"
            " WHERE task = ? GROUP BY 1, 2, 3, 4",
            (task,),
        )
        return {Route(*route): (n, question) for *route, n, question, _ in found}


def get(db: Connection, slot: int) -> Entry | None:
    return next(map(Entry._make, rows(db, f"SELECT {_COLUMNS} FROM entries WHERE slot = ?", (slot,))), None)


def where(selection: Selection, id_column: str = "id") -> tuple[str, dict[str, Any]]:
    """Return a selection as a condition and its bindings."""
    bindings: dict[str, Any] = {name: value for name, value in selection._asdict().items() if value is not None}
    if selection.id:
        del bindings["id"]
        bindings |= {"slot": selection.id.origin, id_column: selection.id.entry_id}
    return " AND ".join(f"{column} = :{column}" for column in bindings) or "true", bindings


def _commit(db: Connection, write: Write, last_expiry: int) -> Written | None:
    entry, replaced = write.entry._replace(last_expiry=last_expiry), False
    about = (entry.category, entry.task, entry.model, entry.scope, entry.slot, entry.id, entry.created_at)
    if (deadline := db.execute(_BARRED_FROM, (last_expiry, *about)).get) is not None:
        if deadline <= entry.created_at:
            return None
        entry = entry._replace(valid_until=min(entry.valid_until, deadline))
    if write.storable:
        replaced = put(db, entry)
    if route := write.route:
        db.execute(_NOTE_ROUTE, (*route.route, *route[1:]))
    if write.lesson:
        examples.learn(db, write.lesson, entry)
    return Written(entry, replaced)


def put(db: Connection, entry: Entry) -> bool:
    """Store an entry in place of the slot's last one and its example. True if that was live, with another answer."""
    earlier = db.execute(
        "SELECT id != ?2 AND valid_until > ?3 FROM entries WHERE slot = ?1"
        " UNION ALL SELECT 0 FROM examples WHERE slot = ?1",
        (entry.slot, entry.id, entry.created_at),
    ).fetchall()
    if earlier:
        db.execute("DELETE FROM examples WHERE slot = ?", (entry.slot,))
    db.execute(_PUT, entry)
    return (1,) in earlier
