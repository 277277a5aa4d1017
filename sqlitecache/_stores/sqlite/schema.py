"""Recognise a cache file, and bring it up to this release's format."""

from pathlib import Path

import apsw

from ..interface import CacheFileError

APPLICATION_ID = int.from_bytes(b"SQCa")

# A wheel carries the folder beside this file; a checkout has it at the top.
_PACKAGED = Path(__file__).with_name("migrations")
MIGRATIONS = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[3] / "migrations"

SMALL_POOL = 48  # examples: it is read whole, never searched
# Each partition costs a chunk of 150 KB, so the vectors of small pools share one.
_PARTITION = f"iif(EXISTS (SELECT 1 FROM examples WHERE pool = {{0}}.pool LIMIT 1 OFFSET {SMALL_POOL}), {{0}}.task, '')"
# Puts the vectors of some slots in the newest chunk of the partition that they now belong to.
MOVE_VECTORS = f"""
DELETE FROM vectors WHERE rowid IN (SELECT value FROM json_each(:slots));
INSERT INTO vectors (rowid, task, pool, live_until, bits)
SELECT slot, {_PARTITION.format("moved")}, pool, live_until, vec_bit(bits) FROM examples AS moved
WHERE slot IN (SELECT value FROM json_each(:slots))"""

# Temporary, so that a process without sqlite-vec can still write to `examples`.
_KEEP_VECTORS_IN_STEP = f"""
CREATE TEMP TRIGGER vector_added AFTER INSERT ON main.examples BEGIN
    DELETE FROM vectors WHERE rowid = new.slot;
    INSERT INTO vectors (rowid, task, pool, live_until, bits)
    VALUES (new.slot, {_PARTITION.format("new")}, new.pool, new.live_until, vec_bit(new.bits));
END;
CREATE TEMP TRIGGER vector_changed AFTER UPDATE OF live_until ON main.examples BEGIN
    UPDATE vectors SET live_until = new.live_until WHERE rowid = new.slot;
END;
CREATE TEMP TRIGGER vector_removed AFTER DELETE ON main.examples BEGIN
    DELETE FROM vectors WHERE rowid = old.slot;
END;
"""


def version(db: apsw.Connection) -> int:
    """Return the file's format, 0 when it is blank. Raise if it is not ours to use."""
    owner, found, objects = db.execute(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)"
        " FROM pragma_application_id, pragma_user_version"
    ).get
    if owner != APPLICATION_ID and (owner or found or objects):
        raise CacheFileError(f"{db.filename} is another program's database, not a sqlitecache file")
    if found > len(_numbered()):
        raise CacheFileError(
            f"{db.filename} was written by a newer release (format {found}; this one reads up to "
            f"{len(_numbered())}): upgrade sqlitecache"
        )
    return int(found)


def next_step(db: apsw.Connection) -> str | None:
    """Return the SQL that the file needs next, to be run in one transaction."""
    found = version(db)
    if pending := _numbered()[found:]:
        stamp = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {found + 1};"
        return f"{pending[0].read_text(encoding='utf-8')}\n{stamp}"
    if can_search(db) and not db.table_exists("main", "vectors"):
        return (MIGRATIONS / "vectors.sql").read_text(encoding="utf-8")
    return None


def can_search(db: apsw.Connection) -> bool:
    return bool(db.execute("SELECT count(*) FROM pragma_module_list WHERE name = 'vec0'").get)


def prepare_writer(db: apsw.Connection) -> None:
    if can_search(db):
        db.execute(_KEEP_VECTORS_IN_STEP)


def _numbered() -> list[Path]:
    return sorted(MIGRATIONS.glob("[0-9]*.sql"))
