"""Find a question's neighbours and, in verified mode, forecast whether their answer is the model's."""

from dataclasses import dataclass, field

from .._rules.keys import fingerprint, slot_of
from .._rules.requests import Request
from .._store import Connection, evidence
from .._store.evidence import Neighbour
from .records import AnswerRecord
from .risk import Features, Learner
from .sketch import Sketch
from .vote import NEIGHBOURS, Vote, by_cosine, hold_vote

NEVER_SERVED = 0  # the answer of examples that the model could not answer


@dataclass
class Forecast:
    risk: float  # that the model would not give the winning answer
    limit: float  # the highest risk that the budget allows
    on_probation: bool
    learner: Learner
    features: Features
    vote: Vote


@dataclass
class Search:
    request: Request
    sketch: Sketch
    pool: int
    learner_id: int
    ranked: list[tuple[float, Neighbour]] = field(default_factory=list)  # with their cosines, the closest first
    candidates: list[int] = field(default_factory=list)  # answers, the winner first
    forecast: Forecast | None = None

    @classmethod
    def run(cls, db: Connection, request: Request, sketch: Sketch, embedder: str, now: float) -> "Search":
        route, rule = request.options.route, request.options.rule
        kind = (*route, request.options.answer_type, embedder)
        # Scopes share what is known about risk, which holds no answers, and nothing else.
        search = cls(request, sketch, slot_of(fingerprint(*kind, request.scope)), slot_of(fingerprint(*kind)))
        verified = rule.semantic == "verified"
        neighbours = evidence.nearest(db, route.task, search.pool, sketch.bits, NEIGHBOURS, now, live_only=not verified)
        if neighbours and verified:
            search._vote(db, neighbours)
        elif neighbours:
            search.ranked = by_cosine(sketch, neighbours)
            search.candidates = list(dict.fromkeys(neighbour.answer for _, neighbour in search.ranked))
        return search

    def supporters(self, answer: int) -> list[tuple[float, Neighbour]]:
        return [pair for pair in self.ranked if pair[1].answer == answer]

    def _vote(self, db: Connection, neighbours: list[Neighbour]) -> None:
        learner = Learner(evidence.learner_state(db, self.learner_id))
        vote = hold_vote(self.sketch, neighbours, learner.rarity)
        self.ranked, self.candidates = vote.ranked, vote.candidates
        records, winner = load_records(db, vote.candidates), vote.candidates[0]
        features = learner.describe(vote, list(records.values()))
        limit = learner.limit(self.request.options.rule.max_error)
        self.forecast = Forecast(learner.risk(features), limit, records[winner].on_probation, learner, features, vote)


def load_records(db: Connection, answers: list[int]) -> dict[int, AnswerRecord]:
    states = evidence.answer_states(db, answers)
    return {answer: AnswerRecord.load(states.get(answer)) for answer in answers}
