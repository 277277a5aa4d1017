"""The rules by which an answer becomes an entry, whether a model gave it or an operator's file."""

from typing import NamedTuple

from .._rules.keys import ResultId, answer_tag
from .._rules.requests import Request
from .._rules.stored import ASK_WHEN, ASK_WHOSE, RECHECK, Entry
from .._rules.values import UNANSWERABLE, Answer, is_empty, is_unanswerable, storable, to_json

EMPTY = "it is empty"
UNSCOPED = "it is personal and has no scope"
NO_LIFETIME = "it has no lifetime"


class Draft(NamedTuple):
    entry: Entry
    why_not: str | None  # why it may not be stored


def draft(request: Request, answer: Answer, now: float, envelope: str | None = None, tokens: int = 0) -> Draft:
    """Raises `TooLargeError` for an answer past a limit, and `TypeError` for one that is not JSON."""
    options = request.options
    answer_type = options.rule.type_for(options.declared_type, answer.answer_type)
    negative = is_unanswerable(answer.value)
    # A flag holds the answer type, on which its fallback depends, and none of the model's words.
    value = to_json(f"{UNANSWERABLE} {answer_type}" if negative else answer.value)
    deadline, why_not = options.deadline(answer, now), None
    if negative:
        deadline = min(deadline, now + options.rule.negative_ttl)
    if is_empty(answer.value):
        why_not = EMPTY
    elif answer_type == "personal" and request.scope is None:
        why_not = UNSCOPED
    elif deadline <= now:
        why_not = NO_LIFETIME
    entry = Entry(
        request.slot,
        request.key,
        entry_id(request, value),
        *options.route,
        scope=request.scope and storable(request.scope),
        category=storable(answer.category) if answer.category else options.category,
        answer_type=answer_type,
        negative=negative,
        created_at=now,
        valid_until=deadline,
        value=value,
        question=storable(request.typed) if request.key else "",
        envelope=None if negative else envelope,
        tokens=tokens,
        asker=request.asker,
        used_at=now,
        cautions=0 if negative or answer_type == "label" else _cautions(request, answer),
    )
    return Draft(entry, why_not)


def _cautions(request: Request, answer: Answer) -> int:
    """What the caller has declared, a type or a lifetime, is taken at its word."""
    options = request.options
    known_whose = request.whole or options.declared_type or answer.answer_type or options.rule.own_type
    lifetimes = (options.ttl, options.valid_until, answer.ttl, answer.valid_until)
    known_when = options.rule.own_ttl or any(lifetime is not None for lifetime in lifetimes)
    return (0 if known_whose else ASK_WHOSE | RECHECK) | (0 if known_when else ASK_WHEN)


def entry_id(request: Request, value: str) -> str:
    return ResultId(request.slot, answer_tag(value), request.slot).entry_id
