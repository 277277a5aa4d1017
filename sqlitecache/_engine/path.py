"""One request, from top to bottom: key, exact, singleflight, semantic, model. A fault on the way is a miss."""

import asyncio
import inspect
import math
import threading
import time
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from .._rules.embedding import Embedder, EmbedderBusyError
from .._rules.events import Event
from .._rules.forks import notice_fork
from .._rules.keys import ResultId
from .._rules.limits import TooLargeError
from .._rules.policy import Policy
from .._rules.requests import Request, Requests
from .._rules.stored import History, Hit, Learned, Lesson, Sample, Update, Write
from .._rules.values import Answer, Result, bare, from_json, storable
from .._stores import Store
from . import admission, drivers
from .decision import Decision, closed_gate, in_view_of, sentence, unkeyed
from .drivers import AsyncDriver, Steps
from .housekeeper import Housekeeper
from .meter import Meter
from .miss import Conclusion, Miss
from .routes import RouteNotes
from .singleflight import ALONE, Caller, Flight, Landing, Singleflight

if TYPE_CHECKING:
    from .similar import Similar

_EXACT = "The same question was answered before."
_NEGATIVE = "The model could not answer the same question a short while ago."
_LOOK_FOR_FORK_EVERY = 0.001  # seconds
_SHARED = "The same question was being answered for another caller."


class Engine:
    """`request` keys a text. `begin` then gives a `Result`, or a `Miss` to settle once the model has been asked.

    `embedder` is None where only the bot has it. `on_fault` replaces counting and logging a fault, and may raise.
    """

    def __init__(
        self,
        store: Store,
        embedder: str | Embedder | None,
        clock: Callable[[], float],
        policies: Mapping[str, Policy] | None = None,
        *,
        max_wait: float = 30,
        on_fault: Callable[[Request, Event, Exception], None] | None = None,
    ) -> None:
        self.store, self.clock, self._embedder = store, clock, embedder
        self.meter, self.driver, self.flights = Meter(store, clock), AsyncDriver(), Singleflight(max_wait)
        self.housekeeper = Housekeeper(store, self.meter, clock)
        self._fault, self._routes = on_fault or self.meter.fault, RouteNotes(embedder)
        self._similar: Similar | None = None
        self._making_similar = threading.Lock()
        self._look_for_fork_at = 0.0
        # 1. Key
        self.request = Requests(policies or {}).request

    def answer(self, request: Request, call: Callable[[str], Any], started: float) -> Result:
        if isinstance(miss := self.begin(request, started), Result):
            return miss
        with miss:
            if inspect.iscoroutine(reply := call(request.typed)):
                reply.close()
                raise TypeError("call is async: use `await cache.aget_or_call(...)`")
        return miss.finish(reply)

    async def aanswer(self, request: Request, call: Callable[[str], Awaitable[Any]], started: float) -> Result:
        if isinstance(miss := await self.abegin(request, started), Result):
            return miss
        with miss:
            if not inspect.isawaitable(pending := call(request.typed)):
                raise TypeError("call is not async: use `cache.get_or_call(...)`")
            reply = await pending
        return await miss.afinish(reply)

    def begin(
        self, request: Request, started: float, *, share: bool = True, patience: float = math.inf
    ) -> Result | Miss:
        """`started` is a `perf_counter` time. Pass `share=False` if the miss might never be settled.

        `patience` caps the seconds spent waiting for another caller's model call.
        """
        return self._exact(request, started) or drivers.run(
            self._steps(request, started, Caller(threading.get_ident()), patience if share else 0)
        )

    async def abegin(
        self, request: Request, started: float, *, share: bool = True, patience: float = math.inf
    ) -> Result | Miss:
        return self._exact(request, started) or await self.driver.run(
            self._steps(
                request, started, Caller(threading.get_ident(), asyncio.current_task()), patience if share else 0
            )
        )

    # 2. Exact

    def _exact(self, request: Request, started: float) -> Result | None:
        if started > self._look_for_fork_at:  # asking on every hit would slow it down
            self._look_for_fork_at = started + _LOOK_FOR_FORK_EVERY
            notice_fork()
        now = self.clock()
        hit = self.store.find(request, now)
        return self._serve(request, hit, Event.EXACT, _EXACT, started, now) if hit else None

    # 3. Singleflight

    def _steps(self, request: Request, started: float, caller: Caller, patience: float) -> Steps[Result | Miss]:
        notice_fork()
        if self.store.closed:
            raise ValueError("the cache is closed")
        flight = None
        if request.key and request.options.expects_to_store:
            # A stricter caller must not share a semantic hit that its own gate would refuse.
            turn = yield from self.flights.take_turn((request.key, request.options.declared_type), caller, patience)
            if isinstance(turn, Exception):
                self.meter.note_end(request, Event.SHARED, started)
                raise turn
            if isinstance(turn, Hit):
                return self._serve(request, turn, Event.SHARED, _SHARED, started, self.clock())
            flight = turn
        try:
            decision: Decision = self._decide_at_once(request) or (yield partial(self.decide, request))
        except BaseException:
            _land(flight, None)
            raise
        if not decision.hit:
            return Miss(request, decision, flight, started, self._conclude, self.meter, self.driver)
        if decision.event == Event.SEMANTIC and decision.history:
            self._note_sample(request, decision.hit, decision.history)
        _land(flight, decision.hit)
        return self._serve(request, decision.hit, decision.event, decision.reason, started, self.clock())

    # 4. Semantic

    def _decide_at_once(self, request: Request) -> Decision | None:
        """Spare an event loop the trip to a thread, where the decision takes no waiting and no search."""
        if not request.key:
            return unkeyed(request)
        if request.options.expects_to_reuse:
            return None
        history = self.store.history(request, self.clock(), wait=False)
        simple = history and not (history.other_versions or history.route_has_examples)
        return self.decide(request, history) if simple else None

    def decide(self, request: Request, history: History | None = None) -> Decision:
        """Say what to serve, or why nothing. It writes nothing, so `explain` calls it too."""
        if not request.key:
            return unkeyed(request)
        try:
            history = history or self.store.history(request, self.clock())
            assert history
            if history.hit:  # an earlier leader may have stored and left since the first look
                return Decision(Event.EXACT, _EXACT, history, history.hit, closed_gate(request, history))
            changed = any(self.store.entry(request.slot_under(route)) for route in history.other_versions)
        except Exception as error:  # noqa: BLE001 - a damaged file can hand back anything
            self._fault(request, Event.FILE_FAULT, error)
            return Decision(Event.UNAVAILABLE, "the cache file is unavailable")
        gate = closed_gate(request, history)
        decision = Decision(Event.GATE, gate, gate=gate) if gate else self._search(request, history, serving=True)
        return decision if decision.hit else in_view_of(history, decision, changed=changed)

    def _search(self, request: Request, history: History, *, serving: bool) -> Decision:
        if self._embedder is None:
            return Decision(Event.UNAVAILABLE, "only the bot can search with its own embedder")
        try:
            if not (question := self.similar.question(request)):
                return Decision(Event.NEW, "the embedder cannot read all of it, so only an exact repeat can hit")
            verdict = self.similar.audit(self.similar.judge(question, complained=history.complained or not serving))
        except EmbedderBusyError:
            return Decision(Event.UNAVAILABLE, "the embedder is still loading")
        except Exception as error:  # noqa: BLE001 - an embedder can fail in any way, and the bot must go on
            self._fault(request, Event.SEMANTIC_FAULT, error)
            return Decision(Event.UNAVAILABLE, "the semantic tier failed; the log has the cause")
        hit = verdict.entry.hit if verdict.entry and verdict.event == Event.SEMANTIC else None
        hit = hit and hit._replace(id=str(ResultId.parse(hit.id)._replace(asked=request.slot)))
        return Decision(verdict.event, verdict.reason, history, hit, None, verdict)

    @property
    def similar(self) -> "Similar":
        if self._similar is None:
            from .similar import Similar  # brings in NumPy, which exact-only callers never need

            with self._making_similar:
                self._similar = self._similar or Similar(self.store, self._embedder or "", self.clock)
        return self._similar

    # 5. Model: the caller asks it, and its `Miss` brings the answer here

    def _conclude(
        self, request: Request, decision: Decision, answer: Answer, envelope: str | None, tokens: int
    ) -> Conclusion:
        try:
            entry, why_not = admission.draft(request, answer, self.clock(), envelope, tokens)
        except TooLargeError as error:
            result = Result(
                answer.value, "model", admission.entry_id(request, ""), sentence(decision.reason, str(error))
            )
            return Conclusion(result, ALONE, Event.TOO_LARGE, answer.category and storable(answer.category))
        value, empty = answer.value, why_not == admission.EMPTY
        landing: Landing = ALONE if why_not or not request.key else entry.hit
        # Without a history an expiry may have been missed, so the answer is shared but not stored.
        if decision.history and not empty:
            route = None if why_not else self._routes.due(request, entry)
            if not self.keep(request, decision, Write(entry, route=route, storable=not why_not)):
                complained = decision.history.complained
                why_not = "it was reported wrong" if complained else "it was expired while the model was answering"
                landing = ALONE if complained else None
        if entry.negative:
            value = request.options.rule.fallback_for(request.typed, entry.answer_type)
        elif type(value) is not str and not empty:
            value = from_json(entry.value)  # as a hit will give it: a tuple as a list, the key 1 as "1"
        reason = sentence(decision.reason, why_not if request.key else None)
        return Conclusion(
            Result(value, "model", entry.id, reason, entry.negative), landing, decision.event, entry.category
        )

    def keep(self, request: Request, decision: Decision, write: Write) -> bool:
        """Store an answer and learn from it. Return False if an operator or a complaint has ruled it out."""
        assert decision.history
        lesson = self._lesson(request, decision, write)
        if not (write.storable or lesson):
            return True
        self.housekeeper.note_store()
        try:
            return all(self.store.commit([write._replace(lesson=lesson)], decision.history.last_expiry))
        except Exception as error:  # noqa: BLE001 - whatever went wrong, the caller is owed the model's answer
            self._fault(request, Event.FILE_FAULT, error)
            return True

    def _lesson(self, request: Request, decision: Decision, write: Write) -> Lesson | None:
        verdict, reusable = decision.verdict, write.storable and request.options.rule.reuses(write.entry.answer_type)
        if reusable and decision.gate and decision.history:  # only the answer showed its type
            verdict = self._search(request, decision.history, serving=False).verdict
        if not verdict:
            return None
        try:
            outcome = self.similar.place(
                verdict, write.entry._replace(value=bare(write.entry.value)), reusable=reusable
            )
        except Exception as error:  # noqa: BLE001 - a caller's same_answer can fail in any way
            self._fault(request, Event.SEMANTIC_FAULT, error)
            return None
        if decision.event == Event.AUDIT:
            self.meter.count(
                request, Event.AUDIT_WRONG if outcome.surprise else Event.AUDIT_RIGHT, write.entry.category
            )
        lesson = self.similar.lesson(outcome)

        def apply(learned: Learned) -> Update:
            try:
                return lesson.apply(learned)
            except Exception as error:  # noqa: BLE001 - damaged state must not cost the entry its exact repeats
                self._fault(request, Event.SEMANTIC_FAULT, error)
                return Update()

        return lesson._replace(apply=apply)

    # Serving a hit

    def _serve(self, request: Request, hit: Hit, event: Event, reason: str, started: float, now: float) -> Result:
        result_id, value, negative, category, tokens, envelope, _ = hit
        options, served = request.options, from_json(value)
        if negative:
            served = options.rule.fallback_for(request.typed, served.split()[-1])
            if event is not Event.SHARED:
                event, reason = Event.NEGATIVE, _NEGATIVE
        slot = request.slot if event is not Event.SEMANTIC else ResultId.parse(result_id).origin
        self.meter.finished.append(
            (now, options.route.task, category, event, time.perf_counter() - started, slot, tokens)
        )
        return Result(served, event._value_, result_id, reason, bool(negative), envelope)  # type: ignore[arg-type]

    def _note_sample(self, request: Request, hit: Hit, history: History) -> None:
        task, scope = request.options.route.task, request.scope and storable(request.scope)
        sample = Sample(hit.id, self.clock(), task, scope, hit.category, storable(request.typed), request.asker)
        self.meter.samples.append((sample, history.last_expiry))


def _land(flight: Flight | None, landing: Landing) -> None:
    if flight:
        flight.land(landing)
