"""Keep the file bounded. Each step is small, so that it holds the write lock only briefly."""

import itertools
import json
import math
import random
import time
from collections.abc import Iterator

from apsw import Connection

from ..._rules.outputs import companions
from ..._rules.policy import DAY, HOUR
from ..common import (
    KEEP_EXPIRED,
    KEEP_SERVED,
    KEEP_STATISTICS,
    MAX_COMPLAINTS,
    MAX_ROUTES_PER_TASK,
    MAX_SERVED,
    usefulness,
)
from ..interface import KEEP_COMPLAINTS, KEEP_HOURLY_STATISTICS
from .connections import Connections, rows
from .schema import MOVE_VECTORS, SMALL_POOL

MAX_EXAMPLES_PER_TASK = 50_000  # a search scans them all
_TIDY_EVERY = 60  # seconds
_CLOCK_JUMP = 300
_STEADY_FOR = 2 * HOUR  # until a clock is believed with no traffic to vouch for it
_STEP = 64  # rows
_SPARSE_CHUNK = 256  # vectors, of the 1,024 that a chunk holds

# Over the cap, each of these keeps only its share of it: (key, share, about the bytes of a row, the most useful first).
_SHARES = {
    "learners": ("id", 0.2, 9000, f"updated_at + {DAY} * log2(lessons) DESC"),
    "routes": ("task, params, model, prompt_version", 0.04, 600, f"used_at + {DAY} * (uses > 1) DESC"),
    "complaints": ("slot, tag", 0.04, 40, "at DESC"),
    "counts": ("period, task, category, event", 0.04, 80, "period DESC, n DESC"),
    "latencies": ("period, task, hit, bucket", 0.04, 60, "period DESC, n DESC"),
    "totals": ("task, event", 0.02, 60, "n DESC"),
    "details": ("digest, slot", 0.02, 40, "at DESC"),
    "orders": ("seq", 0.02, 80, "seq DESC"),
    "ended_categories": ("category, seq", 0.02, 80, "seq DESC"),
}

ORPHAN_VECTORS = "SELECT rowid FROM vectors_rowids WHERE rowid NOT IN (SELECT slot FROM examples)"

Steps = Iterator[None]
"""Work that yields between its transactions."""


class Upkeep(Connections):
    _tidied_at = -math.inf
    _clock_offset = _steady_since = math.inf

    def upkeep(self, now: float, max_size: int) -> Steps:
        self.query("PRAGMA wal_checkpoint(PASSIVE)")  # so that no request has to move the log into the file
        sure = self._time_surely_reached(now)
        yield from _sweep(self, sure)
        if abs(now - self._tidied_at) >= _TIDY_EVERY:
            yield from _tidy(self, sure)
            self._tidied_at = now
        yield from _shrink(self, now, max_size)

    def prune(self, now: float, max_size: int) -> tuple[int, int]:
        before = self._size_on_disk()
        for _ in itertools.chain(_sweep(self, now), _tidy(self, now), _shrink(self, now, max_size)):
            pass
        with self.maintain() as db:
            compact(db)
        return before, self._size_on_disk()

    def _size_on_disk(self) -> int:
        return sum(file.stat().st_size for file in (self.path, companions(self.path)[0]) if file.exists())

    def _time_surely_reached(self, now: float) -> float:
        """Nothing is deleted on the word of a clock that may have jumped ahead, and may come back."""
        ticks = time.monotonic()
        if abs(now - ticks - self._clock_offset) > _CLOCK_JUMP:
            self._steady_since = ticks
        self._clock_offset = now - ticks
        if ticks - self._steady_since >= _STEADY_FOR:
            return now
        # Requests in two later hours vouch for a time.
        hours = self.query("SELECT DISTINCT period FROM counts WHERE period <= ? ORDER BY period DESC LIMIT 3", (now,))
        return min(now, float(hours[-1][0] + HOUR)) if hours else 0.0


def _sweep(store: Connections, now: float) -> Steps:
    """Remove what has expired."""
    yield from _delete(store, "entries", "valid_until <= ?", now - KEEP_EXPIRED)
    yield from _delete(store, "examples", "forget_at <= ?", now)


def _shrink(store: Connections, now: float, max_size: int) -> Steps:
    for round_number in itertools.count():
        with store.read() as db:
            if used_bytes(db) <= max_size:
                return
        with store.write() as db:
            if not round_number:  # what one-off conversations leave behind must not crowd out answers
                _trim_to_shares(db, max_size)
            elif not _evict(db, now):
                return
        yield


def _tidy(store: Connections, now: float) -> Steps:
    """Do the upkeep that can wait a minute."""
    crowded = "SELECT task, count(*) - ?1 FROM examples GROUP BY task HAVING count(*) > ?1"
    for task, excess in store.query(crowded, (MAX_EXAMPLES_PER_TASK,)):
        for left in range(excess, 0, -_STEP):
            with store.write() as db:
                db.execute(
                    "DELETE FROM examples WHERE slot IN"
                    " (SELECT slot FROM examples WHERE task = ? ORDER BY forget_at LIMIT ?)",
                    (task, min(left, _STEP)),
                )
            yield
    if store.can_search:
        yield from _drop_orphan_vectors(store)
        yield from _repack_vectors(store)
    yield from _delete(
        store, "served", f"at <= ? OR seq <= (SELECT max(seq) FROM served) - {MAX_SERVED}", now - KEEP_SERVED
    )
    yield from _delete(store, "learners", "updated_at <= ?", now - KEEP_STATISTICS)
    with store.write() as db:
        _trim_logs(db, now)
        _trim_routes(db)
        _roll_up(db, "counts", "task, category, event", now)
        _roll_up(db, "latencies", "task, hit, bucket", now)


def used_bytes(db: Connection) -> int:
    return int((db.pragma("page_count") - db.pragma("freelist_count")) * db.pragma("page_size"))


def compact(db: Connection) -> None:
    """Give free pages back to the file system, and empty the log."""
    rows(db, "PRAGMA main.wal_checkpoint(TRUNCATE); VACUUM; PRAGMA main.wal_checkpoint(TRUNCATE)")


def _delete(store: Connections, table: str, where: str, moment: float) -> Steps:
    doomed = f"SELECT rowid FROM {table} WHERE {where} LIMIT {_STEP}"
    while store.query(doomed, (moment,)):
        with store.write() as db:
            db.execute(f"DELETE FROM {table} WHERE rowid IN ({doomed})", (moment,))
        yield


def _evict(db: Connection, now: float) -> bool:
    """Evict the less useful half of a sample. Slots are hashes, so any run of them is a fair one."""
    start = random.getrandbits(63)
    sample = rows(
        db,
        """SELECT slot, valid_until > ?2, hits, used_at FROM (SELECT * FROM entries WHERE slot >= ?1 LIMIT ?3)
           UNION ALL SELECT slot, valid_until > ?2, hits, used_at FROM entries WHERE slot < ?1 LIMIT ?3""",
        (start, now, 2 * _STEP),
    )
    sample.sort(key=lambda row: usefulness(*row[1:]))
    slots = json.dumps([row[0] for row in sample[: (len(sample) + 1) // 2]])
    before = db.total_changes()
    db.execute(
        """DELETE FROM entries WHERE slot IN (SELECT value FROM json_each(:slots));
           DELETE FROM examples WHERE slot IN (SELECT value FROM json_each(:slots));
           DELETE FROM examples WHERE slot IN (
               SELECT slot FROM (SELECT slot FROM examples ORDER BY forget_at LIMIT :step)
               WHERE slot NOT IN (SELECT slot FROM entries));
           DELETE FROM served WHERE seq IN (SELECT seq FROM served LIMIT :step)""",
        {"slots": slots, "step": _STEP // 2},
    )
    return db.total_changes() > before


def _drop_orphan_vectors(store: Connections) -> Steps:
    """A process without sqlite-vec can remove an example, but not its vector."""
    orphans = store.query(ORPHAN_VECTORS)
    for start in range(0, len(orphans), _STEP):
        with store.write() as db:
            db.executemany(
                "DELETE FROM vectors WHERE rowid = ?1 AND NOT EXISTS (SELECT 1 FROM examples WHERE slot = ?1)",
                orphans[start : start + _STEP],
            )
        yield


def _repack_vectors(store: Connections) -> Steps:
    """Move the vectors of sparse chunks to the newest one: sqlite-vec frees only chunks that are wholly empty."""
    sparse = """SELECT json_group_array(rowid) FROM vectors_rowids
                WHERE chunk_id NOT IN (
                    SELECT max(chunk_id) FROM vectors_chunks GROUP BY partition00
                    HAVING partition00 = '' OR partition00 IN (SELECT task FROM examples WHERE slot IN (
                        SELECT min(slot) FROM examples GROUP BY pool HAVING count(*) > ?)))
                GROUP BY chunk_id HAVING count(*) < ?"""
    for (slots,) in store.query(sparse, (SMALL_POOL, _SPARSE_CHUNK)):
        with store.write() as db:
            db.execute(MOVE_VECTORS, {"slots": slots})
        yield


def _trim_to_shares(db: Connection, max_size: int) -> None:
    for table, (key, share, row_bytes, useful_first) in _SHARES.items():
        if db.execute(f"SELECT count(*) FROM {table}").get > (most := int(share * max_size / row_bytes)):
            excess = f"SELECT {key} FROM {table} ORDER BY {useful_first} LIMIT -1 OFFSET {most}"
            db.execute(f"DELETE FROM {table} WHERE ({key}) IN ({excess})")


def _trim_logs(db: Connection, now: float) -> None:
    db.execute(
        """DELETE FROM orders WHERE at <= :day_ago;
           DELETE FROM details WHERE at <= :long_ago;
           DELETE FROM ended_categories WHERE at <= :long_ago
           AND NOT EXISTS (SELECT 1 FROM entries WHERE last_expiry < seq);
           DELETE FROM complaints WHERE at <= :complaints_end;
           DELETE FROM complaints WHERE at < (SELECT at FROM complaints ORDER BY at DESC LIMIT 1 OFFSET :complaints)""",
        {
            "day_ago": now - DAY,
            "long_ago": now - KEEP_STATISTICS,
            "complaints_end": now - KEEP_COMPLAINTS,
            "complaints": MAX_COMPLAINTS,
        },
    )


def _trim_routes(db: Connection) -> None:
    db.execute(
        """DELETE FROM routes WHERE (task, model, prompt_version, params) IN (
               SELECT task, model, prompt_version, params FROM (
                   SELECT *, row_number() OVER (PARTITION BY task ORDER BY used_at + :day * (uses > 1) DESC) AS place
                   FROM routes)
               WHERE place > :routes)""",
        {"day": DAY, "routes": MAX_ROUTES_PER_TASK},
    )


def _roll_up(db: Connection, table: str, columns: str, now: float) -> None:
    hourly = f"period < :hourly AND period % {DAY}"
    db.execute(
        f"""DELETE FROM {table} WHERE period < :oldest;
            INSERT INTO {table} SELECT period - period % {DAY}, {columns}, sum(n) FROM {table} WHERE {hourly}
            GROUP BY 1, {columns} ON CONFLICT DO UPDATE SET n = n + excluded.n;
            DELETE FROM {table} WHERE {hourly}""",
        {"oldest": now - KEEP_STATISTICS, "hourly": (now - KEEP_HOURLY_STATISTICS) // DAY * DAY},
    )
