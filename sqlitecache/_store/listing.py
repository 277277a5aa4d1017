"""Read out many entries without holding them all in memory."""

from collections.abc import Iterator

from apsw import Connection

from .entries import Entry, Selection, get
from .rows import rows


def live_entries(db: Connection, selection: Selection, now: float) -> Iterator[Entry]:
    """Yield the live entries selected, by task and category, then the oldest first."""
    where, bindings = selection.where()
    slots = rows(
        db,
        f"SELECT slot FROM entries WHERE +valid_until > :now AND {where} ORDER BY task, category, created_at, question",
        bindings | {"now": now},
    )
    return filter(None, (get(db, slot) for (slot,) in slots))
