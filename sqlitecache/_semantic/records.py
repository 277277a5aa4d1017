"""The track record of one group: how often a vote for it was wrong, and what its questions look like."""

import math
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .embedder import Vector

_LOW_RISK = 0.1
_VERSION = 1
_HEAD = struct.Struct("<B4f")
_MEMORY = 0.995  # per vote
# The alarm is a CUSUM test of "the model now answers otherwise most of the time".
_RISK_AFTER_CHANGE = 0.6
_PROBATION, _MAX_ALARM = 2.5, 10.0
_STRIKES_TO_FORGET = 4
_REHEARSAL = 0.3
_OTHER_ANSWERS = 20.0  # the weight that the profiles leave to answers that are not among the candidates


@dataclass
class Record:
    errors: float = 0
    expected: float = 0
    alarm: float = 0
    strikes: float = 0  # safe-looking votes that were wrong, since the last right one
    profile: Vector | None = None  # its row of a softmax classifier, which sees past the nearest neighbours

    @classmethod
    def load(cls, state: bytes | None) -> "Record":
        if not state:
            return cls()
        version, *fields = _HEAD.unpack_from(state)
        if version != _VERSION:
            raise ValueError(f"a group's state has the unknown version {version}")
        record = cls(*fields)
        if len(state) > _HEAD.size:
            record.profile = np.frombuffer(state, dtype="<f2", offset=_HEAD.size).astype(np.float32)
        return record

    def dump(self) -> bytes:
        head = _HEAD.pack(_VERSION, self.errors, self.expected, self.alarm, self.strikes)
        return head if self.profile is None else head + self.profile.astype("<f2").tobytes()

    @property
    def excess_errors(self) -> float:
        """The log ratio of errors to those expected."""
        return math.log((self.errors + 1.5) / (self.expected + 1.5))

    @property
    def on_probation(self) -> bool:
        return self.alarm > _PROBATION

    @property
    def outdated(self) -> bool:
        """Whether the model has stopped giving this answer to the questions that surely used to get it."""
        return self.strikes >= _STRIKES_TO_FORGET

    def note_vote(self, risk: float, wrong: bool) -> None:
        """Record a vote for this answer. `risk` is what the vote alone, without this record, suggested."""
        weight = (1 - risk) ** 3  # an error says most where the vote looked safe
        self.errors = _MEMORY * self.errors + weight * wrong
        self.expected = _MEMORY * self.expected + weight * risk
        self.strikes = self.strikes + (risk < _LOW_RISK) if wrong else 0
        risk = min(max(risk, 0.005), _RISK_AFTER_CHANGE)
        evidence = _RISK_AFTER_CHANGE / risk if wrong else (1 - _RISK_AFTER_CHANGE) / (1 - risk)
        self.alarm = min(max(self.alarm + math.log(evidence), 0), _MAX_ALARM)


def with_verdict(state: bytes | None, *, wrong: bool) -> bytes:
    """Add a person's verdict on a hit. Only the model's own answers can show that a group is outdated."""
    record = Record.load(state)
    strikes = record.strikes
    record.note_vote(0.01, wrong)
    return replace(record, strikes=min(strikes, record.strikes)).dump()


def without_profile(state: bytes | None) -> bytes:
    """A profile is a sum of questions' vectors. The rest stays, so that a doubt is not forgotten."""
    return replace(Record.load(state), profile=None).dump()


def profile_opinion(records: Sequence[Record], point: Vector) -> tuple[float, float, float]:
    """Return the log chance that the first of these answers is wrong, its score, and its best rival's."""
    scores = _scores(_profiles(records, len(point)), point[None])
    return math.log(1.001 - _chances(scores)[0, 0]), scores[0, 0], scores[0, 1:].max(initial=0)


def train_profiles(records: Mapping[int, Record], points: Vector, groups: list[int]) -> set[int]:
    """Take a gradient step on a new question, and a smaller one on its neighbours. Return whose profiles moved."""
    given = np.array(groups)[:, None] == list(records)
    profiles = _profiles(list(records.values()), points.shape[1])
    errors = (given - _chances(_scores(profiles, points))).astype(np.float32)
    errors[1:] *= _REHEARSAL
    moved = set()
    for (group, record), profile, error, times in zip(records.items(), profiles, errors.T, given.sum(0), strict=True):
        # An answer gets a profile when it comes a second time: most free text never does.
        if record.profile is not None or times > 1:
            record.profile = profile + error @ points
            moved.add(group)
    return moved


def _profiles(records: Sequence[Record], size: int) -> Vector:
    return np.array([np.zeros(size, np.float32) if record.profile is None else record.profile for record in records])


def _scores(profiles: Vector, points: Vector) -> Vector:
    scores: Vector = np.minimum(np.einsum("qd,ad->qa", points, profiles), 50)
    return scores


def _chances(scores: Vector) -> Vector:
    odds = np.exp(scores)
    chances: Vector = odds / (odds.sum(axis=1, keepdims=True) + _OTHER_ANSWERS)
    return chances
