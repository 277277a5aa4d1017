"""Choose which of the winning group's wordings to serve."""

from collections.abc import Sequence

from .._rules.events import Event
from .._rules.stored import Entry
from .._rules.values import from_json, texts_in
from .guard import echoes
from .language import same_language
from .verdict import Verdict
from .wording import read


def choose(verdict: Verdict, entries: Sequence[Entry]) -> Verdict:
    """Return the verdict with the first of these live entries that suits the asker."""
    asked, known = read(verdict.question.request.typed), [other for _, other in verdict.supporters()]
    reason = ""
    for entry in entries:
        factual, stored = entry.answer_type == "factual", read(entry.question)
        others = (read(other.question) for other in known if other.slot != entry.slot)
        if factual and not same_language(asked.text, stored.text):
            reason = "it differs from similar questions in its language"
        elif echoes(asked, stored, read("\n".join(texts_in(from_json(entry.value)))), others, prose=factual):
            reason = "a similar question's answer repeats a detail that this one lacks"
        else:
            return verdict._replace(entry=entry)
    return verdict.refused(Event.NEAR_MISS, reason, "guard")
