"""Tell a mistyped category, task or model from one that merely has nothing to show."""

import difflib
import math

from .._store import Store, entries, tallies
from .._store.entries import Selection

_LISTED = 30


def check_names(store: Store, selection: Selection) -> None:
    """Raise `ValueError`, with the names that exist, if the selection has one that the file has never seen.

    It reads every entry, so call it only once the selection has turned out empty.
    """
    for field, plural in (("category", "categories"), ("task", "tasks"), ("model", "models")):
        name = getattr(selection, field)
        if name is not None and name not in (known := _known(store, field)):
            likeliest = sorted(known, key=lambda other: (-difflib.SequenceMatcher(a=name, b=other).ratio(), other))
            more = f" and {len(known) - _LISTED:,} more" if len(known) > _LISTED else ""
            listed = ", ".join(map(repr, likeliest[:_LISTED])) or "none"
            raise ValueError(f"there is no {field} {name!r}; the cache has these {plural}: {listed}{more}")


def _known(store: Store, field: str) -> set[str]:
    with store.read() as db:
        counts, stored = tallies.counts(db, -math.inf), entries.names(db, field)
    counted = {"task": [row[0] for row in counts], "category": [row[1] for row in counts]}
    return {*stored, *counted.get(field, ())} - {""}
