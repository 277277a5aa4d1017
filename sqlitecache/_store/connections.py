"""Connections to one file: a few readers, and one writer that the process's threads share."""

import contextlib
import importlib.util
import os
import queue
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import apsw

from .._rules.forks import ForkAware
from . import schema
from .errors import CacheFileError, StoreError

MAX_READERS = 8
_RETRY_SECONDS = 0.001
_FAULTS = (apsw.Error, OSError, UnicodeDecodeError)
# Closing any descriptor of a file drops the process's locks on it, so none may be open while one is created.
_creating = threading.Lock()


def default_path() -> Path:
    return Path(os.environ.get("SQLITECACHE_DB") or "sqlitecache.db")


class Store(ForkAware):
    """Lends connections, opening the file again whenever it has to. Faults are raised as `StoreError`.

    `patience` is how many seconds to wait for a lock. After one such wait has failed, nothing waits until a
    write has gone through, so that a locked file delays a bot once.
    """

    def __init__(self, path: str | os.PathLike[str] | None, *, create: bool, patience: float) -> None:
        if path is not None and os.fspath(path) in ("", ":memory:"):
            raise CacheFileError(f"{path!r} names no file: for a throwaway cache, use a temporary folder")
        self.path = Path(default_path() if path is None else path).expanduser().absolute()
        self._create = create
        self._patience = patience
        self._jammed = False
        self.is_damaged = False
        self.closed = False
        self._file_id: tuple[int, int] | None = None
        self._start_afresh()
        super().__init__()

    def _start_afresh(self) -> None:
        self._write_lock = threading.RLock()
        self._pool_lock = threading.RLock()
        self._writer: apsw.Connection | None = None
        self._idle: queue.SimpleQueue[apsw.Connection] = queue.SimpleQueue()
        self._readers = 0

    def open(self) -> None:
        """Open the file now, to learn at once if it cannot be."""
        with self.read():
            pass

    def peek(self, sql: str, bindings: tuple[Any, ...]) -> list[Any] | None:
        """Run one query if that takes no waiting, else return None. An event loop may call this."""
        try:
            db = self._idle.get_nowait()
        except queue.Empty:
            return None
        try:
            return db.execute(sql, bindings).fetchall()
        except _FAULTS:
            return None
        finally:
            self._idle.put(db)

    @contextlib.contextmanager
    def read(self) -> Iterator[apsw.Connection]:
        """Lend a connection that sees one snapshot and never takes the write lock."""
        with self._translating_faults():
            db = self._borrow()
            try:
                db.set_busy_handler(self._waiting())
                with _transaction(db, "BEGIN; PRAGMA user_version"):
                    yield db
            finally:
                db.set_busy_handler(None)
                self._idle.put(db)

    @contextlib.contextmanager
    def write(self) -> Iterator[apsw.Connection]:
        """Lend the writer inside a transaction, which commits unless the block raises."""
        with self.maintain() as db, _transaction(db, "BEGIN IMMEDIATE"):
            yield db
        self._jammed = False

    @contextlib.contextmanager
    def maintain(self) -> Iterator[apsw.Connection]:
        """Lend the writer outside a transaction, for VACUUM and the like."""
        with self._translating_faults():
            waiting = self._waiting()
            if not self._write_lock.acquire(timeout=self._patience):
                raise StoreError(f"{self.path}: another thread has been writing for too long")
            try:
                self._writer = self._writer or self._open_writer(waiting)
                self._writer.set_busy_handler(waiting)
                yield self._writer
            finally:
                self._write_lock.release()

    def checkpoint(self) -> None:
        """Move the log into the file without holding up a writer, so that no request has to."""
        with self._translating_faults():
            db = self._borrow()
            try:
                db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
            finally:
                self._idle.put(db)

    def was_replaced(self) -> bool:
        """Whether the path no longer names the file that is open."""
        return self._file_id is not None and self._file_id != _identify(self.path)

    def disconnect(self) -> None:
        """Close every connection. The next use opens the path anew."""
        with self._pool_lock, self._write_lock:
            with contextlib.suppress(queue.Empty):
                while self._readers:
                    self._idle.get(timeout=self._patience).close(force=True)
                    self._readers -= 1
            if self._writer:
                self._writer.close(force=True)
            self._writer = self._file_id = None
            self.is_damaged = False

    def close(self) -> None:
        self.closed = True
        self.disconnect()

    def before_fork(self) -> None:
        # A connection carried across a fork loses writes, even if the child only closes it.
        self._pool_lock.acquire()
        self._write_lock.acquire()
        self.disconnect()

    def after_fork(self, *, child: bool) -> None:
        if child:
            self._start_afresh()
        else:
            self._write_lock.release()
            self._pool_lock.release()

    def _borrow(self) -> apsw.Connection:
        give_up_at = time.monotonic() + self._patience
        with contextlib.suppress(queue.Empty):
            return self._idle.get_nowait()
        while time.monotonic() < give_up_at:
            with self._pool_lock:
                if self._readers < MAX_READERS:
                    if not self._writer:
                        with self.maintain():  # the writer checks and migrates the file
                            pass
                    db = self._connect()
                    self._readers += 1
                    return db
            with contextlib.suppress(queue.Empty):
                return self._idle.get(timeout=50 * _RETRY_SECONDS)
        raise StoreError(f"{self.path}: no connection came free")

    def _open_writer(self, waiting: "_Waiting") -> apsw.Connection:
        self._find_or_create()
        with contextlib.ExitStack() as on_failure:
            db = on_failure.enter_context(contextlib.closing(self._connect()))
            db.set_busy_handler(waiting)
            if not schema.version(db):
                if not self._create:
                    raise CacheFileError(f"{self.path} is empty, not a sqlitecache file")
                with contextlib.suppress(PermissionError):
                    self.path.chmod(0o600)
            _switch_to_wal(db, waiting)
            while schema.next_step(db):
                with _transaction(db, "BEGIN IMMEDIATE"):
                    # Asked again under the lock: another process may have taken the step.
                    db.execute(schema.next_step(db) or "").fetchall()
            # The housekeeper checkpoints; SQLite's own limit is only a backstop.
            db.execute(
                "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;"
                " PRAGMA wal_autocheckpoint = 8000; PRAGMA journal_size_limit = 4000000"
            ).fetchall()
            schema.prepare_writer(db)
            on_failure.pop_all()
        self._file_id = _identify(self.path)
        return db

    def _find_or_create(self) -> None:
        if self.closed:
            raise StoreError(f"{self.path}: the cache is closed")
        if self.path.is_dir():
            raise CacheFileError(f"{self.path} is a folder: name a file in it")
        with _creating:
            if self.path.exists():
                return
            if not self._create:
                raise CacheFileError(f"there is no cache at {self.path}: pass --db, or set SQLITECACHE_DB")
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.touch(mode=0o600)

    def _connect(self) -> apsw.Connection:
        db = apsw.Connection(str(self.path), flags=apsw.SQLITE_OPEN_READWRITE)
        # Found, not imported: importing sqlite_vec brings in NumPy, which exact-only callers never need.
        package = importlib.util.find_spec("sqlite_vec")
        if package and package.origin:
            db.enable_load_extension(True)
            with contextlib.suppress(apsw.ExtensionLoadingError):  # the semantic tier reports it when needed
                db.load_extension(str(Path(package.origin).with_name("vec0")))
            db.enable_load_extension(False)
        return db

    def _waiting(self) -> "_Waiting":
        return _Waiting(0 if self._jammed else self._patience)

    @contextlib.contextmanager
    def _translating_faults(self) -> Iterator[None]:
        try:
            yield
        except _FAULTS as error:
            self._jammed |= isinstance(error, apsw.BusyError)
            self.is_damaged |= isinstance(error, apsw.NotADBError | apsw.CorruptError)
            damaged = isinstance(error, apsw.NotADBError)
            raise StoreError(f"{self.path}: {'damaged, or not a sqlitecache file' if damaged else error}") from error


class _Waiting:
    """A busy handler that polls evenly. SQLite's own backs off, and then starves beside a busy writer."""

    def __init__(self, seconds: float) -> None:
        self._give_up_at = time.monotonic() + seconds

    def __call__(self, _attempts: int) -> bool:
        if time.monotonic() >= self._give_up_at:
            return False
        time.sleep(_RETRY_SECONDS)
        return True


@contextlib.contextmanager
def _transaction(db: apsw.Connection, begin: str) -> Iterator[None]:
    try:
        db.execute(begin).fetchall()
        yield
        db.execute("COMMIT")
    finally:
        if db.in_transaction:
            db.execute("ROLLBACK")


def _switch_to_wal(db: apsw.Connection, waiting: _Waiting) -> None:
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL").fetchall()
        except apsw.BusyError:  # this statement ignores the busy handler
            if not waiting(0):
                raise
        else:
            return


def _identify(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
