"""Check a cache file, and copy one that is in use."""

import os
import tempfile
from pathlib import Path
from typing import NamedTuple

from apsw import Connection

from . import entries, files, schema
from .connections import Store
from .rows import rows
from .upkeep import ORPHAN_VECTORS

_VECTOR_CHECKS = {
    "vectors that belong to no row (`sqlitecache prune` removes them)": ORPHAN_VECTORS,
    "rows without a vector": "SELECT slot FROM examples WHERE slot NOT IN (SELECT rowid FROM vectors_rowids)",
    "vectors that differ from their rows": """SELECT slot FROM vectors CROSS JOIN examples ON slot = vectors.rowid
        WHERE (+vectors.task, +vectors.pool, +vectors.bits) IS NOT (examples.task, examples.pool, examples.bits)""",
}
_EXAMPLES_OF_OTHER_ANSWERS = "SELECT slot FROM examples JOIN entries USING (slot) WHERE entry_id != id"


class Health(NamedTuple):
    problems: list[str]
    entries: int | None = None  # None when the file is too damaged to count
    vectors: int | None = None  # or, for vectors, when sqlite-vec is missing


def check(store: Store) -> Health:
    """Read the whole file in one snapshot, which holds up no bot."""
    with store.read() as db:
        if damage := [line for (line,) in rows(db, "PRAGMA main.integrity_check(10)") if line != "ok"]:
            return Health([f"the file is damaged: {' '.join(line.split())}" for line in damage])
        searchable = schema.can_search(db)
        queries = {"examples that disagree with their entries": _EXAMPLES_OF_OTHER_ANSWERS}
        found = {
            fault: _count(db, query) for fault, query in (queries | (_VECTOR_CHECKS if searchable else {})).items()
        }
        found["answers that fail their checksum"] = _damaged_answers(db)
        return Health(
            [f"{fault}: {n:,}" for fault, n in found.items() if n],
            _count(db, "SELECT slot FROM entries"),
            _count(db, "SELECT rowid FROM vectors_rowids") if searchable else None,
        )


def back_up(store: Store, target: Path, *, overwrite: bool) -> None:
    """Write one snapshot to `target`, readable by its owner only. It appears whole or not at all."""
    _check_target(store.path, target, overwrite)
    handle, name = tempfile.mkstemp(prefix=f".{target.name}.", suffix=".partial", dir=target.parent)
    os.close(handle)
    partial = Path(name)
    try:
        with store.maintain() as db:
            db.execute("VACUUM main INTO ?", (name,))
        _check_target(store.path, target, overwrite)  # again, since copying takes a while
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def _check_target(source: Path, target: Path, overwrite: bool) -> None:
    if target.resolve() in (source.resolve(), *files.companions(source)):
        raise ValueError(f"{target} is the cache itself: name another file")
    if target.is_dir():
        raise ValueError(f"{target} is a folder: name a file in it")
    if not target.parent.is_dir():
        raise ValueError(f"there is no folder {target.parent}")
    if (log := files.companions(target)[0]).exists():
        raise ValueError(f"{target} is in use, or was not closed ({log.name} exists): name another file")
    if os.path.lexists(target) and not overwrite:
        raise ValueError(f"{target} already exists: name another file, or pass --force to replace it")


def _count(db: Connection, query: str) -> int:
    return int(db.execute(f"SELECT count(*) FROM ({query})").get)


def _damaged_answers(db: Connection) -> int:
    # As bytes, since damaged text may not decode, and row by row, since the answers may not fit in memory.
    stored = db.execute("SELECT CAST(id AS BLOB), CAST(value AS BLOB) FROM entries")
    return sum(not entries.is_intact(*(column.decode(errors="replace") for column in row)) for row in stored)
