"""Write a file that holds customers' words: whole or not at all, for its owner only, and never over a cache in use."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

SQLITE_HEADER = b"SQLite format 3\0"


def companions(database: Path) -> list[Path]:
    """Return the log and its index, which SQLite keeps beside a file that is in use."""
    return [Path(f"{database.resolve()}{suffix}") for suffix in ("-wal", "-shm")]


@contextlib.contextmanager
def private_output(
    output: str | Path, cache: str | Path, *, overwrite: bool = True, backup: bool = False
) -> Iterator[Path]:
    """Yield a draft to write to, which becomes `output` unless the block raises. Only a backup replaces a database."""
    target = Path(output).expanduser().resolve()
    _check(target, Path(cache).resolve(), overwrite, backup)
    try:
        descriptor, name = tempfile.mkstemp(dir=target.parent, prefix=".sqlitecache-", suffix=target.suffix)
    except OSError as error:  # its own message names the draft, which the operator never typed
        raise ValueError(f"cannot write in {target.parent}: {error.strerror}") from error
    os.close(descriptor)
    try:
        yield Path(name)
        _check(target, Path(cache).resolve(), overwrite, backup)  # again, since writing takes a while
        Path(name).replace(target)
    finally:
        Path(name).unlink(missing_ok=True)


def _check(target: Path, cache: Path, overwrite: bool, backup: bool) -> None:
    for part in (cache, *companions(cache)):
        if target == part or (target.exists() and part.exists() and target.samefile(part)):
            raise ValueError(f"{target} is the cache itself: name another file")
    if not target.parent.is_dir():
        raise ValueError(f"there is no folder {target.parent}")
    if (log := companions(target)[0]).exists():
        raise ValueError(f"{target} is in use, or was not closed ({log.name} exists): name another file")
    if not target.exists():
        return
    if not target.is_file():
        raise ValueError(f"{target} is {'a folder' if target.is_dir() else 'not an ordinary file'}: name a file")
    with target.open("rb") as existing:
        if not backup and existing.read(len(SQLITE_HEADER)) == SQLITE_HEADER:
            raise ValueError(f"{target} is a database, and will not be overwritten: name another file")
    if not overwrite:
        raise ValueError(f"{target} already exists: name another file, or pass --force to replace it")
