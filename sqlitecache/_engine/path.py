"""One request, from top to bottom: key, exact, singleflight, semantic, model. A fault on the way is a miss."""

import asyncio
import inspect
import math
import threading
import time
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

from .._rules.embedding import Embedder, EmbedderBusyError
from .._rules.events import Event
from .._rules.forks import notice_fork
from .._rules.keys import ResultId
from .._rules.limits import TooLargeError
from .._rules.policy import Policy
from .._rules.requests import Request, Requests
from .._rules.stored import RECHECK, UNCONFIRMED, History, Hit, Sample, Selection, Write
from .._rules.values import Answer, Result, from_json, storable
from .._stores import Store
from . import admission, drivers
from .decision import Decision, closed_gate, in_view_of, sentence, unkeyed
from .drivers import AsyncDriver, Steps
from .housekeeper import Housekeeper
from .lazy import Lazy
from .leases import Leases
from .meter import Fault, Meter
from .miss import Conclusion, Miss
from .rechecks import Rechecks
from .routes import RouteNotes
from .sharing import UNJUDGED, Look, Sharing
from .singleflight import ALONE, Caller, Flight, Landing, Singleflight
from .teaching import teach

_EXACT = "The same question was answered before."
_NEGATIVE = "The model could not answer the same question a short while ago."
_RECHECK = "it is a popular question, so the model was asked again to re-check its answer"
_UNCONFIRMED = "a re-check found that its answer had changed, and the model has not repeated the new one often enough"
_UNFIT = "the stored answer looks personal, or tied to a moment that has passed"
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
        on_fault: Fault | None = None,
    ) -> None:
        self.store, self.clock, self.lazy = store, clock, Lazy(store, embedder, clock)
        self.meter, self.driver, self.flights = Meter(store, clock), AsyncDriver(), Singleflight(max_wait)
        self.housekeeper, self._leases = Housekeeper(store, self.meter, clock), Leases(store, clock, max_wait)
        self._fault, self._routes = on_fault or self.meter.fault, RouteNotes(embedder)
        self.sharing, self._rechecks = Sharing(store, self.lazy, self._fault), Rechecks(self.lazy, self._fault)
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
        if self.store.remote:
            notice_fork()
            hit = await self.driver.offload(partial(self._exact, request, started))
        else:
            hit = self._exact(request, started)
        return hit or await self.driver.run(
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
        if not hit or (hit.cautions and self._needs_a_look(request, hit, now)):
            return None
        return self._serve(request, hit, Event.EXACT, _EXACT, started, now)

    def _needs_a_look(self, request: Request, hit: Hit, now: float) -> bool:
        cautions = hit.cautions
        # Most hits are spared the calls: they have been judged, or no embedder is wanted or in use.
        to_judge = cautions & UNJUDGED and (self.lazy.in_use or request.options.rule.may_load_embedder)
        if cautions & UNCONFIRMED or (to_judge and not self.sharing.has_cleared(request, hit, now)):
            return True
        return cautions & RECHECK != 0 and self._rechecks.count(request.slot)

    def _look_again(self, request: Request, history: History, hit: Hit) -> Decision:
        """Decide on a question's own entry: a leader has stored it since the first look, or it needs more than that."""
        decision = Decision(Event.EXACT, _EXACT, history, hit, closed_gate(request, history))
        if not (hit.cautions and (entry := self.store.entry(request.slot))):
            return decision
        if not self.sharing.is_fit(request, entry, history.at):
            return decision._replace(event=Event.EXPIRED, reason=_UNFIT, hit=None, doubted=entry)
        if entry.unconfirmed or self._rechecks.take(request.slot, history.at):
            reason = _UNCONFIRMED if entry.unconfirmed else _RECHECK
            return decision._replace(event=Event.RECHECK, reason=reason, hit=None, doubted=entry)
        return decision

    # 3. Singleflight

    def _steps(self, request: Request, started: float, caller: Caller, patience: float) -> Steps[Result | Miss]:
        notice_fork()
        if self.store.closed:
            raise ValueError("the cache is closed")
        flight, give_up_at = None, self.flights.deadline(patience)
        if request.key and request.options.expects_to_store:
            # A stricter caller must not share a semantic hit that its own gate would refuse.
            turn = yield from self.flights.take_turn((request.key, request.options.declared_type), caller, give_up_at)
            if isinstance(turn, Exception):
                self.meter.note_end(request, Event.SHARED, started)
                raise turn
            if isinstance(turn, Hit):
                self._rechecks.rest(request.slot, self.clock())
                return self._serve(request, turn, Event.SHARED, _SHARED, started, self.clock())
            flight = turn
        try:
            decision: Decision = self._decide_at_once(request) or (yield partial(self._decide_afresh, request))
            needs_lease = self.store.remote and decision.history and not (decision.hit or decision.doubted)
            if flight and needs_lease and (yield from self._leases.take_turn(request, flight, give_up_at)):
                decision = yield partial(self._decide_afresh, request)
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
        simple = history and not (history.hit or history.other_versions or history.route_has_examples)
        return self.decide(request, history) if simple else None

    def _decide_afresh(self, request: Request) -> Decision:
        """End an entry that has turned out unfit to share, and decide without it."""
        if (decision := self.decide(request)).event == Event.EXPIRED and decision.doubted:
            try:
                self.store.expire(Selection(id=ResultId.parse(decision.doubted.id)), self.clock(), 0.0)
            except Exception as error:  # noqa: BLE001 - it is not served, whatever the file does
                self._fault(request, Event.FILE_FAULT, error)
            return self.decide(request)
        return decision

    def decide(self, request: Request, history: History | None = None) -> Decision:
        """Say what to serve, or why nothing. It writes nothing, so `explain` calls it too."""
        if not request.key:
            return unkeyed(request)
        try:
            history = history or self.store.history(request, self.clock())
            assert history
            if history.hit:
                return self._look_again(request, history, history.hit)
            changed = any(self.store.entry(request.slot_under(route)) for route in history.other_versions)
        except Exception as error:  # noqa: BLE001 - a damaged file can hand back anything
            self._fault(request, Event.FILE_FAULT, error)
            return Decision(Event.UNAVAILABLE, "the cache file is unavailable")
        gate = closed_gate(request, history)
        decision = Decision(Event.GATE, gate, gate=gate) if gate else self._search(request, history, serving=True)
        return decision if decision.hit or decision.doubted else in_view_of(history, decision, changed=changed)

    def _search(self, request: Request, history: History, *, serving: bool) -> Decision:
        if self.store.no_search:
            return Decision(Event.GATE, self.store.no_search)
        if self.lazy.embedder is None:
            return Decision(Event.UNAVAILABLE, "only the bot can search with its own embedder")
        try:
            similar = self.lazy.similar()
            if not (question := similar.question(request)):
                return Decision(Event.NEW, "the embedder cannot read all of it, so only an exact repeat can hit")
            verdict = similar.audit(similar.judge(question, complained=history.complained or not serving))
        except EmbedderBusyError:
            return Decision(Event.UNAVAILABLE, "the embedder is still loading")
        except Exception as error:  # noqa: BLE001 - an embedder can fail in any way, and the bot must go on
            self._fault(request, Event.SEMANTIC_FAULT, error)
            return Decision(Event.UNAVAILABLE, "the semantic tier failed; the log has the cause")
        entry = verdict.entry if verdict.event == Event.SEMANTIC else None
        if entry and not self.sharing.is_fit(request, entry, history.at):
            return Decision(Event.EXPIRED, _UNFIT, history, doubted=entry)
        hit = entry.hit._replace(id=str(ResultId.parse(entry.id)._replace(asked=request.slot))) if entry else None
        return Decision(verdict.event, verdict.reason, history, hit, None, verdict)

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
        history, look, value, empty = decision.history, Look(entry), answer.value, why_not == admission.EMPTY
        if request.key and not why_not:
            look = self.sharing.look(request, entry, history.at if history else entry.created_at)
            entry, why_not = look.entry, look.why_not
            for finding in look.findings:
                self.meter.count(request, finding, entry.category)
        landing: Landing = ALONE if why_not or not request.key else entry.hit
        if decision.event == Event.RECHECK and decision.doubted and not empty:
            landing = ALONE
            if revised := self._rechecks.revise(request, decision.doubted, None if why_not else entry):
                if revised.changes > decision.doubted.changes:
                    self.meter.count(request, Event.RECHECK_DIFFERED, revised.category)
                self._commit(request, decision, Write(revised))
        elif history and not empty:  # without one an expiry may have been missed, so it is shared but not stored
            write = Write(entry, None, None if why_not else self._routes.due(request, entry), storable=not why_not)
            if not self.keep(request, decision, write, compare=look.personal):
                why_not = (
                    "it was reported wrong" if history.complained else "it was expired while the model was answering"
                )
                landing = ALONE if history.complained else None
        if entry.negative:
            value = request.options.rule.fallback_for(request.typed, entry.answer_type)
        elif type(value) is not str and not empty:
            value = from_json(entry.value)  # as a hit will give it: a tuple as a list, the key 1 as "1"
        reason = sentence(decision.reason, why_not if request.key else None, look.remark)
        result = Result(value, "model", entry.id, reason, entry.negative)
        return Conclusion(result, landing, decision.event, entry.category)

    def keep(self, request: Request, decision: Decision, write: Write, *, compare: bool = False) -> bool:
        """Store an answer and learn from it. Return False if an operator or a complaint has ruled it out.

        With `compare`, one that may not be reused still counts for the neighbours' vote if it says the same.
        """
        verdict, reusable = decision.verdict, write.storable and request.options.rule.reuses(write.entry.answer_type)
        if reusable and decision.gate and decision.history:  # only the answer showed its type
            verdict = self._search(request, decision.history, serving=False).verdict
        lesson = None
        if verdict:
            lesson, surprise = teach(
                self.lazy.similar(), verdict, write.entry, self._fault, reusable=reusable, compare=compare
            )
            if lesson and decision.event == Event.AUDIT:
                self.meter.count(request, Event.AUDIT_WRONG if surprise else Event.AUDIT_RIGHT, write.entry.category)
        return self._commit(request, decision, write._replace(lesson=lesson)) if write.storable or lesson else True

    def _commit(self, request: Request, decision: Decision, write: Write) -> bool:
        assert decision.history
        self.housekeeper.note_store()
        try:
            return all(self.store.commit([write], decision.history.last_expiry))
        except Exception as error:  # noqa: BLE001 - whatever went wrong, the caller is owed the model's answer
            self._fault(request, Event.FILE_FAULT, error)
            return True

    # Serving a hit

    def _serve(self, request: Request, hit: Hit, event: Event, reason: str, started: float, now: float) -> Result:
        result_id, value, negative, category, tokens, envelope, _ = hit
        options, served = request.options, from_json(value)
        if negative:
            served = options.rule.fallback_for(request.typed, served.split()[-1])
            if event is not Event.SHARED:
                event, reason = Event.NEGATIVE, _NEGATIVE
        source = event._value_
        slot = ResultId.parse(result_id).origin if source == "semantic" else request.slot
        self.meter.finished.append(
            (now, options.route.task, category, event, time.perf_counter() - started, slot, tokens)
        )
        return Result(served, source, result_id, reason, negative != 0, envelope)  # type: ignore[arg-type]

    def _note_sample(self, request: Request, hit: Hit, history: History) -> None:
        task, scope = request.options.route.task, request.scope and storable(request.scope)
        sample = Sample(hit.id, self.clock(), task, scope, hit.category, storable(request.typed), request.asker)
        self.meter.samples.append((sample, history.last_expiry))


def _land(flight: Flight | None, landing: Landing) -> None:
    if flight:
        flight.land(landing)
