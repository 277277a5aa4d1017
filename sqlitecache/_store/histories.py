"""What the file knows of a question, in one query, since every miss asks."""

from typing import NamedTuple

from apsw import Connection

from .._rules.keys import Route
from .connections import Store
from .rows import rows

_QUERY = """
SELECT EXISTS (SELECT 1 FROM entries WHERE slot = ?1) OR EXISTS (SELECT 1 FROM examples WHERE slot = ?1),
       EXISTS (SELECT 1 FROM complaints WHERE slot = ?1),
       (SELECT coalesce(max(seq), 0) FROM orders),
       coalesce(max((model, prompt_version) = (?3, ?4) AND has_examples), 0),
       coalesce(max((model, prompt_version) != (?3, ?4)), 0)
FROM routes WHERE task = ?2 AND params = ?5"""


class History(NamedTuple):
    had_entry: bool
    complained: bool
    latest_order: int
    route_has_examples: bool
    route_has_other_versions: bool  # under another model or prompt version

    @property
    def needs_a_closer_look(self) -> bool:
        """Whether the file may hold an entry for the question, under this version or another."""
        return self.had_entry or self.route_has_other_versions


def peek(store: Store, slot: int, route: Route) -> History | None:
    """Return None when the file cannot say at once."""
    found = store.peek(_QUERY, (slot, *route))
    return History(*found[0]) if found else None


def of(db: Connection, slot: int, route: Route) -> History:
    return History(*rows(db, _QUERY, (slot, *route))[0])


def latest_order(db: Connection) -> int:
    return of(db, 0, Route("", "", "", "")).latest_order
