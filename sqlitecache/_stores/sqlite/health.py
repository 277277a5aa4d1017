"""Check a cache file, and copy one that is in use."""

from pathlib import Path

from apsw import Connection

from ..._rules.outputs import private_output
from ..._rules.stored import Health, Hit
from ..common import is_intact
from .connections import Connections, rows
from .upkeep import ORPHAN_VECTORS

_VECTOR_CHECKS = {
    "vectors that belong to no row (`sqlitecache prune` removes them)": ORPHAN_VECTORS,
    "rows without a vector": "SELECT slot FROM examples WHERE slot NOT IN (SELECT rowid FROM vectors_rowids)",
    "vectors that differ from their rows": """SELECT slot FROM vectors CROSS JOIN examples ON slot = vectors.rowid
        WHERE (+vectors.pool, +vectors.bits) IS NOT (examples.pool, examples.bits)
        OR +vectors.task NOT IN (examples.task, '')""",
}
_EXAMPLES_OF_OTHER_ANSWERS = "SELECT slot FROM examples JOIN entries USING (slot) WHERE entry_id != id"


class Checks(Connections):
    def check(self) -> Health:
        queries = {"examples that disagree with their entries": _EXAMPLES_OF_OTHER_ANSWERS}
        queries |= _VECTOR_CHECKS if self.can_search else {}
        with self.read() as db:
            if damage := [line for (line,) in rows(db, "PRAGMA main.integrity_check(10)") if line != "ok"]:
                return Health([f"the file is damaged: {' '.join(line.split())}" for line in damage])
            found = {fault: _count(db, query) for fault, query in queries.items()}
            found["answers that fail their checksum"] = _damaged_answers(db)
            return Health(
                [f"{fault}: {n:,}" for fault, n in found.items() if n],
                _count(db, "SELECT slot FROM entries"),
                _count(db, "SELECT rowid FROM vectors_rowids") if self.can_search else None,
            )

    def back_up(self, target: Path, *, overwrite: bool) -> None:
        with private_output(target, self.path, overwrite=overwrite, backup=True) as draft, self.as_it_is() as db:
            db.execute("VACUUM main INTO ?", (str(draft),))


def _count(db: Connection, query: str) -> int:
    return int(db.execute(f"SELECT count(*) FROM ({query})").get)


def _damaged_answers(db: Connection) -> int:
    # As bytes, since damaged text may not decode, and row by row, since the answers may not fit in memory.
    stored = db.execute("SELECT CAST(id AS BLOB), CAST(value AS BLOB), negative FROM entries")
    texts = ((id.decode(errors="replace"), value.decode(errors="replace"), flag) for id, value, flag in stored)
    return sum(not is_intact(Hit(*text, None, 0, None, 0)) for text in texts)
