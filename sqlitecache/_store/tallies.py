"""Statistics, and the record of recent semantic hits."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from apsw import Connection

from .rows import rows

CountKey = tuple[int, str, str, str]
"""Period, task, category or "", event."""
LatencyKey = tuple[int, str, bool, int]
"""Period, task, whether it was a hit, bucket."""


class Served(NamedTuple):
    id: str
    at: float
    task: str
    scope: str | None
    category: str | None
    question: str
    verdict: str | None = None


def add_counts(db: Connection, counts: Mapping[CountKey, int]) -> None:
    _add(db, "counts", counts.items())


def add_latencies(db: Connection, latencies: Mapping[LatencyKey, int]) -> None:
    _add(db, "latencies", latencies.items())


def _add(db: Connection, table: str, added: Iterable[tuple[CountKey | LatencyKey, int]]) -> None:
    db.executemany(
        f"INSERT INTO {table} VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET n = n + excluded.n",
        [(*key, n) for key, n in added],
    )


def counts(db: Connection, since: float) -> list[tuple[str, str, str, int]]:
    """Return (task, category, event, n) over the periods that start at `since` or later."""
    return rows(db, "SELECT task, category, event, sum(n) FROM counts WHERE period >= ? GROUP BY 1, 2, 3", (since,))


def latencies(db: Connection, since: float) -> list[tuple[str, bool, int, int]]:
    """Return (task, hit, bucket, n) over the periods that start at `since` or later."""
    return rows(db, "SELECT task, hit, bucket, sum(n) FROM latencies WHERE period >= ? GROUP BY 1, 2, 3", (since,))


def add_served(db: Connection, hits: Iterable[Served]) -> None:
    db.executemany(
        f"INSERT INTO served ({', '.join(Served._fields)}) VALUES (?, ?, ?, ?, ?, ?, ?)"
        " ON CONFLICT DO UPDATE SET at = excluded.at",
        list(hits),
    )


def served(db: Connection, result_id: str) -> Served | None:
    found = rows(db, f"SELECT {', '.join(Served._fields)} FROM served WHERE id = ?", (result_id,))
    return Served(*found[0]) if found else None


def set_verdict(db: Connection, result_id: str, verdict: str) -> None:
    db.execute("UPDATE served SET verdict = ? WHERE id = ?", (verdict, result_id))
