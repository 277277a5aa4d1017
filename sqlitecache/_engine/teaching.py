"""Make a lesson of the model's answer. One that cannot be learned must not cost the entry its exact repeats."""

from typing import TYPE_CHECKING

from .._rules.events import Event
from .._rules.stored import Entry, Learned, Lesson, Update
from .._rules.values import bare
from .meter import Fault

if TYPE_CHECKING:
    from .._semantic.verdict import Verdict
    from .similar import Similar


def teach(
    similar: "Similar",
    verdict: "Verdict",
    entry: Entry,
    fault: Fault,
    *,
    reusable: bool,
    compare: bool,
) -> tuple[Lesson | None, bool]:
    """Return the lesson, and whether the neighbours had voted for another answer."""
    request = verdict.question.request
    answer_type = entry.answer_type if reusable else "factual"
    try:
        said = entry._replace(value=bare(entry.value), answer_type=answer_type)
        outcome = similar.place(verdict, said, reusable=reusable or compare)
        lesson = similar.lesson(outcome._replace(reusable=reusable))
    except Exception as error:  # noqa: BLE001 - a caller's same_answer can fail in any way
        fault(request, Event.SEMANTIC_FAULT, error)
        return None, False

    def apply(learned: Learned) -> Update:
        try:
            return lesson.apply(learned)
        except Exception as error:  # noqa: BLE001 - the state may be damaged
            fault(request, Event.SEMANTIC_FAULT, error)
            return Update()

    return lesson._replace(apply=apply), outcome.surprise
