"""One request, from the model call on: store the answer if it may be, and release the waiters."""

import enum
import math
import time
from contextvars import ContextVar
from functools import partial
from types import TracebackType
from typing import TYPE_CHECKING, Any

from .._rules.events import Event
from .._rules.limits import TooLargeError
from .._rules.requests import Request
from .._rules.singleflight import Flight
from .._rules.values import Answer, Result, from_json
from .._store.entries import Entry, Found
from . import admission
from .tiers import Lookup

if TYPE_CHECKING:
    from .path import RequestPath


class _Unshared(enum.Enum):
    ALONE = "each waiter makes its own call"


ALONE = _Unshared.ALONE
Outcome = Found | Exception | _Unshared

flights_held: ContextVar[tuple[Flight[Outcome], ...]] = ContextVar("flights_held", default=())
"""The flights whose model calls the current code runs inside."""


class Miss:
    """A request that needs the model. Settle it with `finish`, `skip` or `fail`; only the first counts.

    Call the model inside `with miss:`, which settles it if the call raises. One that is dropped hands over to a waiter.
    """

    def __init__(
        self, path: "RequestPath", request: Request, lookup: Lookup, flight: Flight[Outcome] | None, started: float
    ) -> None:
        self._path, self._request, self._lookup, self._flight, self._started = path, request, lookup, flight, started
        self._category = request.options.category
        self._settled = False

    @property
    def reason(self) -> str:
        return f"{self._lookup.reason[:1].upper()}{self._lookup.reason[1:]}."

    def __enter__(self) -> None:
        self._token = flights_held.set((*flights_held.get(), self._flight)) if self._flight else None

    def __exit__(self, _kind: object, error: BaseException | None, _trace: TracebackType | None) -> None:
        if self._token:
            flights_held.reset(self._token)
        if error:
            self.fail(error)

    def __del__(self) -> None:
        self._settle(None)

    def note_idle(self, idle: bool) -> None:
        """Say whether the reply is waiting for its reader, who may have left without closing the stream."""
        if self._flight:
            self._flight.idle_since = time.monotonic() if idle else math.inf

    def fail(self, error: BaseException | None = None, *, share: bool = True) -> None:
        """Give the waiters the model's error. After a cancellation, or with none to share, one of them takes over."""
        if isinstance(error, Exception) and not self._settled:
            self._path.meter.count(
                self._path.clock(), self._request.options.route.task, self._category, Event.MODEL_ERROR
            )
        self._settle(error if share and isinstance(error, Exception) else None)

    def skip(self, value: Any, why: str) -> Result:
        """Pass on a reply that may be neither stored nor shared."""
        self._settle(ALONE)
        return Result(value, "model", admission.entry_id(self._request, ""), self._not_stored(why))

    def finish(self, reply: Any, envelope: str | None = None, tokens: int = 0) -> Result:
        """Store what the model returned, with the provider's whole reply and its cost if an integration has them."""
        try:
            entry, result, why_not = self._prepare(
                reply if isinstance(reply, Answer) else Answer(reply), envelope, tokens
            )
            outcome: Outcome | None = ALONE
            if entry and self._request.key:
                if not self._path.tiers.keep(self._request, self._lookup, entry, storable=not why_not):
                    complained = self._lookup.complained
                    why_not = "it was reported wrong" if complained else "it was expired while the model was answering"
                    outcome = ALONE if complained else None
                elif not why_not:
                    outcome = entry.found
                    self._path.housekeeper.note_store()
        except BaseException as error:
            self.fail(error)
            raise
        self._settle(outcome)
        if why_not and self._request.key:
            result.reason = self._not_stored(why_not)
        if entry and entry.negative:
            result.value = self._request.options.rule.fallback_for(self._request.typed, entry.answer_type)
        return result

    async def afinish(self, reply: Any, envelope: str | None = None, tokens: int = 0) -> Result:
        return await self._path.driver.offload(partial(self.finish, reply, envelope, tokens))

    def _prepare(self, answer: Answer, envelope: str | None, tokens: int) -> tuple[Entry | None, Result, str | None]:
        """Return the answer as an entry, the caller's result, and why the entry may not be stored."""
        self._category = admission.category_of(self._request, answer)
        try:
            entry, why_not = admission.draft(self._request, answer, self._path.clock(), envelope, tokens)
        except TooLargeError as error:
            self._lookup.event = Event.TOO_LARGE
            return None, Result(answer.value, "model", admission.entry_id(self._request, ""), self.reason), str(error)
        result = Result(answer.value, "model", entry.id, self.reason, entry.negative)
        if type(answer.value) is not str and why_not != admission.EMPTY:
            result.value = from_json(entry.value)  # as a hit will give it: a tuple as a list, the key 1 as "1"
        return None if why_not == admission.EMPTY else entry, result, why_not

    def _not_stored(self, why: str) -> str:
        return f"{self.reason[:-1]}; the answer was not stored because {why}."

    def _settle(self, outcome: Outcome | None) -> None:
        if not self._settled:
            self._settled = True
            self._path.land(self._flight, outcome)
            self._path.note_end(self._request, self._category, self._lookup.event, self._started)
