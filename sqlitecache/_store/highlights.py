"""The entries worth a person's attention. Personal and scoped ones are left out, since a report gets passed around."""

from typing import NamedTuple

from apsw import Connection

from .rows import rows

_PUBLIC = "answer_type != 'personal' AND entries.scope IS NULL"


class TopQuestion(NamedTuple):
    task: str
    question: str
    value: str
    hits: int


class TopMiss(NamedTuple):
    task: str
    question: str  # the latest wording
    negative: bool
    calls: int
    wordings: int


class Expiring(NamedTuple):
    task: str
    category: str | None
    entries: int
    hits: int
    first_deadline: float


def top_questions(db: Connection, since: float, limit: int) -> list[TopQuestion]:
    found = rows(
        db,
        "SELECT task, question, value, hits FROM entries"
        f" WHERE hits AND NOT negative AND {_PUBLIC} AND used_at >= ? ORDER BY hits DESC LIMIT ?",
        (since, limit),
    )
    return list(map(TopQuestion._make, found))


def top_misses(db: Connection, since: float, limit: int) -> list[TopMiss]:
    """Return what cost the most model calls. Wordings that got the same answer count as one question."""
    found = rows(
        db,
        f"""SELECT task, question, negative, total, wordings FROM (
               SELECT slot, sum(calls) AS total, count(*) AS wordings, max(entries.created_at)
               FROM entries LEFT JOIN examples USING (slot)
               WHERE {_PUBLIC} AND entries.created_at >= ?
               GROUP BY coalesce(nullif(answer, 0), slot) HAVING total > 1 OR negative
               ORDER BY total DESC LIMIT ?)
           CROSS JOIN entries USING (slot) ORDER BY total DESC""",
        (since, limit),
    )
    return list(map(TopMiss._make, found))


def expiring(db: Connection, now: float, before: float, limit: int) -> list[Expiring]:
    found = rows(
        db,
        "SELECT task, category, count(*), sum(hits), min(valid_until) FROM entries"
        " WHERE valid_until > ? AND valid_until <= ? AND NOT negative GROUP BY 1, 2 ORDER BY 4 DESC, 3 DESC LIMIT ?",
        (now, before, limit),
    )
    return list(map(Expiring._make, found))
