"""The track record of one answer: how often a vote for it was wrong, and what its questions look like."""

import math
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from .embedder import Vector

LOW_RISK = 0.1
_HEAD = struct.Struct("<6f")
_MEMORY = 0.995  # per vote
# The alarm is a CUSUM test of "the model now answers otherwise most of the time".
_RISK_AFTER_CHANGE = 0.6
_PROBATION, _MAX_ALARM = 2.5, 10.0
_STRIKES_TO_FORGET = 4
_REHEARSAL = 0.3
_OTHER_ANSWERS = 20.0  # the weight that the profiles leave to answers that are not among the candidates


@dataclass
class AnswerRecord:
    errors: float = 0
    expected: float = 0
    low_risk_errors: float = 0
    low_risk_expected: float = 0
    alarm: float = 0
    strikes: float = 0
    profile: Vector | None = None  # its row of a softmax classifier, which sees past the nearest neighbours

    @classmethod
    def load(cls, state: bytes | None) -> "AnswerRecord":
        if not state:
            return cls()
        record = cls(*_HEAD.unpack_from(state))
        if len(state) > _HEAD.size:
            record.profile = np.frombuffer(state, dtype="<f2", offset=_HEAD.size).astype(np.float32)
        return record

    def dump(self) -> bytes:
        head = _HEAD.pack(
            self.errors, self.expected, self.low_risk_errors, self.low_risk_expected, self.alarm, self.strikes
        )
        return head if self.profile is None else head + self.profile.astype("<f2").tobytes()

    @property
    def excess_errors(self) -> tuple[float, float]:
        """Log ratios of errors to those expected: over all votes, and over those that looked safe."""
        return math.log((self.errors + 3) / (self.expected + 3)), math.log(
            (self.low_risk_errors + 1) / (self.low_risk_expected + 1)
        )

    @property
    def on_probation(self) -> bool:
        return self.alarm > _PROBATION

    @property
    def outdated(self) -> bool:
        """Whether the model has stopped giving this answer to the questions that surely used to get it."""
        return self.strikes >= _STRIKES_TO_FORGET

    def note_vote(self, risk: float, wrong: bool) -> None:
        """Record a vote for this answer. `risk` is what the vote alone, without this record, suggested."""
        self.errors = _MEMORY * self.errors + wrong
        self.expected = _MEMORY * self.expected + risk
        if risk < LOW_RISK:
            self.low_risk_errors = _MEMORY * self.low_risk_errors + wrong
            self.low_risk_expected = _MEMORY * self.low_risk_expected + risk
            self.strikes += wrong
        risk = min(max(risk, 0.005), _RISK_AFTER_CHANGE)
        evidence = _RISK_AFTER_CHANGE / risk if wrong else (1 - _RISK_AFTER_CHANGE) / (1 - risk)
        self.alarm = min(max(self.alarm + math.log(evidence), 0), _MAX_ALARM)
        if not self.alarm:
            self.strikes = 0

    def note_verdict(self, wrong: bool) -> None:
        """Record a person's verdict on a hit. Only the model's own answers can show that an answer is outdated."""
        strikes = self.strikes
        self.note_vote(0.01, wrong)
        self.strikes = min(strikes, self.strikes)


def chance_of_first(records: Sequence[AnswerRecord], point: Vector) -> float:
    """Return how likely the profiles make the first of these answers for a question."""
    return float(_chances(_profiles(records, len(point)), point[None])[0, 0])


def train_profiles(records: Mapping[int, AnswerRecord], points: Vector, answers: list[int]) -> set[int]:
    """Take a gradient step on a new question, and a smaller one on its neighbours. Return whose profiles moved."""
    given = np.array(answers)[:, None] == list(records)
    profiles = _profiles(list(records.values()), points.shape[1])
    errors = (given - _chances(profiles, points)).astype(np.float32)
    errors[1:] *= _REHEARSAL
    moved = set()
    for (answer, record), profile, error, times in zip(records.items(), profiles, errors.T, given.sum(0), strict=True):
        # An answer gets a profile when it comes a second time: most free text never does.
        if record.profile is not None or times > 1:
            record.profile = profile + error @ points
            moved.add(answer)
    return moved


def _profiles(records: Sequence[AnswerRecord], size: int) -> Vector:
    return np.array([np.zeros(size, np.float32) if record.profile is None else record.profile for record in records])


def _chances(profiles: Vector, points: Vector) -> Vector:
    odds = np.exp(np.minimum(np.einsum("qd,ad->qa", points, profiles), 50))
    chances: Vector = odds / (odds.sum(axis=1, keepdims=True) + _OTHER_ANSWERS)
    return chances
