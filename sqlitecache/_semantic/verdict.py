"""Decide whether the neighbours' answer may be served, and from which entry."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from .._rules.events import Event
from .._rules.values import from_json, texts_in
from .._store import Connection, entries, evidence
from .._store.entries import Entry
from .._store.evidence import Neighbour
from .guard import echoes, near_miss
from .language import same_language
from .lexicon import Lexicon
from .search import NEVER_SERVED, Search
from .wording import read

_SOURCES_TRIED = 6


@dataclass
class Verdict:
    event: Event
    reason: str
    search: Search | None = None
    source: Entry | None = None  # set when the answer may be served


def weigh_evidence(search: Search) -> Verdict | None:
    """Return a miss unless the evidence is strong enough for the task's rule."""
    rule, forecast = search.request.options.rule, search.forecast
    if rule.semantic == "verified" and not (
        forecast and (forecast.learner.has_served or forecast.risk <= forecast.limit)
    ):
        lessons = forecast.learner.lessons if forecast else 0
        return Verdict(
            Event.LEARNING, f"the task is still learning what is safe to reuse ({lessons} lessons so far)", search
        )
    if not search.candidates or search.candidates[0] == NEVER_SERVED:
        return Verdict(Event.NEW, "no similar question has an answer", search)
    cosine = max(cosine for cosine, _ in search.supporters(search.candidates[0]))
    if rule.threshold is not None and cosine < rule.threshold:
        return Verdict(
            Event.UNSURE,
            f"the closest question has a cosine of {cosine:.2f}, below the threshold of {rule.threshold:g}",
            search,
        )
    if forecast and forecast.risk > forecast.limit:
        return Verdict(
            Event.UNSURE,
            f"reusing a similar question's answer had a risk of {forecast.risk:.1%}, over the budget",
            search,
        )
    return None


def live_sources(db: Connection, search: Search, now: float) -> Iterator[Entry]:
    """Yield live entries that hold the winning answer, the closest first."""
    floor, winner = search.request.options.rule.threshold, search.candidates[0]
    near = [other for cosine, other in search.supporters(winner) if other.live_until > now and cosine >= (floor or -1)]
    yield from _entries_of(db, near[:_SOURCES_TRIED], now)
    if floor is None:  # the evidence outlives its entries, and any live entry with the same answer will do
        yield from _entries_of(db, evidence.live_with_answer(db, search.pool, winner, now, _SOURCES_TRIED), now)


def _entries_of(db: Connection, examples: list[Neighbour], now: float) -> Iterator[Entry]:
    return filter(None, (entries.get_live(db, now, example.slot, example.entry_id) for example in examples))


def choose_source(search: Search, sources: Iterator[Entry], lexicon: Callable[[], Lexicon]) -> Verdict:
    """Serve the first source that the guards allow."""
    asked = read(search.request.typed)
    known = [other for _, other in search.supporters(search.candidates[0])]
    verdict = Verdict(Event.EXPIRED, "the answer to similar questions has expired", search)
    guarded = False
    for source in sources:
        factual = source.answer_type == "factual"
        stored = read(source.question)
        if factual and not same_language(asked.text, stored.text):
            verdict = Verdict(Event.NEAR_MISS, "it differs from similar questions in its language", search)
            continue
        if factual and not guarded:
            if difference := near_miss(asked, [read(other.question) for other in known], lexicon()):
                return Verdict(Event.NEAR_MISS, f"it differs from similar questions in {difference}", search)
            guarded = True
        others = (read(other.question) for other in known if other.slot != source.slot)
        if echoes(asked, stored, read("\n".join(texts_in(from_json(source.value)))), others, prose=factual):
            verdict = Verdict(
                Event.NEAR_MISS, "a similar question's answer repeats a detail that this one lacks", search
            )
        else:
            return Verdict(Event.SEMANTIC, _why_safe(search), search, source)
    return verdict


def _why_safe(search: Search) -> str:
    supporters = search.supporters(search.candidates[0])
    if search.forecast:
        risk = search.forecast.risk
        return f"Similar questions got this answer ({len(supporters)} of them); the risk is about {risk:.1%}."
    return f"A stored question has a cosine of {supporters[0][0]:.2f}, at or above the threshold."
