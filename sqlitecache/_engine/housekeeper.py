"""The background thread that writes statistics and keeps the store bounded. It never calls a model."""

import itertools
import threading
import time
from collections.abc import Callable

from .._rules.events import Event
from .._rules.forks import ForkAware, notice_fork
from .._stores import Store
from .meter import Meter

DEFAULT_MAX_SIZE, MIN_SIZE = 1_000_000_000, 1_000_000  # bytes
_TICK = 1.0  # seconds
_STORES_PER_TICK = 500  # more than this wakes it early
_WORK_PER_TICK = 0.25  # seconds
_PAUSE = 0.002  # between transactions, so that requests get the write lock


class Housekeeper(ForkAware):
    def __init__(self, store: Store, meter: Meter, clock: Callable[[], float]) -> None:
        self._store, self._meter, self._clock = store, meter, clock
        self._stores, self._running = itertools.count(1), False
        super().__init__()

    def start(self, max_size: int = DEFAULT_MAX_SIZE) -> None:
        self.max_size, self._running = max_size, True
        self.start_afresh()

    def start_afresh(self) -> None:
        self._wake = threading.Event()
        self._thread: threading.Thread | None = None
        if self._running:
            self._thread = threading.Thread(target=self._run, name="sqlitecache", daemon=True)
            self._thread.start()

    def note_store(self) -> None:
        if not next(self._stores) % _STORES_PER_TICK:
            self._wake.set()

    def stop(self) -> None:
        """Take one last turn, which is the only one that a short-lived process gets, and close the store."""
        self._running = False
        notice_fork()
        self._wake.set()
        if not self._thread:
            self._store.close()
        elif threading.current_thread() is not self._thread:  # the garbage collector may run on any thread
            self._thread.join()

    def _run(self) -> None:
        last_turn = False
        while not last_turn:
            self._wake.wait(_TICK)
            self._wake.clear()
            last_turn = not self._running
            try:
                self._take_turn()
            except Exception as error:  # noqa: BLE001 - without this thread, counts and the file would grow for ever
                self._meter.log_once(Event.FILE_FAULT, error)
        self._store.close()

    def _take_turn(self) -> None:
        self._meter.add_up()  # first, so that memory stays bounded while the store is failing
        self._store.open()
        self._meter.flush()
        stop_at = time.monotonic() + _WORK_PER_TICK
        for _ in self._store.upkeep(self._clock(), self.max_size):
            if time.monotonic() > stop_at:
                self._wake.set()  # carry on after the next flush
                return
            time.sleep(_PAUSE)
