"""What a method of reuse is given, and what it gives back."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

from .._rules.events import Event
from .._rules.keys import fingerprint, slot_of
from .._rules.requests import Request
from .._rules.stored import Entry, Learned, Neighbour, Neighbourhood, Pool, Update
from .changes import Oddities
from .risk import Forecast
from .sketch import Sketch

NEVER_SERVED = 0  # the group of examples that the model could not answer


class Question(NamedTuple):
    request: Request
    sketch: Sketch
    pool: Pool


class Verdict(NamedTuple):
    """Whether a similar question's answer may be served. It may while `event` is SEMANTIC."""

    question: Question
    event: Event = Event.NEW
    reason: str = "no similar question has an answer"
    failed: Literal["rule", "deadline", "guard"] | None = "rule"  # the check that stopped it
    ranked: Sequence[tuple[float, Neighbour]] = ()  # with their cosines, the closest first
    groups: Sequence[int] = ()  # the winner first
    forecast: Forecast | None = None  # from a method that estimates its risk, and so is audited
    entry: Entry | None = None  # the one to serve, once it has been chosen

    def supporters(self, group: int | None = None) -> list[tuple[float, Neighbour]]:
        """Return the neighbours in a group, by default the winner."""
        group = self.groups[0] if group is None else group
        return [pair for pair in self.ranked if pair[1].group == group]

    def refused(self, event: Event, reason: str, failed: Literal["rule", "deadline", "guard"] = "rule") -> "Verdict":
        return self._replace(event=event, reason=reason, failed=failed, entry=None)

    def allowed(self, reason: str) -> "Verdict":
        """Allow the winning group, unless there is none or its closest question is below the task's threshold."""
        if not self.groups or self.groups[0] == NEVER_SERVED:
            return self
        cosine, floor = max(cosine for cosine, _ in self.supporters()), self.question.request.options.rule.threshold
        if floor is not None and cosine < floor:
            below = f"the closest question has a cosine of {cosine:.2f}, below the threshold of {floor:g}"
            return self.refused(Event.UNSURE, below)
        return self._replace(event=Event.SEMANTIC, reason=reason, failed=None)


class Outcome(NamedTuple):
    """What the model said after a verdict, placed among the neighbours' groups."""

    verdict: Verdict
    entry: Entry
    reusable: bool
    group: int = NEVER_SERVED
    same_as: Sequence[tuple[int, str]] = ()  # the groups that it matches, each with one wording
    repeated: bool = False  # `group` has this very wording already
    moves: Sequence[tuple[int, str, int]] = ()  # as in an `Update`
    reworded: bool = False  # taken alone, it says the same as a wording of the winner
    merged: bool = False  # the winner turns out to be the same answer as `group`
    odd: Oddities | None = None  # how a written answer stands out from the winner's
    imported: bool = False
    hit_risks: Sequence[float] = ()  # of the hits served since the last lesson

    @property
    def surprise(self) -> bool:
        """Whether the neighbours had voted for another group."""
        if not self.verdict.groups or self.merged:
            return False
        matched = () if self.repeated else dict(self.same_as)
        return self.verdict.groups[0] not in (self.group, *matched)


class Method(Protocol):
    """A module with a pure way to decide, and one to learn."""

    LIVE_ONLY: bool  # whether examples whose entries have ended are of no use to it

    def decide(self, question: Question, near: Neighbourhood) -> Verdict: ...

    def learn(self, outcome: Outcome, learned: Learned) -> Update: ...


def pool_of(request: Request, embedder: str) -> Pool:
    """Scopes share what is known about risk, which holds no answers, and nothing else."""
    kind = (*request.options.route, request.options.answer_type, embedder)
    pool, learner = slot_of(fingerprint(*kind, request.scope)), slot_of(fingerprint(*kind))
    return Pool(request.options.route.task, pool, learner, request.options.category)
