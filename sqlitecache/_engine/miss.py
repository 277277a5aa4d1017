"""What a caller holds while it asks the model."""

import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from .._rules.events import Event
from .._rules.requests import Request
from .._rules.values import Answer, Result
from .admission import entry_id
from .decision import Decision, sentence
from .drivers import AsyncDriver
from .meter import Meter
from .singleflight import ALONE, Flight, Landing, flights_held


class Conclusion(NamedTuple):
    result: Result
    landing: Landing  # for the waiters
    event: Event
    category: str | None


class Miss:
    """A request that needs the model. Settle it with `finish`, `skip` or `fail`; only the first counts.

    Call the model inside `with miss:`, which settles it if the call raises. One that is dropped hands over to a waiter.
    """

    def __init__(
        self,
        request: Request,
        decision: Decision,
        flight: Flight | None,
        started: float,
        conclude: Callable[[Request, Decision, Answer, str | None, int], Conclusion],
        meter: Meter,
        driver: AsyncDriver,
    ) -> None:
        self.request, self.decision, self._flight, self._started = request, decision, flight, started
        self._conclude, self._meter, self._driver = conclude, meter, driver
        self._settled = False

    @property
    def reason(self) -> str:
        return sentence(self.decision.reason)

    def __enter__(self) -> None:
        self._token = flights_held.set((*flights_held.get(), self._flight)) if self._flight else None

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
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
            self._meter.count(self.request, Event.MODEL_ERROR)
        self._settle(error if share and isinstance(error, Exception) else None)

    def skip(self, value: Any, why: str) -> Result:
        """Pass on a reply that may be neither stored nor shared."""
        self._settle(ALONE)
        return Result(value, "model", entry_id(self.request, ""), sentence(self.decision.reason, why))

    def finish(self, reply: Any, envelope: str | None = None, tokens: int = 0) -> Result:
        """Store what the model returned, with the provider's whole reply and its cost if an integration has them."""
        try:
            answer = reply if isinstance(reply, Answer) else Answer(reply)
            conclusion = self._conclude(self.request, self.decision, answer, envelope, tokens)
        except BaseException as error:
            self.fail(error)
            raise
        self._settle(conclusion.landing, conclusion.event, conclusion.category)
        return conclusion.result

    async def afinish(self, reply: Any, envelope: str | None = None, tokens: int = 0) -> Result:
        return await self._driver.offload(partial(self.finish, reply, envelope, tokens))

    def _settle(self, landing: Landing, event: Event | None = None, category: str | None = None) -> None:
        if not self._settled:
            self._settled = True
            if self._flight:
                self._flight.land(landing)
            self._meter.note_end(self.request, event or self.decision.event, self._started, category)
