"""The semantic tier as the request path sees it: consult it, audit it, and teach it."""

import functools
from collections.abc import Callable, Sequence

from .._rules.embedding import Embedder
from .._rules.events import Event
from .._rules.keys import fingerprint, slot_of
from .._rules.requests import Request
from .._rules.values import from_json
from .._store import Connection, Store, schema
from .._store.entries import Entry
from . import lessons
from .embedder import MAX_CHARS, EmbedderBusyError, LazyEmbedder
from .language import same_language
from .lessons import Lesson
from .lexicon import Lexicon
from .sameness import same_answer
from .search import Search
from .sketch import Sketch
from .verdict import Verdict, choose_source, live_sources, weigh_evidence

_MAX_ROUTES_WITH_HITS = 1000


class SemanticTier:
    def __init__(self, store: Store, embedder: str | Embedder, clock: Callable[[], float]) -> None:
        self._store = store
        self._embedder = LazyEmbedder(embedder, clock)
        self._lexicon = functools.cache(lambda: Lexicon(self._embedder.get(wait=True)))
        # Saved with the next lesson, so that a hit writes nothing.
        self._hit_risks: dict[int, list[float]] = {}

    @functools.cached_property
    def _can_search(self) -> bool:
        with self._store.read() as db:
            return schema.can_search(db)

    def warm(self) -> None:
        self._lexicon()
        same_language("warm", "up")

    def prefetch(self, texts: Sequence[str]) -> None:
        """Embed in one batch the normalised texts that are about to be looked up."""
        self._embedder.get(wait=True).of([text for text in texts if len(text) <= MAX_CHARS])

    def consult(self, request: Request, now: float) -> Verdict:
        """Return what the evidence allows. Nothing changes."""
        if not self._can_search:
            raise RuntimeError("sqlite-vec is not available on this platform")
        try:
            vectors = self._embedder.get()
        except EmbedderBusyError:
            return Verdict(Event.UNAVAILABLE, "the embedder is still loading")
        vector = vectors.of_question(request.text)
        if vector is None:
            return Verdict(Event.NEW, "the embedder cannot read all of it, so only an exact repeat can hit")
        sketch = Sketch.of(request.text, vector)
        with self._store.read() as db:
            search = Search.run(db, request, sketch, vectors.name, now)
            return weigh_evidence(search) or choose_source(search, live_sources(db, search, now), self._lexicon)

    def serve_or_audit(self, verdict: Verdict) -> Verdict:
        """Send a share of would-be hits to the model, and all those of an answer that is in doubt."""
        search = verdict.search
        if not (verdict.source and search and search.forecast):
            return verdict
        if search.forecast.on_probation:
            return Verdict(
                Event.UNSURE, "the answer to similar questions was wrong lately, and is being checked", search
            )
        if len(self._hit_risks) > _MAX_ROUTES_WITH_HITS:
            self._hit_risks = {}
        risks, learner = self._hit_risks.setdefault(search.learner_id, []), search.forecast.learner
        # Drawn from a hash, so that replaying a log gives the same figures each time.
        if slot_of(fingerprint(search.request.slot, learner.lessons, len(risks))) < learner.audit_rate * 2**63:
            return Verdict(Event.AUDIT, "it was picked at random to audit the semantic tier", search)
        risks.append(search.forecast.risk)
        return verdict

    def compare(self, search: Search, event: Event, entry: Entry, *, reusable: bool) -> Lesson:
        """Place the model's answer among its neighbours'. This may be slow, so it runs outside any transaction."""
        if entry.negative or not reusable:
            return Lesson(search, event)
        with self._store.read() as db:
            rivals = lessons.rival_wordings(db, search)
        value, custom = from_json(entry.value), search.request.options.rule.same_answer
        lexicon = self._lexicon if entry.answer_type == "factual" else None
        return lessons.place(
            search, event, entry.value, rivals, lambda other: same_answer(from_json(other), value, custom, lexicon)
        )

    def record(self, db: Connection, lesson: Lesson, entry: Entry | None, now: float) -> None:
        lessons.record(db, lesson, entry, self._hit_risks.pop(lesson.search.learner_id, []), now)
