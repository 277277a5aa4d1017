"""Put the question through the guards, once an entry has been chosen for it."""

from collections.abc import Callable, Sequence

from .._rules.events import Event
from .directions import Turn
from .embedder import Vector
from .guard import near_miss
from .lexicon import Lexicon
from .rewording import rewords
from .sketch import unpack
from .turns import HINT_FOR_LABELS, turn
from .verdict import Verdict
from .wording import Wording, read

_COMPARED = 3  # of the closest wordings
_SECOND_LOOK = 1.25  # a leaning that barely needed the courtesies is still a turn


def check(verdict: Verdict, lexicon: Callable[[], Lexicon]) -> Verdict:
    if not verdict.entry:
        return verdict
    supporters = [other for _, other in verdict.supporters()]
    texts = [verdict.question.request.typed, *(other.question for other in supporters)]
    vectors, _ = unpack([verdict.question.sketch.packed, *(other.sketch for other in supporters)])
    if found := _difference(texts, vectors, lexicon(), prose=verdict.entry.answer_type == "factual"):
        return verdict.refused(Event.NEAR_MISS, f"it differs from similar questions in {found}", "guard")
    return verdict


def _difference(texts: Sequence[str], vectors: Vector, lexicon: Lexicon, *, prose: bool) -> str | None:
    """Say how the first question differs from the others, which have the answer and come closest first."""
    leanings = lexicon.directions.leanings(vectors[0], vectors[1:])
    if not prose and max(leanings.values()) <= HINT_FOR_LABELS:
        return None
    asked, *known = map(read, texts)

    def look_at(message: Wording, leanings: dict[Turn, float]) -> str | None:
        if found := turn(message, known, leanings, lexicon, prose=prose):
            return found.value
        return near_miss(message, known, lexicon) if prose else None

    if not (found := look_at(asked, leanings)):
        return None
    # What follows is slow, so only a refusal pays for it. To an embedder, "thanks" alone sounds like a problem solved.
    if (bare := lexicon.phrases.without_courtesies(asked)) is not asked:
        leanings = lexicon.directions.leanings(lexicon.vectors.of([bare.text])[0], vectors[1:])
        found = look_at(bare, {way: _SECOND_LOOK * far for way, far in leanings.items()})
    if found in (None, Turn.NEGATION.value, Turn.OPPOSITE.value):  # the ending of a word can make either
        return found
    closest = zip(known[:_COMPARED], (vectors[1:] @ vectors[0]).tolist(), strict=False)
    return None if any(rewords(asked, other, cosine, lexicon) for other, cosine in closest) else found
