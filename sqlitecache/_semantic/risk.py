"""Learn the chance that a vote is wrong, and how much of that chance the error budget can pay for."""

import json
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import noise, prior
from .embedder import Vector
from .records import Record, profile_opinion
from .sketch import LETTERS, unit
from .vote import Clarity, Vote

Features = NDArray[np.float64]

MIN_LESSONS = 50
FOCUS = 0.04  # lessons about riskier votes than this count for less
MIN_RISK = 0.0005  # however clear the vote
_SAFE = 0.03  # a vote with less risk than this tells of the votes that are served
_LEAST_SPENT = 0.7  # of the budget
_UNSEEN_RISK = 0.003  # too little for audits to show, so it is held back from a small budget too
_MAX_RISK_IN_BUDGETS = 5  # no single hit may be much riskier than the budget, however safe the others
_MIN_AUDIT_RATE, _MAX_AUDIT_RATE = 0.02, 0.4
_TRAFFIC_MEMORY = 1500  # requests
_LESSON_MEMORY = 20_000
_RECENT_GROUPS = 8
_LOGITS = np.arange(-9, 1, 0.1)
_RISKS = 1 / (1 + np.exp(-_LOGITS))
_COSTS = _RISKS * np.where(_RISKS > 1.5 * FOCUS, 1.3, 1)  # high risks are learned only roughly
_FEATURES = (*Clarity._fields, "profile_doubt", "profile_score", "rival_score", "burst", "excess_errors")
_CENTRES = dict(zip(_FEATURES, prior.CENTRES, strict=True))
# A state starts with its version and its features, so that one from another release is never misread.
_VERSION = b"\x01"
_HEADER = _VERSION + json.dumps(_CENTRES, separators=(",", ":")).encode()
_PRIOR_SPREAD = np.array(prior.DEVIATIONS).T @ prior.DEVIATIONS + np.diag(prior.UNSEEN_DEVIATION) ** 2


def _layout(features: int) -> np.dtype[np.void]:
    return np.dtype(
        [
            ("weights", "<f8", features + 1),
            ("spread", "<f8", (features + 1, features + 1)),
            ("noise", "<f8", len(noise.LEVELS)),
            ("traffic", "<f4", len(_LOGITS)),  # recent requests, by risk
            ("letter_counts", "<f2", LETTERS),
            ("recent_groups", "<i8", _RECENT_GROUPS),
            *((name, "<f8") for name in ("questions", "lessons", "safe_lessons", "hits", "errors", "expected")),
        ]
    )


_STATE = _layout(len(_FEATURES))


class Forecast(NamedTuple):
    risk: float  # that the model would not give the winning group's answer
    limit: float  # the highest risk that the budget allows
    on_probation: bool
    audit_rate: float
    lessons: int
    features: Features
    vote: Vote


class Learner:
    """Bayesian logistic regression, updated one lesson at a time, so that there is never a refit to wait for."""

    def __init__(self, stored: bytes | None) -> None:
        header, _, body = (stored or b"").partition(b"\n")
        if header != _HEADER:
            body = _carried_forward(header, body)
        self._state = np.frombuffer(bytearray(body), dtype=_STATE, count=1)[0]
        self._centre = np.frombuffer(body, dtype="<f4", offset=_STATE.itemsize)  # of embeddings

    def dump(self) -> bytes:
        return b"".join((_HEADER, b"\n", self._state.tobytes(), self._centre.astype("<f4").tobytes()))

    def points(self, vote: Vote, count: int | None = None) -> Vector:
        """Return the question and its neighbours as profiles see them, without what all the task's questions share."""
        vectors = vote.vectors[:count]
        return np.hstack([unit(vectors - self._centre) if len(self._centre) else vectors, vote.letters[:count]])

    @property
    def lessons(self) -> int:
        return int(self._state["lessons"])

    @property
    def has_served(self) -> bool:
        return bool(self._state["hits"])

    @property
    def rarity(self) -> Vector:
        """The inverse document frequency of each hashed n-gram."""
        counts = self._state["letter_counts"].astype(np.float32)
        rarity: Vector = 1 + np.log(np.float32(self._state["questions"] + 1) / (counts + 1))
        return rarity

    @property
    def audit_rate(self) -> float:
        """High while few safe votes have been checked, and again after the model has changed an answer."""
        return min(max(15 / (1 + float(self._state["safe_lessons"])), _MIN_AUDIT_RATE), _MAX_AUDIT_RATE)

    def forecast(self, vote: Vote, records: Sequence[Record], budget: float) -> Forecast:
        """`records` are those of the vote's candidates."""
        opinion = profile_opinion(records, self.points(vote, 1)[0])
        recent = self._state["recent_groups"].tolist()
        # When traffic arrives topic by topic, a vote for an earlier topic is suspect.
        burst = 0.0 if vote.candidates[0] == recent[-1] else (recent.count(recent[-1]) - 1) / (len(recent) - 1)
        raw = np.array([*vote.clarity, *opinion, burst, records[0].excess_errors])
        features = np.concatenate([[1], raw - prior.CENTRES])
        risk, limit = self.risk(features), self.limit(budget)
        return Forecast(risk, limit, records[0].on_probation, self.audit_rate, self.lessons, features, vote)

    def risk(self, features: Features) -> float:
        """Return the chance that the vote is wrong."""
        foreseen = _chance(features @ self._state["weights"])
        return foreseen + (1 - foreseen) * noise.expected_noise(self._state["noise"])

    def risk_of_vote_alone(self, features: Features) -> float:
        """Return the chance of an error for an answer with an ordinary track record."""
        return _chance(np.append(features[:-1], -prior.CENTRES[-1]) @ self._state["weights"])

    def limit(self, budget: float) -> float:
        """Return the highest risk to accept, so that the mean over recent traffic fits the budget."""
        if self.lessons < MIN_LESSONS or not budget:
            return 0
        least = min(max(1 - _UNSEEN_RISK / budget, 0), _LEAST_SPENT)
        budget /= max(1.0, float((self._state["errors"] + 20) / (self._state["expected"] + 20)))
        served, errors = np.cumsum(self._state["traffic"]), np.cumsum(self._state["traffic"] * _COSTS)
        # A few picked from many have estimates that flatter them, so all is spent only when most are served.
        spent = np.minimum(least + 1.4 * (served / served[-1]) ** 3, 1)
        affordable = _RISKS[errors < served * spent * budget]
        return min(float(affordable.max(initial=least * budget)), _MAX_RISK_IN_BUDGETS * budget)

    def note_traffic(self, risks: Sequence[float], hits: int) -> None:
        bins = np.minimum(np.searchsorted(_RISKS, risks), len(_RISKS) - 1)
        self._state["traffic"] *= (1 - 1 / _TRAFFIC_MEMORY) ** len(risks)
        self._state["traffic"] += np.bincount(bins, minlength=len(_RISKS))
        self._state["hits"] += hits

    def note_question(self, vote: Vote, group: int) -> None:
        centre = self._centre if len(self._centre) else np.zeros_like(vote.vectors[0])
        self._centre = centre + (vote.vectors[0] - centre) / np.float32(self._state["questions"] + 10)
        self._state["letter_counts"] += vote.letters[0] != 0
        self._state["questions"] += 1
        if self._state["questions"] >= 2048:  # the most that 16-bit floats count exactly
            self._state["letter_counts"] //= 2
            self._state["questions"] //= 2
        self._state["recent_groups"] = [*self._state["recent_groups"][1:], group]

    def note_change(self) -> None:
        self._state["safe_lessons"] = min(self._state["safe_lessons"] / 2, 300)

    def learn(self, features: Features, wrong: bool, limit: float) -> None:
        state = self._state
        if (quoted := self.risk(features)) <= 1.5 * limit:
            state["errors"] = 0.999 * state["errors"] + wrong
            state["expected"] = 0.999 * state["expected"] + quoted
        risk = _chance(features @ state["weights"])
        if risk < _SAFE:
            state["noise"] = noise.with_lesson(state["noise"], risk, wrong)
            state["safe_lessons"] += min(1, 0.01 / risk)
        slope = features * (1 - MIN_RISK / risk)  # of the risk's logit, along each weight
        pull = state["spread"] @ slope
        # Most lessons are about votes too unclear ever to be served. They must not set the slope where it matters.
        weight = min(1.0, FOCUS / risk)
        curvature = weight * risk * (1 - risk)
        damping = 1 + curvature * (slope @ pull)
        state["weights"] += pull * weight * (wrong - risk) / damping
        state["spread"] -= np.outer(pull, pull) * curvature / damping
        state["spread"] += (_PRIOR_SPREAD - state["spread"]) * weight / _LESSON_MEMORY
        state["lessons"] += 1


def _carried_forward(header: bytes, body: bytes) -> bytes:
    """Return a state with this release's features. Those that it lacked start from the prior."""
    state = np.zeros(1, _STATE)[0]
    state["weights"], state["spread"] = prior.WEIGHTS, _PRIOR_SPREAD
    if not header:
        return bytes(state.tobytes())
    if header[:1] != _VERSION:
        raise ValueError(f"a learner's state has the unknown version {header[0]}")
    centres = json.loads(header[1:])
    old = np.frombuffer(body, dtype=_layout(len(centres)), count=1)[0]
    for name in set(_STATE.names or ()) - {"weights", "spread"}:
        state[name] = old[name]
    kept = [name for name in _FEATURES if name in centres]
    here, there = ([0, *(list(names).index(name) + 1 for name in kept)] for names in (_FEATURES, centres))
    state["weights"][here] = old["weights"][there]
    state["weights"][0] += old["weights"][there[1:]] @ [_CENTRES[name] - centres[name] for name in kept]
    state["spread"][here] = state["spread"][:, here] = 0
    state["spread"][np.ix_(here, here)] = old["spread"][np.ix_(there, there)]
    return bytes(state.tobytes()) + body[old.dtype.itemsize :]


def _chance(logit: float) -> float:
    return MIN_RISK + (1 - MIN_RISK) / (1 + math.exp(-min(max(logit, -30), 30)))
