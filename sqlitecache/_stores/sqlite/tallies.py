"""Statistics, and the rows of the report."""

from collections.abc import Mapping, Sequence

from apsw import Connection

from ..._rules.stored import Counts, Highlights, Sample
from .connections import Connections, rows

_ADDING = "ON CONFLICT DO UPDATE SET n = n + excluded.n"
_LAST_ERASURE = "SELECT coalesce(max(seq), 0) FROM orders WHERE coalesce(category, task, model, scope, slot) IS NULL"
_ADD_SAMPLE = (
    f"INSERT INTO served ({', '.join(Sample._fields)}) VALUES ({', '.join('?' * len(Sample._fields))})"
    " ON CONFLICT DO UPDATE SET at = excluded.at"
)
_PUBLIC = "answer_type != 'personal' AND entries.scope IS NULL"
_HIGHLIGHTS = (
    f"""SELECT task, question, value, hits FROM entries
        WHERE hits AND NOT negative AND {_PUBLIC} AND used_at >= :since ORDER BY hits DESC LIMIT :limit""",
    f"""SELECT task, question, negative, total AS calls, wordings FROM (
            SELECT slot, sum(calls) AS total, count(*) AS wordings, max(entries.created_at)
            FROM entries LEFT JOIN examples USING (slot) WHERE {_PUBLIC} AND entries.created_at >= :since
            GROUP BY coalesce(nullif(answer, 0), slot) HAVING total > 1 OR negative ORDER BY total DESC LIMIT :limit)
        CROSS JOIN entries USING (slot) ORDER BY total DESC""",
    """SELECT task, category, count(*) AS entries, sum(hits) AS hits, min(valid_until) AS first_deadline FROM entries
       WHERE valid_until > :now AND valid_until <= :soon AND NOT negative
       GROUP BY 1, 2 ORDER BY 4 DESC, 3 DESC LIMIT :limit""",
)


class Tallies(Connections):
    def record(
        self, counts: Counts, hits: Mapping[int, int], samples: Sequence[tuple[Sample, int]], now: float
    ) -> None:
        with self.write() as db:
            add_events(db, counts.events)
            latencies = [(*key, n) for key, n in counts.latencies.items()]
            db.executemany(f"INSERT INTO latencies VALUES (?, ?, ?, ?, ?) {_ADDING}", latencies)
            erased = db.execute(_LAST_ERASURE).get
            db.executemany(_ADD_SAMPLE, [sample for sample, last_expiry in samples if last_expiry >= erased])
            used = [(*hit, now) for hit in sorted(hits.items())]
            db.executemany("UPDATE entries SET hits = hits + ?2, used_at = ?3 WHERE slot = ?1", used)

    def counts(self, since: float) -> Counts:
        summing = "SELECT max(period), {}, sum(n) FROM {} WHERE period >= ? GROUP BY 2, 3, 4"
        tables = (("task, category, event", "counts"), ("task, hit, bucket", "latencies"))
        with self.read() as db:
            return Counts(*({row[:4]: row[4] for row in rows(db, summing.format(*t), (since,))} for t in tables))

    def timeline(self, since: float) -> list[tuple[int, str, str, int]]:
        return self.query("SELECT period, task, event, sum(n) FROM counts WHERE period >= ? GROUP BY 1, 2, 3", (since,))

    def totals(self) -> list[tuple[str, str, int]]:
        return self.query("SELECT task, event, n FROM totals")

    def highlights(self, since: float, now: float, soon: float, limit: int) -> Highlights:
        bindings = {"since": since, "now": now, "soon": soon, "limit": limit}
        with self.read() as db:
            tables = (db.execute(sql, bindings) for sql in _HIGHLIGHTS)
            return Highlights(
                *(
                    [{name: cell for (name, *_), cell in zip(t.description, row, strict=True)} for row in t]
                    for t in tables
                )
            )


def add_events(db: Connection, events: Mapping[tuple[int, str, str, str], int]) -> None:
    db.executemany(f"INSERT INTO counts VALUES (?, ?, ?, ?, ?) {_ADDING}", [(*key, n) for key, n in events.items()])
    totals = [(task, event, n) for (_, task, _, event), n in events.items()]
    db.executemany(f"INSERT INTO totals VALUES (?, ?, ?) {_ADDING}", totals)
