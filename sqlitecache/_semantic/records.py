"""The track record of one group: how often a vote for it was wrong, and what its questions look like."""

import itertools
import math
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from .changes import RUN, Oddities, Runs
from .embedder import Vector

_LOW_RISK = 0.1
_HEAD = struct.Struct("<B4f")  # the version, then the figures
_PLAIN, _WITH_RUNS = 1, 2  # versions: the second has three counts and that many runs between the head and the profile
_RUN = np.dtype([("key", "<u4"), ("length", "u1")])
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
    runs: Runs = field(default_factory=Runs)

    @classmethod
    def load(cls, state: bytes | None) -> "Record":
        if not state:
            return cls()
        version, *fields = _HEAD.unpack_from(state)
        if version not in (_PLAIN, _WITH_RUNS):
            raise ValueError(f"a group's state has the unknown version {version}")
        record, rest = cls(*fields), state[_HEAD.size :]
        if version == _WITH_RUNS:
            counts, rest = rest[:3], rest[3:]
            runs = iter(np.frombuffer(rest, _RUN, sum(counts)).tolist())
            record.runs = Runs(*(dict(itertools.islice(runs, count)) for count in counts))
            rest = rest[sum(counts) * _RUN.itemsize :]
        if rest:
            record.profile = np.frombuffer(rest, dtype="<f2").astype(np.float32)
        return record

    def dump(self) -> bytes:
        version = _WITH_RUNS if any(self.runs) else _PLAIN
        state = _HEAD.pack(version, self.errors, self.expected, self.alarm, self.strikes)
        if version == _WITH_RUNS:
            runs = [(key, min(length, 255)) for kind in self.runs for key, length in kind.items()]
            state += bytes(map(len, self.runs)) + np.array(runs, _RUN).tobytes()
        return state if self.profile is None else state + self.profile.astype("<f2").tobytes()

    @property
    def excess_errors(self) -> float:
        """The log ratio of errors to those expected."""
        return math.log((self.errors + 1.5) / (self.expected + 1.5))

    @property
    def on_probation(self) -> bool:
        return self.alarm > _PROBATION or self.runs.in_doubt

    @property
    def outdated(self) -> bool:
        """Whether the model has stopped giving this answer to the questions that surely used to get it."""
        alone = self.runs.from_one_sender  # who may have talked the model into it
        return self.strikes >= max(_STRIKES_TO_FORGET, alone + 1) or self.runs.longest >= max(RUN, alone + 1)

    def note_reply(self, odd: Oddities, *, joined: bool, unheard_of: bool) -> None:
        """Record how a written answer stood out. One that no group has, where the vote was for this, raises a doubt."""
        self.runs = self.runs.after(odd, joined=joined)
        if unheard_of and odd.lacking:
            self.alarm = max(self.alarm, _PROBATION + 0.1)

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
    """A profile is a sum of questions' vectors, and runs hold digests of words. The track record stays."""
    return replace(Record.load(state), profile=None, runs=Runs()).dump()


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
