"""One model call per key at a time, for threads and asyncio tasks alike."""

import enum
import math
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from contextvars import ContextVar
from typing import NamedTuple

from .._rules.forks import ForkAware
from .._rules.stored import Hit
from .drivers import Steps, Wait

_MAX_IDLE = 2.0  # seconds


class _Unshared(enum.Enum):
    ALONE = "each waiter makes its own call"


ALONE = _Unshared.ALONE
Landing = Hit | Exception | _Unshared | None
"""What a leader leaves its waiters. After None, one of them takes over."""

flights_held: ContextVar[tuple["Flight", ...]] = ContextVar("flights_held", default=())
"""The flights whose model calls the current code runs inside."""


class Caller(NamedTuple):
    thread: int
    task: object = None  # its asyncio task, if it has one

    def would_stall(self, leader: "Caller") -> bool:
        """Whether the leader cannot go on while this caller waits."""
        return self.thread == leader.thread and (self.task is None or leader.task in (None, self.task))


class Flight:
    """A leader's work under way."""

    future: Future[Landing]  # made for the first waiter, since most flights have none
    landed = False
    unshared = False  # it landed with nothing that another machine could use
    on_landing: Callable[[], None] | None = None  # it must not block

    def __init__(self, flights: "Singleflight", key: Hashable, leader: Caller) -> None:
        self._flights, self.key, self.leader = flights, key, leader
        self.idle_since = math.inf  # a monotonic time, while the work waits for its own caller
        self.awaited = False
        self._waits_for: list[Flight] = []

    def land(self, landing: Landing) -> None:
        """Release the waiters. Only the first landing counts."""
        if self._flights.remove(self):
            self.unshared, self.landed = landing is ALONE or isinstance(landing, Exception), True
            if self.awaited:
                self.future.set_result(landing)
            if self.on_landing:
                self.on_landing()

    @property
    def abandoned_at(self) -> float:
        return self.idle_since + _MAX_IDLE

    def would_deadlock(self) -> bool:
        """Note that the current code is about to wait for this flight, and say whether that waits for it in turn."""
        held, ahead, seen = flights_held.get(), [self], set()
        for flight in held:
            flight._waits_for.append(self)
        while ahead:
            if (flight := ahead.pop()) not in seen and not flight.future.done():
                seen.add(flight)
                ahead.extend(flight._waits_for)
        return not seen.isdisjoint(held)

    def wait(self, seconds: float) -> Steps[Landing]:
        """Wait for the landing. Take over when the time is up, or nobody has read the leader's stream for a while."""
        until = time.monotonic() + seconds
        while not self.future.done() and (left := min(until, self.abandoned_at) - time.monotonic()) > 0:
            yield Wait(self.future, min(left, _MAX_IDLE))
        self.land(None)
        return self.future.result()


class Singleflight(ForkAware):
    def __init__(self, max_wait: float) -> None:
        self._max_wait = max_wait
        super().__init__()

    def start_afresh(self) -> None:
        self._lock = threading.RLock()  # re-entrant, because the garbage collector may land a leader at any point
        self._flights: dict[Hashable, Flight] = {}

    def __len__(self) -> int:
        return len(self._flights)

    def deadline(self, patience: float) -> float:
        """Return the monotonic time at which a caller who arrives now stops waiting for others."""
        return time.monotonic() + min(2 * self._max_wait, patience)

    def take_turn(self, key: Hashable, caller: Caller, give_up_at: float) -> Steps[Flight | Hit | Exception | None]:
        """Return a flight to lead, what its leader got, or None if the caller is to go on alone."""
        while (left := give_up_at - time.monotonic()) > 0:
            flight, leading = self.join(key, caller)
            if leading:
                return flight
            if caller.would_stall(flight.leader) or flight.would_deadlock():
                break
            if (landing := (yield from flight.wait(min(left, self._max_wait)))) is not None:
                return None if landing is ALONE else landing
        return None

    def join(self, key: Hashable, caller: Caller) -> tuple[Flight, bool]:
        """Return the key's flight, and whether the caller has just become its leader."""
        fresh = Flight(self, key, caller)
        with self._lock:
            flight = self._flights.setdefault(key, fresh)
            if flight is not fresh and not flight.awaited:
                flight.future = Future()
                # A running future cannot be cancelled, so one waiter that gives up does not stop the rest.
                flight.future.set_running_or_notify_cancel()
                flight.awaited = True
        return flight, flight is fresh

    def remove(self, flight: Flight) -> bool:
        with self._lock:
            return self._flights.get(flight.key) is flight and bool(self._flights.pop(flight.key))
