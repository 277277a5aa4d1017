"""The plain values that go into a store and come out of it. docs/architecture.md relates their names."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from .keys import ResultId, Route

# An entry's cautions: plain bits, since every hit tests them.
ASK_WHOSE = 1  # no embedder has looked yet at whether it is somebody's own
ASK_WHEN = 2  # nor at whether it is tied to the moment
RECHECK = 4  # the model is asked again now and then
TIMELY = 8  # it is tied to the moment
UNCONFIRMED = 16  # a re-check found that the answer had changed, so it is not served for now


class Hit(NamedTuple):
    """As much of an entry as it takes to serve it."""

    id: str
    value: str
    negative: bool
    category: str | None
    tokens: int
    envelope: str | None
    cautions: int


class Entry(NamedTuple):
    slot: int
    key: bytes
    id: str
    task: str
    model: str
    prompt_version: str
    params: str
    scope: str | None
    category: str | None
    answer_type: str
    negative: bool
    created_at: float
    valid_until: float  # 0 once an operator or a complaint has ended it
    value: str  # JSON
    question: str  # as typed
    envelope: str | None  # the provider's whole reply
    tokens: int
    asker: str
    used_at: float
    hits: int = 0
    complaints: int = 0
    cautions: int = 0
    changes: int = 0  # how often a re-check found another answer
    unconfirmed: int = 0  # how many more must find this one
    last_expiry: int = 0  # that its request saw; the store fills this in

    @property
    def hit(self) -> Hit:
        return Hit(self.id, self.value, self.negative, self.category, self.tokens, self.envelope, self.cautions)


class History(NamedTuple):
    """What a store knows of a question."""

    at: float
    hit: Hit | None  # its live entry
    had_entry: bool
    complained: bool
    last_expiry: int  # numbers the latest `expire` or `erase`, so that a later one can stop this request's answer
    route_has_examples: bool
    other_versions: Sequence[Route]  # the latest routes that differ in model or prompt version alone


class Example(NamedTuple):
    """A question and its answer, as evidence. It outlives its entry, but only a live entry is ever served."""

    slot: int
    pool: int
    group: int
    entry_id: str
    task: str
    model: str
    scope: str | None
    category: str | None
    created_at: float
    live_until: float  # until when its entry may be served to other questions
    forget_at: float
    surprise: bool  # its neighbours had voted for another group
    bits: bytes
    sketch: bytes
    question: str
    value: str
    asker: str
    imported: bool


class Neighbour(NamedTuple):
    """As much of an example as a search needs."""

    slot: int
    group: int
    entry_id: str
    live_until: float
    surprise: bool
    sketch: bytes
    question: str
    value: str
    asker: str
    imported: bool


class Pool(NamedTuple):
    """The examples that may answer one another."""

    task: str
    id: int
    learner: int  # the pools of one route share it, whatever their scope
    category: str | None = None  # the request's: it gets no entry from before that category was last expired


class Neighbourhood(NamedTuple):
    examples: Sequence[Neighbour]  # in no order
    learner: bytes | None
    groups: Mapping[int, bytes]  # the states of those examples' groups


class Learned(NamedTuple):
    """The state that a lesson starts from."""

    learner: bytes | None
    groups: Mapping[int, bytes]
    sizes: Mapping[int, int]  # how many examples each group has


class Update(NamedTuple):
    """What a lesson changes, in this order."""

    moves: Sequence[tuple[int, str, int]] = ()  # a group, one of its wordings, and the group that this joins
    example: Example | None = None
    groups: Mapping[int, bytes] = {}
    outdated: int | None = None  # a group to forget
    learner: bytes | None = None
    changed: bool = False  # the outdated group is a written answer that has changed: end its entries, and count that


class Lesson(NamedTuple):
    pool: Pool
    groups: Sequence[int]  # those whose states `apply` needs
    counted: Sequence[int]  # those whose sizes it needs
    apply: Callable[[Learned], Update]  # pure, since a store may run it again after losing a race


class KnownRoute(NamedTuple):
    route: Route
    settings: str  # JSON
    has_examples: bool
    uses: int  # 0 when only an operator has filled it
    used_at: float


class Write(NamedTuple):
    """An answer on its way into a store."""

    entry: Entry
    lesson: Lesson | None = None
    route: KnownRoute | None = None
    storable: bool = True  # False to learn the lesson without the entry


class Written(NamedTuple):
    entry: Entry  # with the deadline that it got
    replaced: bool  # a live entry had another answer


class Selection(NamedTuple):
    """Entries picked by an operator. A field left as None matches anything."""

    category: str | None = None
    task: str | None = None
    model: str | None = None
    scope: str | None = None
    id: ResultId | None = None


class Sample(NamedTuple):
    """The record of a semantic hit."""

    id: str
    at: float
    task: str
    scope: str | None
    category: str | None
    question: str
    asker: str
    verdict: str | None = None


class Trace(NamedTuple):
    """What a store knows of a served answer."""

    origin: Entry | Example | None  # the entry that it came from or, once that has gone, its example
    successor: Entry | None  # what the origin's question has now instead
    sample: Sample | None
    siblings: Sequence[Sample]  # the origin's latest semantic hits


class Words(NamedTuple):
    """What an entry, an example or a sample holds of a customer."""

    scope: str | None
    asker: str
    category: str | None
    question: str
    value: str | None = None
    envelope: str | None = None


Covers = Callable[[Words], bool] | Collection[int]
"""What to erase: whatever passes a test, or some slots."""


class Erased(NamedTuple):
    entries: int
    examples: int  # each with its vector
    samples: int


class Counts(NamedTuple):
    events: Mapping[tuple[int, str, str, str], int]  # by period, task, category or "", and event
    latencies: Mapping[tuple[int, str, bool, int], int]  # by period, task, whether it was a hit, and bucket


class Highlights(NamedTuple):
    """Rows for the report. Personal and scoped entries are left out, since a report gets passed around."""

    questions: list[dict[str, object]]
    misses: list[dict[str, object]]  # wordings that got the same answer count as one question
    expiring: list[dict[str, object]]


class Health(NamedTuple):
    problems: list[str]
    entries: int | None = None  # None when the store is too damaged to count
    vectors: int | None = None  # or, for vectors, when it cannot search


class Complaint(NamedTuple):
    slot: int
    tag: str
    at: float


class CategoryEnd(NamedTuple):
    """The expiry of a category. Its requests get no entry from before it, whatever that is filed under."""

    category: str
    seq: int  # the expiry's number
    at: float
    deadline: float
    task: str | None
    model: str | None


class GroupState(NamedTuple):
    pool: int
    group: int
    state: bytes


class LearnerState(NamedTuple):
    id: int
    state: bytes
    lessons: int


Content = Complaint | CategoryEnd | Entry | Example | GroupState | LearnerState | KnownRoute
"""What one store hands to another, in this order, so that a copy that stops early serves nothing wrong."""
