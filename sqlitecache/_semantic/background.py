"""What a pool's replies are like in general, from a sample of them. It sets the scale for judging any one."""

import functools
from collections.abc import Sequence

import numpy as np

from .._rules.normalize import normalize
from .._rules.policy import DAY
from .._rules.stored import Neighbour
from .._rules.values import from_json, texts_in
from .embedder import Vector, Vectors
from .sketch import unit
from .terms import LONGEST, STEMS, Table, Terms, question_terms, reply_terms, stem_rows
from .vote import products

SAMPLE = 1024
_COMMONEST = 0.1  # of the replies
_CHANCE = 0.001
_FOR_WORDS, _FOR_MEANING = 48, 8  # replies of different groups that show what is typical
_TYPICAL_AT_FIRST = 0.15
# They stand in until the task has enough answers of its own.
_UNRELATED = (
    "you can change the delivery address in your account until the parcel is sent",
    "our shops are closed on public holidays",
    "the battery lasts about ten hours and charges over usb",
    "we never share your personal data with other companies",
    "gift cards are valid for two years from the day of purchase",
)


class Background:
    def __init__(self, sample: Sequence[Neighbour] = (), now: float = 0) -> None:
        self.size, self.lessons_since, self._taken_at = len(sample), 0, now
        sample = [example for example in sample if len(example.value) <= LONGEST and example.group]
        self._sample = list({example.asker or example.slot: example for example in sample}.values())
        self._unrelated = list({example.group: example.value for example in self._sample}.values())

    def is_stale(self, now: float) -> bool:
        """Whether the pool may have grown by a quarter, here or in other processes."""
        return 4 * self.lessons_since > self.size or abs(now - self._taken_at) > DAY

    def likeness(self, replies: Sequence[Terms]) -> Vector:
        """Return how alike in their words each two replies are, from 0 for two unrelated ones to 1."""
        return (self._overlaps(replies) - self._typical_overlap) / (1 - self._typical_overlap)

    def likeness_in_meaning(self, a: str, b: str, vectors: Vectors) -> float:
        """Return the cosine of two normalised texts on the same scale, since each embedder has its own."""
        others = [normalize("\n".join(texts_in(from_json(value)))) for value in self._unrelated[:_FOR_MEANING]]
        rows = np.array(vectors.of([a, b, *others, *_UNRELATED[len(others) // 2 :]]))
        typical = min(float(np.median((rows[2:] @ rows[2:].T)[np.triu_indices(len(rows) - 2, 1)])), 0.99)
        return (float(rows[0] @ rows[1]) - typical) / (1 - typical)

    @property
    def vocabulary(self) -> frozenset[int]:
        """The stems that the model has said to several askers, with no word of their questions as the cause."""
        return self._said_unasked[0]

    @property
    def commonest(self) -> frozenset[int]:
        """Those of them that many replies have."""
        return self._said_unasked[1]

    @functools.cached_property
    def lower_case(self) -> set[str]:
        return {word for value in {one.value for one in self._sample} for word in value.split() if word.islower()}

    def _overlaps(self, replies: Sequence[Terms]) -> Vector:
        rows = stem_rows(replies)
        used = rows.any(axis=0)
        return products(unit(rows[:, used] * self._rarity[used]))

    @functools.cached_property
    def _rarity(self) -> Vector:
        # Each wording counts once, or a task with one popular answer would make all its words worthless.
        rows = stem_rows([reply_terms(value) for value in {example.value for example in self._sample}])
        rarity: Vector = np.log((len(rows) + 2) / (rows.sum(axis=0) + 1)).astype(np.float32)
        return rarity if len(rows) > 1 else np.ones(STEMS, np.float32)

    @functools.cached_property
    def _typical_overlap(self) -> float:
        if len(replies := [reply_terms(value) for value in self._unrelated[:_FOR_WORDS]]) < len(_UNRELATED):
            return _TYPICAL_AT_FIRST
        return min(float(np.median(self._overlaps(replies)[np.triu_indices(len(replies), 1)])), 0.9)

    @functools.cached_property
    def _said_unasked(self) -> tuple[frozenset[int], frozenset[int]]:
        if not self._sample:
            return frozenset(), frozenset()
        replies = Table([reply_terms(example.value).stems for example in self._sample])
        questions = Table([question_terms(example.question).stems for example in self._sample])
        told = replies.has[:, :-1] & ~questions.has[:, questions.columns(replies.keys)]
        times, share = told.sum(axis=0), questions.has.mean(axis=0)
        # By chance, all who were told a stem may have written some common word, but not a rare one.
        everyday = [
            at
            for at in np.flatnonzero(times > 1).tolist()
            if share[questions.has[told[:, at]].all(axis=0)].min(initial=1) ** times[at] > _CHANCE
        ]
        stems, times = replies.keys[everyday], times[everyday]
        return frozenset(stems.tolist()), frozenset(stems[times > _COMMONEST * len(self._sample)].tolist())
