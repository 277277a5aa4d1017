"""The background thread that writes statistics and keeps the file bounded. It never calls a model."""

import itertools
import math
import threading
import time
from collections.abc import Callable

from .._rules.events import Event
from .._rules.forks import ForkAware
from .._rules.policy import HOUR
from .._store import Store, upkeep
from .meter import Meter

_TICK = 1.0  # seconds
_TIDY_EVERY = 60
_STORES_PER_TICK = 500  # more than this wakes it early
_WORK_PER_TICK = 0.25  # seconds
_CLOCK_JUMP = 300  # seconds
_STEADY_FOR = 2 * HOUR  # until a clock is believed with no traffic to vouch for it
_PAUSE = 0.002  # between transactions, so that requests get the write lock


class Housekeeper(ForkAware):
    def __init__(self, store: Store, meter: Meter, clock: Callable[[], float], max_size: int) -> None:
        self._store, self._meter, self._clock, self._max_size = store, meter, clock, max_size
        self._stores = itertools.count(1)
        self._tidied_at = -math.inf
        self._clock_offset = self._steady_since = math.inf
        self._stopping = False
        self.after_fork(child=True)
        super().__init__()

    def after_fork(self, *, child: bool) -> None:
        if child and not self._stopping:
            self._wake = threading.Event()
            self._thread = threading.Thread(target=self._run, name="sqlitecache", daemon=True)
            self._thread.start()

    def note_store(self) -> None:
        if not next(self._stores) % _STORES_PER_TICK:
            self._wake.set()

    def stop(self) -> None:
        """Take one last turn, which is the only one that a short-lived process gets, and close the file."""
        self._stopping = True
        self._wake.set()
        if threading.current_thread() is not self._thread:  # the garbage collector may run on any thread
            self._thread.join()

    def _run(self) -> None:
        last_turn = False
        while not last_turn:
            self._wake.wait(_TICK)
            self._wake.clear()
            last_turn = self._stopping
            try:
                self._take_turn()
            except Exception as error:  # noqa: BLE001 - without this thread, counts and the file would grow for ever
                self._meter.log_once(Event.FILE_FAULT, error)
        self._store.close()

    def _take_turn(self) -> None:
        with self._meter.lock:
            self._meter.add_up()  # first, so that memory stays bounded while the file is failing
        self._store.follow_path()
        now = self._clock()
        self._meter.flush(self._store, now)
        self._store.checkpoint()
        tidy = abs(now - self._tidied_at) >= _TIDY_EVERY
        sure, stop_at = self._time_surely_reached(now), time.monotonic() + _WORK_PER_TICK
        for _ in itertools.chain(
            upkeep.sweep(self._store, now, self._max_size, expired_by=sure),
            upkeep.tidy(self._store, sure) if tidy else (),
        ):
            if time.monotonic() > stop_at:
                self._wake.set()  # carry on after the next flush
                return
            time.sleep(_PAUSE)
        if tidy:
            self._tidied_at = now

    def _time_surely_reached(self, now: float) -> float:
        """Nothing is deleted on the word of a clock that may have jumped ahead, and may come back."""
        ticks = time.monotonic()
        if abs(now - ticks - self._clock_offset) > _CLOCK_JUMP:
            self._steady_since = ticks
        self._clock_offset = now - ticks
        if ticks - self._steady_since >= _STEADY_FOR:
            return now
        with self._store.read() as db:
            return upkeep.time_shown_by_traffic(db, now)
