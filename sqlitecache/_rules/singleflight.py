"""One piece of work per key at a time, for threads and asyncio tasks alike."""

import math
import threading
from collections.abc import Hashable, Sequence
from concurrent.futures import Future
from typing import Generic, NamedTuple, TypeVar

Outcome = TypeVar("Outcome")


class Caller(NamedTuple):
    thread: int
    task: object = None  # its asyncio task, if it has one

    def would_stall(self, leader: "Caller") -> bool:
        """Whether the leader cannot go on while this caller waits."""
        return self.thread == leader.thread and (self.task is None or leader.task in (None, self.task))


class Flight(Generic[Outcome]):
    """The leader's work under way. Its future gives the outcome, or None when a waiter should take over."""

    future: Future[Outcome | None]  # made for the first waiter, since most flights have none

    def __init__(self, key: Hashable, leader: Caller) -> None:
        self.key = key
        self.leader = leader
        self.idle_since = math.inf  # a monotonic time, while the work waits for its own caller
        self.awaited = False
        self._waits_for: list[Flight[Outcome]] = []

    def may_be_awaited_by(self, held: "Sequence[Flight[Outcome]]") -> bool:
        """Note that the leader of `held` is about to wait for this flight. False if that would be a deadlock."""
        for flight in held:
            flight._waits_for.append(self)
        ahead, seen = [self], set()
        while ahead:
            if (flight := ahead.pop()) not in seen and not flight.future.done():
                seen.add(flight)
                ahead.extend(flight._waits_for)
        return seen.isdisjoint(held)


class Singleflight(Generic[Outcome]):
    def __init__(self) -> None:
        # Re-entrant, because a leader may be landed by the garbage collector at any point.
        self._lock = threading.RLock()
        self._flights: dict[Hashable, Flight[Outcome]] = {}

    def __len__(self) -> int:
        return len(self._flights)

    def join(self, key: Hashable, caller: Caller) -> tuple[Flight[Outcome], bool]:
        """Return the key's flight, and whether the caller has just become its leader."""
        fresh: Flight[Outcome] = Flight(key, caller)
        with self._lock:
            flight = self._flights.setdefault(key, fresh)
            if flight is not fresh and not flight.awaited:
                flight.future = Future()
                # A running future cannot be cancelled, so one waiter that gives up does not stop the rest.
                flight.future.set_running_or_notify_cancel()
                flight.awaited = True
        return flight, flight is fresh

    def land(self, flight: Flight[Outcome], outcome: Outcome | None) -> None:
        """Release the waiters. Only the first landing of a flight counts."""
        with self._lock:
            if self._flights.get(flight.key) is not flight:
                return
            del self._flights[flight.key]
        if flight.awaited:
            flight.future.set_result(outcome)
