"""The track record of one answer: how often a vote for it was wrong, and what its questions look like."""

import math
import struct
from collections.abc import Mapping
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
_STEP = 1.5
_OTHER_ANSWERS = 20.0  # the weight that the profiles leave to answers that are not among the candidates
_WORTH_WRITING = 0.02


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


def chances(records: Mapping[int, AnswerRecord], point: Vector) -> dict[int, float]:
    """Return how likely each answer's profile makes it for a question."""
    odds = {
        answer: 1.0 if record.profile is None else math.exp(min(float(record.profile @ point), 50))
        for answer, record in records.items()
    }
    total = sum(odds.values()) + _OTHER_ANSWERS
    return {answer: share / total for answer, share in odds.items()}


def train_profiles(records: Mapping[int, AnswerRecord], point: Vector, given: int | None) -> set[int]:
    """Take one gradient step towards the answer given, and return the answers whose profiles moved."""
    moved = set()
    for answer, chance in chances(records, point).items():
        record, error = records[answer], (answer == given) - chance
        # An answer gets a profile when it comes a second time: most free text never does.
        if abs(error) >= _WORTH_WRITING and (record.profile is not None or answer == given):
            step = point * np.float32(_STEP * error)
            record.profile = step if record.profile is None else record.profile + step
            moved.add(answer)
    return moved
