"""Put the question through the guards, once an entry has been chosen for it."""

from collections.abc import Callable

from .._rules.events import Event
from .guard import near_miss
from .lexicon import Lexicon
from .verdict import Verdict
from .wording import read


def check(verdict: Verdict, lexicon: Callable[[], Lexicon]) -> Verdict:
    if verdict.entry and verdict.entry.answer_type == "factual":
        known = [read(other.question) for _, other in verdict.supporters()]
        if difference := near_miss(read(verdict.question.request.typed), known, lexicon()):
            return verdict.refused(Event.NEAR_MISS, f"it differs from similar questions in {difference}", "guard")
    return verdict
