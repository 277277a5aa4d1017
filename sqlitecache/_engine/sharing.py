"""Look at a written answer before it is shared: it may be somebody's own, or tied to the moment."""

from typing import TYPE_CHECKING, Any, NamedTuple

from .._rules.details import foreign_details, foreign_names
from .._rules.embedding import EmbedderBusyError
from .._rules.events import Event
from .._rules.keys import fingerprint, slot_of
from .._rules.requests import Request
from .._rules.stored import ASK_WHEN, ASK_WHOSE, TIMELY, Entry, Hit
from .._rules.values import from_json, without_reasoning
from .._semantic.passages import passages
from .._stores import Store
from .lazy import Lazy
from .meter import Fault

if TYPE_CHECKING:
    from .._semantic.ownership import Judgement

UNJUDGED = ASK_WHOSE | ASK_WHEN
_QUARTER_HOUR = 900  # every time zone's midnight falls on one
_QUESTIONS_FOR_A_DETAIL = 3
_MOST_DETAILS = 200  # an answer with more is some kind of record
_REMEMBERED = 100_000
_DECLARE = 'if it suits everyone, pass answer_type="factual" or "open"'
_WHY_NOT = {
    Event.LOOKED_PERSONAL: f"it looks personal and has no scope ({_DECLARE})",
    Event.HELD_FOR_DETAILS: f"it holds details that may be personal, and few other questions got them ({_DECLARE})",
}


class Look(NamedTuple):
    entry: Entry  # with the type, deadline and cautions that it now has
    findings: tuple[Event, ...] = ()

    @property
    def why_not(self) -> str | None:
        """Why it may not be stored."""
        if self.entry.valid_until <= self.entry.created_at:
            return "it is tied to a moment that has passed"
        return next((_WHY_NOT[found] for found in self.findings if found in _WHY_NOT and not self.entry.scope), None)

    @property
    def personal(self) -> bool:
        return not _WHY_NOT.keys().isdisjoint(self.findings)

    @property
    def remark(self) -> str | None:
        """What its caller should know of one that is stored."""
        if Event.TIMELY in self.findings:
            return "the answer is tied to the moment, so it ends at the next quarter hour (a ttl overrides that)"
        return (
            f"the answer may be personal, so only exact repeats in its scope get it ({_DECLARE})"
            if self.personal
            else None
        )


class Sharing:
    """While there is no embedder, only details are looked at."""

    def __init__(self, store: Store, lazy: Lazy, fault: Fault) -> None:
        self._store, self._lazy, self._fault = store, lazy, fault
        self._cleared: dict[str, tuple[float, bool]] = {}  # by id: until when, and whether an embedder said so

    def look(self, request: Request, entry: Entry, asked_at: float) -> Look:
        """Judge the model's new answer."""
        if not entry.cautions & UNJUDGED:
            return Look(entry)
        look, details = self._judge(request, entry, asked_at)
        if details and not self._are_common(request, details, entry.created_at):
            look = look._replace(findings=(*look.findings, Event.HELD_FOR_DETAILS))
        if look.personal:
            look = look._replace(entry=look.entry._replace(answer_type="personal"))
        if look.entry.cautions & UNJUDGED and not look.why_not:
            self._remember(look.entry)
        return look

    def is_fit(self, request: Request, entry: Entry, now: float) -> bool:
        """Judge a stored entry that no embedder had looked at, since none was loaded or its format had no such look."""
        if self.has_cleared(request, entry, now):
            return True
        look, _ = self._judge(request, entry, entry.created_at)
        if look.personal and not entry.scope:
            return False
        self._remember(look.entry)
        return look.entry.valid_until > now

    def has_cleared(self, request: Request, entry: Entry | Hit, now: float) -> bool:
        if not (entry.cautions & UNJUDGED and self._lazy.may_embed(request)):
            return True
        until, by_embedder = self._cleared.get(entry.id, (0, True))
        return until > now and (by_embedder or not self._lazy.loaded)

    def _remember(self, entry: Entry) -> None:
        if len(self._cleared) >= _REMEMBERED:
            self._cleared = {}
        self._cleared[entry.id] = entry.valid_until, not entry.cautions & UNJUDGED

    def _are_common(self, request: Request, details: frozenset[str], now: float) -> bool:
        if len(details) > _MOST_DETAILS:
            return False
        prefix = request.options.route.prefix(request.scope).hex()
        digests = [slot_of(fingerprint(prefix, detail)) for detail in details]
        try:
            return self._store.note_details(digests, request.slot, _QUESTIONS_FOR_A_DETAIL, now)
        except Exception as error:  # noqa: BLE001 - a damaged file can hand back anything
            self._fault(request, Event.FILE_FAULT, error)
            return False

    def _ask_embedder(self, request: Request, question: str, reply: Any) -> "Judgement | None":
        try:
            return self._lazy.ownership().judge(question, reply)
        except EmbedderBusyError:
            return None
        except Exception as error:  # noqa: BLE001 - an embedder can fail in any way, and the bot must go on
            self._fault(request, Event.SEMANTIC_FAULT, error)
            return None

    def _judge(self, request: Request, entry: Entry, asked_at: float) -> tuple[Look, frozenset[str]]:
        """Also return the details that may be personal."""
        value, cautions = from_json(entry.value), entry.cautions
        reply = without_reasoning(value) if isinstance(value, str) else value
        may_embed, whose = self._lazy.may_embed(request), bool(cautions & ASK_WHOSE)
        # A label, or what only quotes the question, tells an embedder nothing, so none is loaded for it.
        bare_label = may_embed and not passages(entry.question, reply)
        if judgement := may_embed and not bare_label and self._ask_embedder(request, entry.question, reply):
            personal, timely, details = judgement
        else:
            details = foreign_details(entry.question, reply) if whose else frozenset()
            personal, timely = bool(details and foreign_names(entry.question, reply)), False
        if judgement or bare_label:
            cautions &= ~UNJUDGED
        if whose and reply != value:  # an exact repeat gets the reasoning too
            details |= foreign_details(entry.question, value) - foreign_details(entry.question, reply)
        findings = [Event.LOOKED_PERSONAL] if personal and whose else []
        if timely and entry.cautions & ASK_WHEN:
            quarter_ends = (asked_at // _QUARTER_HOUR + 1) * _QUARTER_HOUR
            entry, cautions = entry._replace(valid_until=min(entry.valid_until, quarter_ends)), cautions | TIMELY
            findings.append(Event.TIMELY)
        return Look(
            entry._replace(cautions=cautions), tuple(findings)
        ), details if whose and not personal else frozenset()
