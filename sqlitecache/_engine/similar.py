"""The semantic step's input and output: it embeds, asks the store, and lets the task's method judge."""

import functools
from collections.abc import Callable

from .._rules.embedding import Embedder
from .._rules.events import Event
from .._rules.keys import fingerprint, slot_of
from .._rules.requests import Request
from .._rules.stored import Entry, Lesson, Pool
from .._rules.values import bare
from .._semantic import threshold, verified
from .._semantic.background import SAMPLE, Background
from .._semantic.checks import check
from .._semantic.choice import Choice
from .._semantic.embedder import LazyEmbedder
from .._semantic.language import same_language
from .._semantic.lessons import place
from .._semantic.lexicon import Lexicon
from .._semantic.sheet import from_sheet
from .._semantic.sketch import Sketch
from .._semantic.verdict import Method, Outcome, Question, Verdict, pool_of
from .._semantic.vote import NEIGHBOURS
from .._stores import Store

METHODS: dict[str, Method] = {"verified": verified, "threshold": threshold}
_ENTRIES_TRIED = 6
_MAX_ROUTES_WITH_HITS = 1000
_MAX_BACKGROUNDS, _MAX_SAMPLED = 500, 20_000  # pools, and their examples


class Similar:
    def __init__(self, store: Store, embedder: str | Embedder, clock: Callable[[], float]) -> None:
        self._store, self._clock = store, clock
        self.embedder = LazyEmbedder(embedder, clock)
        self.lexicon = functools.cache(lambda: Lexicon(self.embedder.get(wait=True)))
        self._hit_risks: dict[int, list[float]] = {}  # saved with the next lesson, so that a hit writes nothing
        self._backgrounds: dict[int, Background] = {}

    def warm(self) -> None:
        self.lexicon()
        same_language("warm", "up")

    def question(self, request: Request) -> Question | None:
        """Return None when the embedder cannot read all of it."""
        if not self._store.can_search:
            raise RuntimeError("sqlite-vec is not available on this platform")
        vectors = self.embedder.get()
        if (vector := vectors.of_question(request.text)) is None:
            return None
        pool = pool_of(request, vectors.first_format_name or vectors.name)
        if vectors.first_format_name and not self._store.sample(pool, 8, self._clock()):  # it learned nothing here
            pool = pool_of(request, vectors.name)
        return Question(request, Sketch.of(request.text, vector), pool)

    def judge(self, question: Question, *, complained: bool = False) -> Verdict:
        """Return what the task's rule, the deadlines and the guards allow."""
        verdict = self._decide(question, now := self._clock())
        sheet = from_sheet(verdict, now, self.lexicon)
        if sheet and not (sheet := self._with_entry(sheet, now, complained=complained)).failed:
            return sheet
        return self._with_entry(verdict, now, complained=complained)

    def _decide(self, question: Question, now: float) -> Verdict:
        method = METHODS[question.request.options.rule.semantic]
        near = self._store.neighbourhood(question.pool, question.sketch.bits, NEIGHBOURS, now, live=method.LIVE_ONLY)
        return method.decide(question, near)

    def _with_entry(self, verdict: Verdict, now: float, *, complained: bool) -> Verdict:
        if verdict.failed:
            return verdict
        question = verdict.question
        floor, group = question.request.options.rule.threshold, verdict.groups[0]
        choice = Choice(verdict, self.embedder.get(), functools.partial(self._background, question.pool))
        live = [n for cosine, n in verdict.supporters() if n.live_until > now and cosine >= (floor or -1)]
        closest = choice.shortlist(live)
        # The evidence outlives its entries, so without a threshold any live entry of the group will do.
        more = _ENTRIES_TRIED if floor is None and verdict.forecast else 0
        if not (entries := self._store.live_entries(question.pool, group, closest[:_ENTRIES_TRIED], more, now)):
            return verdict.refused(Event.EXPIRED, "the answer to similar questions has expired", "deadline")
        entries = [entry._replace(value=bare(entry.value)) for entry in entries]
        # A near miss is named as one, and teaches nothing, even where no wording would have suited it.
        chosen = choice.among(entries)
        verdict = check(verdict._replace(entry=chosen.entry or entries[0]), self.lexicon)
        if not (verdict.entry and (entry := chosen.entry)):
            return verdict if chosen.entry or (verdict.failed and chosen.event != Event.NEAR_MISS) else chosen
        if complained:
            return verdict.refused(Event.COMPLAINED, "an earlier answer to it was reported wrong")._replace(failed=None)
        # A search can take seconds while a model loads, and callers who arrive meanwhile share its hit.
        if not self._store.live_entries(question.pool, group, [entry.slot], 0, self._clock()):
            return verdict.refused(Event.EXPIRED, "the answer to similar questions has just expired", "deadline")
        if verdict.forecast and verdict.forecast.on_probation:
            return verdict.refused(
                Event.UNSURE, "the answer to similar questions was wrong lately, and is being checked"
            )
        return verdict

    def audit(self, verdict: Verdict) -> Verdict:
        """Send a share of would-be hits to the model."""
        if not (verdict.entry and (forecast := verdict.forecast)):
            return verdict
        if len(self._hit_risks) > _MAX_ROUTES_WITH_HITS:
            self._hit_risks = {}
        request, _, pool = verdict.question
        risks = self._hit_risks.setdefault(pool.learner, [])
        # Drawn from a hash, so that replaying a log gives the same figures each time.
        if slot_of(fingerprint(request.slot, forecast.lessons, len(risks))) < forecast.audit_rate * 2**63:
            return verdict._replace(event=Event.AUDIT, reason="it was picked at random to audit the semantic tier")
        risks.append(forecast.risk)
        return verdict

    def place(self, verdict: Verdict, entry: Entry, *, reusable: bool) -> Outcome:
        pool = verdict.question.pool
        if background := self._backgrounds.get(pool.id):
            background.lessons_since += 1
        outcome = place(verdict, entry, self.lexicon, lambda: self._background(pool), reusable=reusable)
        return outcome._replace(hit_risks=self._hit_risks.pop(pool.learner, ()))

    def would_confirm(self, request: Request, served: str, said: str) -> bool:
        """Whether an audit would find the model's answer `said` to be the one that was `served`. Both are JSON."""
        if not (question := self.question(request)):
            return False
        verdict = self._decide(question, self._clock())
        source = next((other for _, other in verdict.ranked if other.value == served), None)
        if not (source and (entry := self._store.entry(source.slot))):
            return False
        verdict = verdict._replace(groups=list(dict.fromkeys([source.group, *verdict.groups])))
        entry = entry._replace(question=request.typed, value=bare(said))
        return not place(verdict, entry, self.lexicon, lambda: self._background(question.pool), reusable=True).surprise

    def lesson(self, outcome: Outcome) -> Lesson:
        request, _, pool = outcome.verdict.question
        matched = list(dict.fromkeys([*dict(outcome.same_as), outcome.group]))
        learn = functools.partial(METHODS[request.options.rule.semantic].learn, outcome)
        return Lesson(pool, [*outcome.verdict.groups, outcome.group], matched if len(matched) > 1 else (), learn)

    def imported(self, request: Request, entry: Entry) -> Lesson | None:
        """A sheet is no sample of the traffic: its answers may be reused, but teach nothing about the risk."""
        question = None if self._store.no_search else self.question(request)
        outcome = question and place(Verdict(question), entry, self.lexicon, Background, reusable=True)
        return self.lesson(outcome._replace(imported=True)) if outcome else None

    def _background(self, pool: Pool) -> Background:
        if (background := self._backgrounds.get(pool.id)) and not background.is_stale(self._clock()):
            return background
        kept = list(self._backgrounds.values())
        if len(kept) > _MAX_BACKGROUNDS or sum(each.size for each in kept) > _MAX_SAMPLED:
            self._backgrounds = {}
        now = self._clock()
        background = self._backgrounds[pool.id] = Background(self._store.sample(pool, SAMPLE, now), now)
        return background
