"""Everything that another store needs to carry on from this one."""

from collections.abc import Iterator

from ..._rules.stored import CategoryEnd, Complaint, Content, Entry, Example, GroupState, LearnerState
from ..common import is_intact
from .connections import Connections, rows

_GROUPS = "SELECT pool, id, state FROM (SELECT DISTINCT pool, answer FROM examples) JOIN answers ON id = answer"


class Contents(Connections):
    def contents(self, now: float) -> Iterator[Content]:
        examples = ", ".join(Example._fields).replace("group", "answer")
        with self.read() as db:
            yield from map(Complaint._make, rows(db, f"SELECT {', '.join(Complaint._fields)} FROM complaints"))
            ends = f"SELECT {', '.join(CategoryEnd._fields)} FROM ended_categories ORDER BY seq"
            yield from map(CategoryEnd._make, rows(db, ends))
            entries = db.execute(f"SELECT {', '.join(Entry._fields)} FROM entries WHERE +valid_until > ?", (now,))
            yield from filter(is_intact, map(Entry._make, entries))
            yield from map(Example._make, db.execute(f"SELECT {examples} FROM examples WHERE +forget_at > ?", (now,)))
            yield from map(GroupState._make, db.execute(_GROUPS))
            yield from map(LearnerState._make, db.execute("SELECT id, state, lessons FROM learners"))
        yield from self.routes()
