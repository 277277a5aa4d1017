"""The cache as files on disk: creating it, and noticing when it is deleted, swapped or overwritten."""

import contextlib
import threading
from pathlib import Path

import apsw

from ..._rules.outputs import SQLITE_HEADER, companions
from ..interface import CacheFileError

# Closing any descriptor of a file drops the process's locks on it, so none may be open while one is created.
_creating = threading.Lock()


def find_or_create(path: Path, *, create: bool) -> None:
    if path.is_dir():
        raise CacheFileError(f"{path} is a folder: name a file in it")
    with _creating:
        if path.exists():
            return
        if not create:
            raise CacheFileError(f"there is no cache at {path}: pass --db, or set SQLITECACHE_DB")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)


def write_log_on_close(db: apsw.Connection, *, allowed: bool) -> None:
    """The last connection to close moves the log into the file, unless told not to."""
    db.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, int(not allowed))


class OpenFiles:
    """The files that a connection has open, which the path may stop naming at any time."""

    def __init__(self, path: Path, db: apsw.Connection) -> None:
        self._db = db
        self._companions = companions(path)
        self._identities = {file: _identify(file) for file in (path, *self._companions)}

    def were_replaced(self) -> bool:
        return not (all(map(self._is_ours, self._identities)) and self._has_header())

    def close(self) -> None:
        """Close the connection. SQLite would play a log left behind into whatever file has the name next."""
        with contextlib.closing(self._db):
            if self.were_replaced():
                write_log_on_close(self._db, allowed=False)
                with contextlib.suppress(apsw.Error):
                    if self._has_header():  # a file that was only renamed gets its latest answers
                        self._db.execute("PRAGMA main.wal_checkpoint(PASSIVE)").fetchall()
                for file in filter(self._is_ours, self._companions):
                    with contextlib.suppress(OSError):
                        file.unlink()

    def _is_ours(self, file: Path) -> bool:
        try:
            return _identify(file) == self._identities[file]
        except OSError:
            return True  # a folder that cannot be read for the moment is no reason to give up the log

    def _has_header(self) -> bool:
        try:
            return self._db.read("main", 0, 0, len(SQLITE_HEADER))[1] == SQLITE_HEADER
        except apsw.Error:
            return True  # nor is a failed read


def _identify(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_dev, status.st_ino
