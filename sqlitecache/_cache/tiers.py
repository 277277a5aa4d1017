"""The blocking part of a request: look in the file, and store what the model said. Faults become misses."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .._rules.embedding import Embedder
from .._rules.events import Event
from .._rules.keys import Route, slot_of
from .._rules.requests import Request
from .._store import Connection, SQLiteError, Store, entries, evidence, histories, routes
from .._store.entries import Entry, Found
from .._store.histories import History
from .admission import REUSABLE, is_reusable, obey_orders
from .meter import Meter

if TYPE_CHECKING:
    from .._semantic.lessons import Lesson
    from .._semantic.search import Search
    from .._semantic.tier import SemanticTier

_NOTE_ROUTE_EVERY = 60  # seconds
_MAX_NOTED_ROUTES = 1000


@dataclass(slots=True)
class Lookup:
    """What the file had for a request: an entry to serve, or the reason why not."""

    event: Event
    reason: str
    found: Found | None = None
    latest_order: int | None = None  # None when the file could not be read
    search: "Search | None" = None
    semantic_event: Event | None = None  # None when the semantic tier was not asked
    complained: bool = False
    had_entry: bool = True


class Tiers:
    def __init__(self, store: Store, meter: Meter, embedder: str | Embedder, clock: Callable[[], float]) -> None:
        self._store, self._meter, self._embedder, self._clock = store, meter, embedder, clock
        self._semantic: SemanticTier | None = None
        self._making_semantic = threading.Lock()
        self._noted_at: dict[tuple[Route, bool], float] = {}

    @property
    def semantic(self) -> "SemanticTier":
        if self._semantic is None:
            from .._semantic.tier import SemanticTier  # brings in NumPy, which exact-only callers never need

            with self._making_semantic:
                self._semantic = self._semantic or SemanticTier(self._store, self._embedder, self._clock)
        return self._semantic

    def glance(self, request: Request) -> Lookup | None:
        """Return a miss that takes no waiting and no search to be sure of, else None. An event loop may call this."""
        if request.options.rule.semantic != "off" and request.options.answer_type in REUSABLE:
            return None
        history = histories.peek(self._store, request.slot, request.options.route)
        if not history or history.needs_a_closer_look or not (gate := closed_gate(request, history)):
            return None
        return _explained(Lookup(Event.GATE, gate), history, changed=False)

    def look_up(self, request: Request) -> Lookup:
        now, options = self._clock(), request.options
        try:
            with self._store.read() as db:
                history, changed = histories.of(db, request.slot, options.route), False
                if history.needs_a_closer_look:
                    if found := entries.find(db, now, request.slot, request.key):
                        return Lookup(Event.EXACT, "", found[0])
                    changed = not history.had_entry and _known_under_another_version(db, request)
        except Exception as error:  # noqa: BLE001 - a damaged file can hand back anything
            self._meter.fault(now, options.route.task, Event.FILE_FAULT, error)
            return Lookup(Event.UNAVAILABLE, "the cache file is unavailable")
        gate = closed_gate(request, history)
        lookup = Lookup(Event.GATE, gate or "")
        if not gate:
            self._consult(request, lookup, now, may_serve=not history.complained)
        return _explained(lookup, history, changed=changed)

    def keep(self, request: Request, lookup: Lookup, entry: Entry, *, storable: bool) -> bool:
        """Store the entry and learn from it. Return False if an operator or a complaint has ruled it out."""
        if lookup.latest_order is None:
            return True  # an order to expire may have been missed, so it is shared but not stored
        reusable = storable and is_reusable(request, entry)
        since_order = lookup.latest_order
        if reusable and not lookup.semantic_event:  # only the answer showed its type
            self._consult(request, lookup := Lookup(lookup.event, ""), entry.created_at, may_serve=False)
        lesson = self._compare(lookup, entry, reusable)
        if not (storable or lesson):
            return True
        try:
            with self._store.write() as db:
                if not (allowed := obey_orders(db, entry, since_order)):
                    return False
                entry = allowed
                if storable:
                    entries.put(db, entry)
                    if lesson or lookup.had_entry:
                        evidence.remove(db, entry.slot)
                    self._note_route(db, request, reusable, entry.created_at)
                if lesson:
                    self._record(db, lesson, entry, reusable)
        except Exception as error:  # noqa: BLE001 - whatever went wrong, the caller is owed the model's answer
            self._meter.fault(entry.created_at, entry.task, Event.FILE_FAULT, error)
        return True

    def _record(self, db: Connection, lesson: "Lesson", entry: Entry, reusable: bool) -> None:
        """A lesson that cannot be learned is undone, and the entry is still stored for exact repeats."""
        try:
            with db:  # a savepoint
                self.semantic.record(db, lesson, entry if reusable else None, entry.created_at)
        except Exception as error:
            if isinstance(error, SQLiteError):
                raise
            self._meter.fault(entry.created_at, entry.task, Event.SEMANTIC_FAULT, error)

    def _consult(self, request: Request, lookup: Lookup, now: float, *, may_serve: bool) -> None:
        try:
            verdict = self.semantic.consult(request, now)
            if may_serve:
                if verdict.source and not self._is_still_live(verdict.source):
                    verdict.event, verdict.source = Event.EXPIRED, None
                    verdict.reason = "the answer to similar questions has just expired"
                verdict = self.semantic.serve_or_audit(verdict)
        except Exception as error:  # noqa: BLE001 - an embedder can fail in any way, and the bot must go on
            self._meter.fault(now, request.options.route.task, Event.SEMANTIC_FAULT, error)
            lookup.event = lookup.semantic_event = Event.UNAVAILABLE
            lookup.reason = "the semantic tier failed; the log has the cause"
            return
        lookup.event = lookup.semantic_event = Event.COMPLAINED if verdict.source and not may_serve else verdict.event
        lookup.reason, lookup.search = verdict.reason, verdict.search
        if verdict.source and may_serve:
            lookup.found = verdict.source.found

    def _is_still_live(self, source: Entry) -> bool:
        """A search can take seconds while a model loads, and callers who arrive meanwhile share its hit."""
        with self._store.read() as db:
            return entries.get_live(db, self._clock(), source.slot, source.id) is not None

    def _compare(self, lookup: Lookup, entry: Entry, reusable: bool) -> "Lesson | None":
        if not (lookup.search and lookup.semantic_event):
            return None
        try:
            lesson = self.semantic.compare(lookup.search, lookup.semantic_event, entry, reusable=reusable)
        except Exception as error:  # noqa: BLE001 - so can a caller's same_answer
            self._meter.fault(entry.created_at, entry.task, Event.SEMANTIC_FAULT, error)
            return None
        if lookup.event == Event.AUDIT:
            outcome = Event.AUDIT_WRONG if lesson.surprise else Event.AUDIT_RIGHT
            self._meter.count(entry.created_at, entry.task, entry.category, outcome)
        return lesson

    def _note_route(self, db: Connection, request: Request, has_examples: bool, now: float) -> None:
        route = request.options.route
        if abs(now - self._noted_at.get((route, has_examples), -math.inf)) < _NOTE_ROUTE_EVERY:
            return
        if len(self._noted_at) >= _MAX_NOTED_ROUTES:
            self._noted_at = {}
        self._noted_at[route, has_examples] = now
        own_embedder = not isinstance(self._embedder, str)
        embedder = self._embedder if isinstance(self._embedder, str) else self._embedder.name
        settings = request.options.settings(
            embedder=embedder, own_embedder=own_embedder, scoped=request.scope is not None
        )
        routes.note(db, route, settings, has_examples, now)


def closed_gate(request: Request, history: History) -> str | None:
    """Say what rules out a semantic hit before any search, or return None."""
    options = request.options
    if options.rule.semantic == "off":
        return "the task's semantic tier is off"
    if options.answer_type in REUSABLE:
        return None
    if options.answer_type == "open" and not options.declared_type and history.route_has_examples:
        return None  # some of the task's answers have said that they may be reused
    return f"{options.answer_type} answers are reused only for exact repeats"


def _explained(lookup: Lookup, history: History, *, changed: bool) -> Lookup:
    """Add what the file knew of the question. `changed` is whether another model or prompt version has answered it."""
    lookup.latest_order, lookup.complained = history.latest_order, history.complained
    lookup.had_entry = history.had_entry
    if lookup.event in (Event.SEMANTIC, Event.AUDIT, Event.UNAVAILABLE):
        return lookup
    if history.complained:
        lookup.event, lookup.reason = Event.COMPLAINED, "an earlier answer to it was reported wrong"
    elif history.had_entry:
        lookup.event, lookup.reason = Event.EXPIRED, f"its entry has expired, and {lookup.reason}"
    elif changed:
        lookup.event, lookup.reason = Event.CHANGED, f"the model or prompt version has changed, and {lookup.reason}"
    else:
        lookup.reason = f"the question is new, and {lookup.reason}"
    return lookup


def _known_under_another_version(db: Connection, request: Request) -> bool:
    others = routes.other_versions(db, request.options.route)
    return any(entries.get(db, slot_of(request.key_under(route))) for route in others)
