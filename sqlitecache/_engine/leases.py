"""One model call per key across machines: a flight's leader also takes the store's lease."""

import contextlib
import queue
import secrets
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from .._rules.forks import ForkAware
from .._rules.requests import Request
from .._stores import Store
from .drivers import Steps, pause
from .singleflight import Flight

_LIFETIME = 3.0  # seconds that a lease outlasts its holder
_RENEW_EVERY = 1.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.005, 0.05


class _Lease(NamedTuple):
    slot: int
    holder: str
    flight: Flight
    keep_until: float  # after that a caller elsewhere takes over, as one here would


class Leases(ForkAware):
    """A thread renews and releases them, since a flight may land on an event loop or in the garbage collector."""

    def __init__(self, store: Store, clock: Callable[[], float], max_wait: float) -> None:
        self._store, self._clock, self._max_wait = store, clock, max_wait
        super().__init__()

    def start_afresh(self) -> None:
        self._lock, self._held = threading.Lock(), set[_Lease]()
        self._landings: queue.SimpleQueue[None] = queue.SimpleQueue()

    def take_turn(self, request: Request, flight: Flight, give_up_at: float) -> Steps[bool]:
        """Wait until this caller may ask the model. Return whether another machine may have answered meanwhile."""
        waited, seconds = False, _FIRST_PAUSE
        while True:
            leading, answered = yield partial(self._try, request, flight)
            if leading or answered or (left := give_up_at - time.monotonic()) <= 0:
                return bool(waited or answered)
            yield pause(min(seconds, left))
            waited, seconds = True, min(2 * seconds, _LONGEST_PAUSE)

    def _try(self, request: Request, flight: Flight) -> tuple[bool, bool]:
        lease = _Lease(request.slot, secrets.token_hex(8), flight, time.monotonic() + self._max_wait)
        try:
            if leading := self._store.lease(lease.slot, lease.holder, _LIFETIME):
                self._hold(lease)
        except Exception:  # noqa: BLE001 - whatever went wrong, the caller is owed the model's answer
            return True, False
        # After the lease, since its last holder stored the answer before letting go.
        return leading, self._store.find(request, self._clock()) is not None

    def _hold(self, lease: _Lease) -> None:
        lease.flight.on_landing = partial(self._landings.put, None)
        with self._lock:
            if not self._held:
                threading.Thread(target=self._keep, name="sqlitecache-leases", daemon=True).start()
            self._held.add(lease)

    def _keep(self) -> None:
        renew_at = time.monotonic() + _RENEW_EVERY
        while True:
            with contextlib.suppress(queue.Empty):
                self._landings.get(timeout=max(0, renew_at - time.monotonic()))
            if renewing := time.monotonic() >= renew_at:
                renew_at = time.monotonic() + _RENEW_EVERY
            with self._lock:
                held = list(self._held)
            ended = [lease for lease in held if not self._tend(lease, renewing)]
            with self._lock:
                self._held.difference_update(ended)
                if not self._held:
                    return

    def _tend(self, lease: _Lease, renewing: bool) -> bool:
        """Return whether it is still held."""
        flight = lease.flight
        over = flight.landed or time.monotonic() > min(lease.keep_until, flight.abandoned_at)
        with contextlib.suppress(Exception):  # whatever the store does, the lease runs out by itself
            if over:
                self._store.release(lease.slot, lease.holder, alone=flight.unshared)
            elif renewing:
                self._store.lease(lease.slot, lease.holder, _LIFETIME)
        return not over
