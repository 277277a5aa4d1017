"""The rules that the file store states in SQL. The contract suite holds both to the same behaviour."""

from collections.abc import Iterable, Sequence

from ..._rules.stored import TIMELY, CategoryEnd, Entry, Example, KnownRoute, Selection
from ..common import CLOCK_SLACK, is_intact
from ..interface import KEEP_COMPLAINTS

NAMES = ("category", "task", "model", "scope")


def may_serve(entry: Entry, now: float, category: str | None, ends: Iterable[CategoryEnd]) -> bool:
    """`ends` are those of the request's category."""
    if not (entry.valid_until > now and entry.created_at < now + CLOCK_SLACK and is_intact(entry)):
        return False
    return category == entry.category or not any(
        end.seq > entry.last_expiry
        and end.deadline <= now
        and end.task in (None, entry.task)
        and end.model in (None, entry.model)
        for end in ends
    )


def is_selected(selection: Selection, row: Entry | Example) -> bool:
    if selection.id and selection.id.entry_id != (row.id if isinstance(row, Entry) else row.entry_id):
        return False
    return all(getattr(selection, name) in (None, getattr(row, name)) for name in NAMES)


def may_be_prolonged(entry: Entry) -> bool:
    return not (entry.negative or entry.answer_type == "personal" or entry.cautions & TIMELY)


def is_standing(complained_at: float | None, now: float) -> bool:
    return complained_at is not None and complained_at > now - KEEP_COMPLAINTS


def with_end(ends: Sequence[CategoryEnd], new: CategoryEnd) -> list[CategoryEnd]:
    """It replaces an earlier one, unless that has taken effect and this one has not."""
    kept = (
        end for end in ends if (end.task, end.model) != (new.task, new.model) or end.deadline <= new.at < new.deadline
    )
    return [*kept, new]


def with_route(routes: Sequence[KnownRoute], new: KnownRoute) -> list[KnownRoute]:
    """An operator's file counts as no use, and a bot's own settings stay. The latest comes first."""
    if old := next((known for known in routes if known.route == new.route), None):
        both = {"has_examples": old.has_examples or new.has_examples, "uses": old.uses + new.uses}
        new = (new if new.uses else old)._replace(**both)  # type: ignore[arg-type]
    return sorted([new, *(known for known in routes if known is not old)], key=lambda known: -known.used_at)
