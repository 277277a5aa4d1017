"""What the semantic tier has learned. Redis's vector sets do the search."""

from collections.abc import Iterator

from ..._rules.events import Event, period_of
from ..._rules.policy import DAY
from ..._rules.stored import Entry, Example, Learned, Lesson, Neighbour, Neighbourhood, Pool
from ..common import KEEP_STATISTICS
from ..interface import LONGEST_SAMPLED, Revision
from . import layout
from .layout import learner_key, milliseconds, state_key
from .server import Server
from .tallies import add_events
from .transaction import Field, Transaction

_EXACT_UP_TO = 1000  # vectors: in a larger pool the search follows Redis's graph
_EFFORT = 200
_FILTER_EFFORT = 10_000


class Examples(Server):
    def neighbourhood(self, pool: Pool, bits: bytes, k: int, now: float, *, live: bool) -> Neighbourhood:
        only = ("FILTER", f".live > {now:f}", "FILTER-EF", _FILTER_EFFORT) if live else ()
        search = ("nearest", pool.id, layout.vector(bits), k, _EXACT_UP_TO, "EF", _EFFORT, *only)
        (found, states), learner = self.run([search, ("HGET", learner_key(pool.learner), "state")], hurried=True)
        near = layout.load_neighbours(found, pool.id, now)
        groups = {example.group for example in near}
        return Neighbourhood(near, learner, {int(group): state for group, state in states if int(group) in groups})

    def sample(self, pool: Pool, k: int, now: float) -> list[Neighbour]:
        found = layout.load_neighbours(self.run([("sample", pool.id, k)], hurried=True)[0], pool.id, now)
        return [example for example in found if len(example.value.encode()) <= LONGEST_SAMPLED]


def fields_for(lesson: Lesson) -> Iterator[Field]:
    yield learner_key(lesson.pool.learner), "state"
    yield learner_key(lesson.pool.learner), "lessons"
    yield from ((state_key(lesson.pool.id, group), "state") for group in lesson.groups)


def learn(transaction: Transaction, lesson: Lesson, entry: Entry) -> list[Example]:
    """Return the examples whose entries must end, since their answer has changed."""
    pool, learner = lesson.pool.id, learner_key(lesson.pool.learner)
    counting = [("ZCARD", layout.group_key(pool, group)) for group in lesson.counted]
    sizes = dict(zip(lesson.counted, transaction.peek(counting) if counting else (), strict=True))
    states = {group: state for group in lesson.groups if (state := transaction.get(state_key(pool, group), "state"))}
    update = lesson.apply(Learned(transaction.get(learner, "state"), states, sizes))
    for group, wording, target in update.moves:
        transaction.do("move", pool, group, layout.dump(wording), target)
    if example := update.example:
        add(transaction, example._replace(live_until=min(example.live_until, entry.valid_until)), entry.created_at)
    for group, state in update.groups.items():
        save_state(transaction, pool, group, state)
    changed = []
    if update.outdated is not None:
        if update.changed:  # the model cannot overrule an operator's sheet
            (slots,) = transaction.peek([("ZRANGE", layout.group_key(pool, update.outdated), 0, -1)])
            members = held(transaction, list(map(int, slots)))
            changed = [one for one in members if (one.pool, one.group, one.imported) == (pool, update.outdated, False)]
            when = period_of(entry.created_at), entry.task, entry.category or ""
            add_events(transaction, {(*when, Event.ANSWER_CHANGED): 1})
        transaction.do("drop_group", pool, update.outdated)
    if update.learner:
        save_learner(
            transaction, lesson.pool.learner, update.learner, int(transaction.get(learner, "lessons") or 0) + 1
        )
    return changed


def add(transaction: Transaction, example: Example, now: float) -> None:
    stored = layout.dump(example.value), layout.dump_about(example), example.sketch, layout.vector(example.bits)
    transaction.do("add_example", example.slot, example.pool, example.group, *stored)
    set_deadlines(transaction, example, now)


def set_deadlines(transaction: Transaction, example: Example, now: float) -> None:
    deadlines = float(example.live_until), float(example.forget_at), milliseconds(example.forget_at - now)
    transaction.do("set_deadlines", example.slot, *deadlines)


def held(transaction: Transaction, slots: list[int]) -> list[Example]:
    """Read examples, and have the transaction start again if any of them changes."""
    transaction.fetch((layout.example_key(slot), field) for slot in slots for field in ("about", "group", "live_until"))
    return [layout.load_example(raw) for raw in transaction.peek([("example", slot) for slot in slots]) if raw]


def revise_group(transaction: Transaction, pool: int, group: int, revise: Revision) -> None:
    save_state(transaction, pool, group, revise(transaction.get(state_key(pool, group), "state")))


def save_state(transaction: Transaction, pool: int, group: int, state: bytes) -> None:
    transaction.set(state_key(pool, group), "state", state)
    transaction.do("settle_group", pool, group)


def save_learner(transaction: Transaction, learner: int, state: bytes, lessons: int) -> None:
    """Each lesson keeps it a day, so that those of one-off routes soon go."""
    transaction.set(learner_key(learner), "state", state)
    transaction.set(learner_key(learner), "lessons", b"%d" % lessons)
    transaction.do("PEXPIRE", learner_key(learner), milliseconds(min(lessons * DAY, KEEP_STATISTICS)))
