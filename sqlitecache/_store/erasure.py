"""Find and delete the rows that hold someone's words, and make sure that their bytes leave the file."""

import json
import time
from collections.abc import Callable, Collection

from apsw import Connection

from . import upkeep
from .connections import Store
from .errors import StoreError
from .rows import rows

SCRUB_PATIENCE = 30.0  # seconds
_RETRY_SECONDS = 0.05
_WORDS = {"entries": "question, scope, value, envelope", "examples": "question, scope, value, NULL"}
_LISTED = "(SELECT value FROM json_each(?))"

Test = Callable[[str, str | None, str | None, str | None], bool]
"""Whether a row is to go, given its question, scope, answer as JSON and envelope."""


def stop_requests_under_way(db: Connection, now: float) -> None:
    """Order that nothing asked before now be stored. The order names nobody, and so makes older ones needless."""
    db.execute("DELETE FROM orders; INSERT INTO orders (at, deadline) VALUES (?, 0)", (now,))


def latest_erasure(db: Connection) -> int:
    return int(
        db.execute(
            "SELECT coalesce(max(seq), 0) FROM orders WHERE coalesce(category, task, model, scope, slot) IS NULL"
        ).get
    )


def slots_where(db: Connection, table: str, test: Test) -> set[int]:
    """Scan "entries" or "examples". It streams, since the file may be larger than memory."""
    return {slot for slot, *words in db.execute(f"SELECT slot, {_WORDS[table]} FROM {table}") if test(*words)}


def samples(db: Connection) -> list[tuple[str, str, str | None]]:
    """Return the id, question and scope of each recorded semantic hit."""
    return rows(db, "SELECT id, question, scope FROM served")


def count(db: Connection, table: str, slots: Collection[int]) -> int:
    return int(db.execute(f"SELECT count(*) FROM {table} WHERE slot IN {_LISTED}", (json.dumps(list(slots)),)).get)


def answers_of(db: Connection, slots: Collection[int]) -> list[tuple[int, int]]:
    """Return the (pool, answer) pairs of these examples."""
    return rows(db, f"SELECT DISTINCT pool, answer FROM examples WHERE slot IN {_LISTED}", (json.dumps(list(slots)),))


def delete_slots(db: Connection, slots: Collection[int]) -> None:
    for table in _WORDS:
        db.execute(f"DELETE FROM {table} WHERE slot IN {_LISTED}", (json.dumps(list(slots)),))


def delete_samples(db: Connection, ids: Collection[str]) -> None:
    db.execute(f"DELETE FROM served WHERE id IN {_LISTED}", (json.dumps(list(ids)),))


def delete_learners(db: Connection) -> None:
    db.execute("DELETE FROM learners")


def scrub(store: Store) -> None:
    """Rewrite the file and empty its log: a page split leaves copies of rows that `secure_delete` never sees."""
    with store.maintain() as db:
        upkeep.compact(db)
    give_up_at = time.monotonic() + SCRUB_PATIENCE
    while True:
        with store.maintain() as db:
            ((busy, *_),) = rows(db, "PRAGMA main.wal_checkpoint(TRUNCATE)")
        if not busy:
            return
        if time.monotonic() >= give_up_at:
            raise StoreError(
                f"{store.path}: the rows are deleted, but another program is still reading the old pages,"
                " so their bytes remain: erase again once it has finished"
            )
        time.sleep(_RETRY_SECONDS)  # a bot's own checkpoint makes this one fail at once, without waiting
