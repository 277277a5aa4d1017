"""Statistics, and the record of recent semantic hits."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from apsw import Connection

from .erasure import latest_erasure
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
    db.executemany(
        "INSERT INTO totals VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET n = n + excluded.n",
        [(task, event, n) for (_, task, _, event), n in counts.items()],
    )


def add_latencies(db: Connection, latencies: Mapping[LatencyKey, int]) -> None:
    _add(db, "latencies", latencies.items())


def _add(db: Connection, table: str, added: Iterable[tuple[CountKey | LatencyKey, int]]) -> None:
    db.executemany(
        f"INSERT INTO {table} VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET n = n + excluded.n",
        [(*key, n) for key, n in added],
    )


def counts(db: Connection, since: float) -> list[tuple[str, str, str, int, int]]:
    """Return (task, category, event, n, its latest period) over the periods that start at `since` or later."""
    return rows(
        db,
        "SELECT task, category, event, sum(n), max(period) FROM counts WHERE period >= ? GROUP BY 1, 2, 3",
        (since,),
    )


def timeline(db: Connection, since: float) -> list[tuple[int, str, str, int]]:
    """Return (period, task, event, n) for the periods that start at `since` or later."""
    return rows(db, "SELECT period, task, event, sum(n) FROM counts WHERE period >= ? GROUP BY 1, 2, 3", (since,))


def totals(db: Connection) -> list[tuple[str, str, int]]:
    """Return (task, event, n) since the file was made."""
    return rows(db, "SELECT task, event, n FROM totals")


def latencies(db: Connection, since: float) -> list[tuple[str, bool, int, int]]:
    """Return (task, hit, bucket, n) over the periods that start at `since` or later."""
    return rows(db, "SELECT task, hit, bucket, sum(n) FROM latencies WHERE period >= ? GROUP BY 1, 2, 3", (since,))


def add_served(db: Connection, hits: Iterable[tuple[Served, int]]) -> None:
    """Add hits, each given with the latest order that its request saw. One from before an erasure is dropped."""
    erased = latest_erasure(db)
    db.executemany(
        f"INSERT INTO served ({', '.join(Served._fields)}) VALUES (?, ?, ?, ?, ?, ?, ?)"
        " ON CONFLICT DO UPDATE SET at = excluded.at",
        [hit for hit, latest_order in hits if latest_order >= erased],
    )


def served(db: Connection, result_id: str) -> Served | None:
    found = rows(db, f"SELECT {', '.join(Served._fields)} FROM served WHERE id = ?", (result_id,))
    return Served(*found[0]) if found else None


def set_verdict(db: Connection, result_id: str, verdict: str) -> None:
    db.execute("UPDATE served SET verdict = ? WHERE id = ?", (verdict, result_id))


def unreviewed(db: Connection, task: str | None, since: float) -> list[str]:
    """Return the ids of the semantic hits that have no verdict, in random order."""
    found = rows(
        db,
        "SELECT id FROM served WHERE verdict IS NULL AND at >= ?2 AND (?1 IS NULL OR task = ?1) ORDER BY random()",
        (task, since),
    )
    return [result_id for (result_id,) in found]


def served_from(db: Connection, entry_id: str, limit: int) -> list[Served]:
    """Return the latest semantic hits that an entry answered."""
    found = rows(
        db,
        f"SELECT {', '.join(Served._fields)} FROM served WHERE id GLOB ? ORDER BY at DESC LIMIT ?",
        (f"{entry_id}-*", limit),
    )
    return list(map(Served._make, found))
