"""Write a file that holds customers' words: whole or not at all, for its owner only, and never over a cache."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .._store.files import companions

_SQLITE_HEADER = b"SQLite format 3\0"


@contextlib.contextmanager
def private_output(output: str | Path, cache: Path, *, overwrite: bool = True) -> Iterator[Path]:
    """Yield a draft to write to, which becomes `output` unless the block raises."""
    target = Path(output).expanduser().resolve()
    _check(target, cache.resolve())
    if target.exists() and not overwrite:
        raise ValueError(f"{target} exists: pass --force to replace it")
    try:
        descriptor, name = tempfile.mkstemp(dir=target.parent, prefix=".sqlitecache-", suffix=target.suffix)
    except OSError as error:  # its own message names the draft, which the operator never typed
        raise ValueError(f"cannot write in {target.parent}: {error.strerror}") from error
    os.close(descriptor)
    try:
        yield Path(name)
        Path(name).replace(target)
    finally:
        Path(name).unlink(missing_ok=True)


def _check(target: Path, cache: Path) -> None:
    for part in (cache, *companions(cache)):
        if target == part or (target.exists() and part.exists() and target.samefile(part)):
            raise ValueError(f"{target} is the cache itself: name another file")
    if not target.parent.is_dir():
        raise ValueError(f"there is no folder {target.parent}")
    if target.exists():
        if not target.is_file():
            raise ValueError(f"{target} is not an ordinary file")
        with target.open("rb") as existing:
            if existing.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER:
                raise ValueError(f"{target} is a database, and will not be overwritten: name another file")
