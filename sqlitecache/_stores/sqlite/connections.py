"""Connections to one file: a few readers, and one writer that the process's threads share."""

import contextlib
import functools
import importlib.util
import os
import queue
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import apsw

from ..._rules.forks import ForkAware, notice_fork
from ..._rules.outputs import companions
from ..interface import CacheFileError, Store, StoreError
from . import files, schema

MAX_READERS = 32
_RETRY_SECONDS = 0.001
_FAULTS = (apsw.Error, OSError, UnicodeDecodeError)
# A connection remembers what it read, and that the file was read-only, even once the file is mended.
_LASTING_FAULTS = (apsw.NotADBError, apsw.CorruptError, apsw.ReadOnlyError)
_PLAIN_WORDS: dict[type, str] = {
    apsw.NotADBError: "damaged, or not a sqlitecache file",
    apsw.CorruptError: "damaged: move it aside, or restore a backup",
}
_WAIT_FOR_READERS = 30  # seconds


Bindings = tuple[Any, ...] | Mapping[str, Any]


def rows(db: apsw.Connection, sql: str, bindings: Bindings = ()) -> list[Any]:
    """Read to the end, since an unfinished cursor would hold an old snapshot."""
    return db.execute(sql, bindings).fetchall()


class _Connection(apsw.Connection):
    @functools.cached_property
    def kept_cursor(self) -> apsw.Cursor:
        """Making one for each exact hit would add a twentieth to its time."""
        return self.cursor()


class Connections(ForkAware, Store):
    """Lends connections, opening the file again whenever it has to. Faults are raised as `StoreError`.

    `patience` is how many seconds to wait for a lock. After one such wait has failed, nothing waits until a
    write has gone through, so that a locked file delays a bot once.
    """

    path: Path

    def __init__(self, path: str | os.PathLike[str], create: bool, patience: float, inspect: bool) -> None:
        if os.fspath(path) in ("", ":memory:"):
            raise CacheFileError(f"{path!r} names no file: for a throwaway cache, use a temporary folder")
        self.path = Path(path).expanduser().absolute()
        self._create, self._inspect = create, inspect
        self._copy: tempfile.TemporaryDirectory[str] | None = None  # holds an upgraded copy of an older file
        self._inherited: list[object] = []
        self._patience = patience
        self._jammed = False
        self._must_reopen = False
        self.closed = False
        self._files: files.OpenFiles | None = None
        super().__init__()

    def start_afresh(self) -> None:
        if self._files:
            self._close_inherited()
        self._write_lock = threading.RLock()
        self._pool_lock = threading.RLock()
        self._writer: apsw.Connection | None = None
        self._idle: queue.SimpleQueue[_Connection] = queue.SimpleQueue()
        self._readers = 0

    @functools.cached_property
    def can_search(self) -> bool:
        with self.read() as db:
            return schema.can_search(db)

    def exists(self) -> bool:
        return self.path.exists() and bool(self.path.is_dir() or self.path.stat().st_size)

    def reopened(self, patience: float) -> Store:
        return type(self)(self.path, False, patience, True)

    def query(self, sql: str, bindings: Bindings = ()) -> list[Any]:
        with self._reader() as db:
            return rows(db, sql, bindings)

    def row_at_once(self, sql: str, bindings: Bindings) -> Any:
        """Return a query's one row if that takes no waiting, else None. An event loop may call this."""
        idle = self._idle
        try:
            db = idle.get_nowait()
        except queue.Empty:
            return None
        try:
            return db.kept_cursor.execute(sql, bindings).get
        except _FAULTS:
            vars(db).pop("kept_cursor", None)  # unfinished, it would hold an old snapshot
            return None
        finally:
            idle.put(db)

    @contextlib.contextmanager
    def read(self) -> Iterator[apsw.Connection]:
        """Lend a connection that sees one snapshot and never takes the write lock."""
        with self._reader() as db, _transaction(db, "BEGIN; PRAGMA user_version"):
            yield db

    @contextlib.contextmanager
    def write(self) -> Iterator[apsw.Connection]:
        """Lend the writer inside a transaction, which commits unless the block raises."""
        with self.maintain() as db, _transaction(db, "BEGIN IMMEDIATE"):
            yield db
        self._jammed = False

    @contextlib.contextmanager
    def write_durably(self) -> Iterator[apsw.Connection]:
        """`write`, but wait for the disk: a power cut may cost a stored answer, but must not undo a correction."""
        with self.maintain() as db:
            db.pragma("synchronous", "FULL")
            try:
                with self.write():
                    yield db
            finally:
                db.pragma("synchronous", "NORMAL")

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

    @contextlib.contextmanager
    def as_it_is(self) -> Iterator[apsw.Connection]:
        """Lend a connection outside a transaction to the file itself, never to its upgraded copy."""
        with self._translating_faults(), contextlib.closing(self._connect(self.path)) as db:
            db.set_busy_handler(self._waiting())
            files.write_log_on_close(db, allowed=not companions(self.path)[0].exists())
            yield db

    def open(self) -> None:
        with self._write_lock:
            replaced = self._files is not None and self._files.were_replaced()
        if replaced or self._must_reopen:
            self.disconnect()
        try:
            with self.read() as db:
                schema.version(db)
        except CacheFileError:
            self.disconnect()
            raise

    def disconnect(self) -> None:
        """Close every connection. The next use opens the path anew."""
        with self._pool_lock:
            # Readers go back to the queue they came from, so none is lent again while this waits for the rest.
            idle, self._idle = self._idle, queue.SimpleQueue()
            readers, self._readers = self._readers, 0
            with contextlib.suppress(queue.Empty):
                for _ in range(readers):
                    idle.get(timeout=_WAIT_FOR_READERS).close(force=True)
            with self._write_lock, contextlib.suppress(*_FAULTS):
                open_files, self._files, self._writer, self._must_reopen = self._files, None, None, False
                if open_files:
                    open_files.close()

    def close(self) -> None:
        self.closed = True
        self.disconnect()
        if self._copy:
            self._copy.cleanup()

    def before_fork(self) -> None:
        # A connection carried across a fork loses writes, even if the child only closes it.
        self._pool_lock.acquire()
        self.disconnect()
        self._write_lock.acquire()
        self.disconnect()  # a writer may have come in between

    def _close_inherited(self) -> None:
        """After a fork that gave no warning. Until these are closed, SQLite thinks it holds the parent's locks."""
        inherited = [self._writer, *(self._idle.get() for _ in range(self._idle.qsize()))]
        if len(inherited) > self._readers and self._write_lock.acquire(blocking=False):
            for db in filter(None, inherited):
                files.write_log_on_close(db, allowed=False)
                db.close(force=True)
        else:  # one was in use, and closing it could undo what the parent is writing
            self._inherited += inherited
        self._files = None

    def after_fork(self) -> None:
        self._write_lock.release()
        self._pool_lock.release()

    @contextlib.contextmanager
    def _reader(self) -> Iterator[apsw.Connection]:
        with self._translating_faults():
            db, idle = self._borrow()
            try:
                db.set_busy_handler(self._waiting())
                yield db
            finally:
                db.set_busy_handler(None)
                idle.put(db)

    def _borrow(self) -> tuple[_Connection, queue.SimpleQueue[_Connection]]:
        """Return a reader, and the queue that it goes back to."""
        give_up_at, idle = time.monotonic() + self._patience, self._idle
        with contextlib.suppress(queue.Empty):
            return idle.get_nowait(), idle
        while (left := give_up_at - time.monotonic()) > 0 and self._pool_lock.acquire(timeout=left):
            try:
                idle = self._idle
                if self._readers < MAX_READERS:
                    if not self._writer:
                        with self.maintain():  # the writer checks and migrates the file
                            pass
                    db = self._connect()
                    self._readers += 1
                    return db, idle
            finally:
                self._pool_lock.release()
            with contextlib.suppress(queue.Empty):
                return idle.get(timeout=50 * _RETRY_SECONDS), idle
        raise StoreError(f"{self.path}: no connection came free")

    def _open_writer(self, waiting: "_Waiting") -> apsw.Connection:
        if self.closed:
            raise StoreError(f"{self.path}: the cache is closed")
        if self._inherited:
            raise StoreError(f"{self.path}: this process was forked while the file was in use; restart it")
        files.find_or_create(self.path, create=self._create)
        has_log = companions(self.path)[0].exists()
        with contextlib.ExitStack() as on_failure:
            db = on_failure.enter_context(contextlib.closing(self._connect()))
            db.set_busy_handler(waiting)
            files.write_log_on_close(db, allowed=not has_log)  # a file that is refused stays as it was
            if not schema.version(db):
                if not self._create:
                    raise CacheFileError(f"{self.path} is empty, not a sqlitecache file")
                with contextlib.suppress(PermissionError):
                    self.path.chmod(0o600)
            if not self._inspect:
                _switch_to_wal(db, waiting)
            elif schema.next_step(db) and not self._copy:
                self._copy = tempfile.TemporaryDirectory(prefix="sqlitecache-")
                copy = apsw.Connection(str(self._opened))
                with contextlib.closing(copy), copy.backup("main", db, "main") as backup:
                    backup.step()
                return self._open_writer(waiting)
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
            files.write_log_on_close(db, allowed=not (self._inspect and has_log))
            self._files = files.OpenFiles(self._opened, db)
            on_failure.pop_all()
        return db

    @property
    def _opened(self) -> Path:
        return Path(self._copy.name, self.path.name) if self._copy else self.path

    def _connect(self, path: Path | None = None) -> _Connection:
        db = _Connection(str(path or self._opened), flags=apsw.SQLITE_OPEN_READWRITE)
        files.write_log_on_close(db, allowed=False)  # only the writer knows whether that is safe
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
        notice_fork()
        try:
            yield
        except _FAULTS as error:
            self._jammed |= isinstance(error, apsw.BusyError)
            self._must_reopen |= isinstance(error, _LASTING_FAULTS)
            raise StoreError(f"{self.path}: {_PLAIN_WORDS.get(type(error), error)}") from error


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
