"""The rules by which an answer becomes an entry, whether a model gave it or an operator's file."""

from typing import NamedTuple

from .._rules.keys import ResultId, answer_tag
from .._rules.requests import Request
from .._rules.values import Answer, is_empty, is_unanswerable, storable, to_json
from .._store import Connection, entries
from .._store.entries import Entry

REUSABLE = ("label", "factual")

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
    value = to_json(answer_type if negative else answer.value)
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
        category=category_of(request, answer),
        answer_type=answer_type,
        negative=negative,
        created_at=now,
        valid_until=deadline,
        tokens=tokens,
        hits=0,
        used_at=now,
        complaints=0,
        value=value,
        question=storable(request.typed) if request.key else "",
        envelope=None if negative else envelope,
    )
    return Draft(entry, why_not)


def entry_id(request: Request, value: str) -> str:
    return ResultId(request.slot, answer_tag(value), request.slot).entry_id


def category_of(request: Request, answer: Answer) -> str | None:
    return storable(answer.category) if answer.category else request.options.category


def is_reusable(request: Request, entry: Entry) -> bool:
    """Whether the semantic tier may serve an entry to other questions."""
    return entry.answer_type in REUSABLE and request.options.rule.semantic != "off"


def obey_orders(db: Connection, entry: Entry, since_order: int) -> Entry | None:
    """Return the entry with the deadline that newer orders give it, or None if one, or a complaint, rules it out."""
    ordered = entries.ordered_deadline(db, entry, since_order)
    if ordered is None:
        return entry
    return None if ordered <= entry.created_at else entry._replace(valid_until=min(entry.valid_until, ordered))
