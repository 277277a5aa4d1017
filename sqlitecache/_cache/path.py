"""One request, up to the model call: the exact tier, singleflight, then the rest of the file."""

import asyncio
import math
import threading
import time
from collections.abc import Callable
from functools import partial

from .._rules.events import Event
from .._rules.forks import ForkAware
from .._rules.keys import ResultId
from .._rules.limits import MAX_TEXT_CHARS
from .._rules.requests import Request
from .._rules.singleflight import Caller, Flight, Singleflight
from .._rules.values import Result, from_json, storable
from .._store import Store, entries
from .._store.entries import Found
from .._store.tallies import Served
from . import drivers
from .drivers import AsyncDriver, Steps, Wait
from .housekeeper import Housekeeper
from .meter import Meter
from .miss import ALONE, Miss, Outcome, flights_held
from .tiers import Lookup, Tiers

_EXACT = "The same question was answered before."
_NEGATIVE = "The model could not answer the same question a short while ago."
_SHARED = "The same question was being answered for another caller."
_MAX_IDLE = 2.0  # seconds


class RequestPath(ForkAware):
    """`begin` gives a `Result`, or a `Miss` that the caller settles once it has asked the model."""

    def __init__(
        self,
        store: Store,
        tiers: Tiers,
        meter: Meter,
        housekeeper: Housekeeper,
        clock: Callable[[], float],
        max_wait: float,
    ) -> None:
        self.store, self.tiers, self.meter, self.housekeeper, self.clock = store, tiers, meter, housekeeper, clock
        self.driver = AsyncDriver()
        self.flights: Singleflight[Outcome] = Singleflight()
        self._max_wait = max_wait
        super().__init__()

    def after_fork(self, *, child: bool) -> None:
        if child:  # the leaders are in the parent
            self.flights = Singleflight()

    def begin(
        self, request: Request, started: float, *, share: bool = True, patience: float = math.inf
    ) -> Result | Miss:
        """`started` is a `perf_counter` time. Pass `share=False` if the miss might never be settled.

        `patience` caps the seconds spent waiting for another caller's model call.
        """
        return self._exact(request, started) or drivers.run(
            self._steps(request, started, Caller(threading.get_ident()), share, patience)
        )

    async def abegin(
        self, request: Request, started: float, *, share: bool = True, patience: float = math.inf
    ) -> Result | Miss:
        return self._exact(request, started) or await self.driver.run(
            self._steps(request, started, Caller(threading.get_ident(), asyncio.current_task()), share, patience)
        )

    def _exact(self, request: Request, started: float) -> Result | None:
        now = self.clock()
        found = entries.peek(self.store, now, request.slot, request.key)
        return self._serve(request, found, Event.EXACT, _EXACT, started, now) if found else None

    def _steps(
        self, request: Request, started: float, caller: Caller, share: bool, patience: float
    ) -> Steps[Result | Miss]:
        if self.store.closed:
            raise ValueError("the cache is closed")
        if not request.key:
            return Miss(self, request, why_unkeyed(request), None, started)
        give_up_at = time.monotonic() + min(2 * self._max_wait, patience)
        while share and request.options.expects_to_store and (left := give_up_at - time.monotonic()) > 0:
            # A stricter caller must not share a semantic hit that its own gate would refuse.
            flight, leading = self.flights.join((request.key, request.options.declared_type), caller)
            if leading:
                return (yield from self._look_up(request, flight, started))
            if caller.would_stall(flight.leader) or not flight.may_be_awaited_by(flights_held.get()):
                break
            yield from _wait_for(flight, min(left, self._max_wait))
            self.flights.land(flight, None)  # takes over from a leader that hangs
            outcome = flight.future.result()
            if isinstance(outcome, Exception):
                self.note_end(request, request.options.category, Event.SHARED, started)
                raise outcome
            if isinstance(outcome, tuple):
                return self._serve(request, outcome, Event.SHARED, _SHARED, started, self.clock())
            if outcome is ALONE:
                break
        return (yield from self._look_up(request, None, started))

    def _look_up(self, request: Request, flight: Flight[Outcome] | None, started: float) -> Steps[Result | Miss]:
        # This looks at the exact tier again: an earlier leader may have stored and left since the first look.
        try:
            lookup: Lookup = self.tiers.glance(request) or (yield partial(self.tiers.look_up, request))
        except BaseException:
            self.land(flight, None)
            raise
        if not (found := lookup.found):
            return Miss(self, request, lookup, flight, started)
        now = self.clock()
        if lookup.event == Event.SEMANTIC:
            found = (str(ResultId.parse(found[0])._replace(asked=request.slot)), *found[1:])
            scope = request.scope and storable(request.scope)
            sample = Served(found[0], now, request.options.route.task, scope, found[3], storable(request.typed))
            self.meter.served.append((sample, lookup.latest_order or 0))
        self.land(flight, found)
        return self._serve(request, found, lookup.event, lookup.reason or _EXACT, started, now)

    def land(self, flight: Flight[Outcome] | None, outcome: Outcome | None) -> None:
        if flight:
            self.flights.land(flight, outcome)

    def note_end(self, request: Request, category: str | None, event: Event, started: float) -> None:
        self.meter.finished.append(
            (self.clock(), request.options.route.task, category, event, time.perf_counter() - started, 0, 0)
        )

    def _serve(self, request: Request, found: Found, event: Event, reason: str, started: float, now: float) -> Result:
        result_id, value, negative, category, tokens, envelope = found
        options = request.options
        if negative:
            if event is not Event.SHARED:
                event, reason = Event.NEGATIVE, _NEGATIVE
            served = options.rule.fallback_for(request.typed, from_json(value))
        else:
            served = from_json(value)
        slot = request.slot if event is not Event.SEMANTIC else ResultId.parse(result_id).source
        self.meter.finished.append(
            (now, options.route.task, category, event, time.perf_counter() - started, slot, tokens)
        )
        return Result(served, event._value_, result_id, reason, bool(negative), envelope)  # type: ignore[arg-type]


def why_unkeyed(request: Request) -> Lookup:
    options = request.options
    if options.too_large or len(request.typed) > MAX_TEXT_CHARS:
        return Lookup(Event.TOO_LARGE, options.too_large or f"the text is longer than {MAX_TEXT_CHARS:,} characters")
    return Lookup(Event.GATE, "its ttl is 0" if options.ttl == 0 else "a personal answer is cached only inside a scope")


def _wait_for(flight: Flight[Outcome], seconds: float) -> Steps[None]:
    """Wait until the flight lands, the time is up, or nobody has read its stream for a while."""
    until = time.monotonic() + seconds
    while not flight.future.done() and (left := min(until, flight.idle_since + _MAX_IDLE) - time.monotonic()) > 0:
        yield Wait(flight.future, min(left, _MAX_IDLE))
