"""What the cache decided for a request, and the words for why."""

from typing import TYPE_CHECKING, NamedTuple

from .._rules.events import Event
from .._rules.limits import MAX_TEXT_CHARS
from .._rules.requests import Request
from .._rules.stored import Entry, History, Hit

if TYPE_CHECKING:
    from .._semantic.verdict import Verdict


class Decision(NamedTuple):
    event: Event
    reason: str
    history: History | None = None  # None when the store was not asked, or failed
    hit: Hit | None = None
    gate: str | None = None  # what ruled out a semantic hit before any search
    verdict: "Verdict | None" = None
    doubted: Entry | None = None  # it would have been served, but is being re-checked or is unfit to share


def unkeyed(request: Request) -> Decision:
    options = request.options
    if options.too_large or len(request.typed) > MAX_TEXT_CHARS:
        event, why = Event.TOO_LARGE, options.too_large or f"the text is longer than {MAX_TEXT_CHARS:,} characters"
    else:
        event, why = (
            Event.GATE,
            "its ttl is 0" if options.ttl == 0 else "a personal answer is cached only inside a scope",
        )
    return Decision(event, why, gate=why)


def closed_gate(request: Request, history: History) -> str | None:
    options = request.options
    if options.rule.semantic == "off":
        return "the task's semantic tier is off"
    # Some answers of an open task may have said for themselves that they can be reused.
    some_may = options.answer_type == "open" and not options.declared_type and history.route_has_examples
    return (
        None
        if options.expects_to_reuse or some_may
        else f"{options.answer_type} answers are reused only for exact repeats"
    )


def in_view_of(history: History, miss: Decision, *, changed: bool) -> Decision:
    """Add what the store knew of the question. `changed` is whether another model or prompt version answered it."""
    event, reason = miss.event, f"the question is new, and {miss.reason}"
    if event in (Event.AUDIT, Event.UNAVAILABLE):
        reason = miss.reason
    elif history.complained:
        event, reason = Event.COMPLAINED, "an earlier answer to it was reported wrong"
    elif history.had_entry:
        event, reason = Event.EXPIRED, f"its entry has expired, and {miss.reason}"
    elif changed:
        event, reason = Event.CHANGED, f"the model or prompt version has changed, and {miss.reason}"
    return Decision(event, reason, history, None, miss.gate, miss.verdict)


def sentence(reason: str, not_stored: str | None = None, remark: str | None = None) -> str:
    remark = f"the answer was not stored because {not_stored}" if not_stored else remark
    return f"{reason[:1].upper()}{reason[1:]}{f'; {remark}' if remark else ''}."
