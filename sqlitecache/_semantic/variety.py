"""Groups whose replies are never twice alike. A reply is judged against all of one, and by how much it varies."""

import functools
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._rules.stored import Neighbour
from .._rules.values import from_json
from .background import Background
from .changes import lacks_core
from .embedder import Vector, Vectors
from .quantities import Quantity, conflict, quantities, units
from .sameness import outline, prose_of
from .sketch import unit, unpack
from .terms import LONG, Flags, reply_terms, words_of
from .vote import products

_ENOUGH = 4  # replies, to show how a group varies
_COPY = 0.8  # likeness
# A fit is the mean of how alike the replies are and how close their questions are.
_FIT_TO_ONE, _FIT_TO_MANY = 0.32, 0.09
_LIKENESS_TO_FEW, _LEAST_LIKENESS, _DEVIATIONS = 0.1, 0.0, 3
_FOR_SIZE, _FOR_A_SAFE_VOTE = 0.06, 0.06  # added to a fit
_SAFE = 0.1
_RECENTRING = 0.8
_RECONSIDERED, _MOVED = 16, 4  # neighbours
_COMPARED = 3  # members


class Reply(NamedTuple):
    question: str
    value: str  # JSON, as much of it as is compared


def closeness(sketches: Sequence[bytes]) -> Vector:
    """Return how close each two questions are, leaving out most of what they all share."""
    vectors, letters = unpack(sketches)
    rarity = 1 + np.log(np.float32(len(letters) + 1) / (np.count_nonzero(letters, axis=0) + 1).astype(np.float32))
    both: Vector = (products(unit(vectors - _RECENTRING * vectors.mean(axis=0))) + products(unit(letters * rarity))) / 2
    return both


class Variety:
    """A new reply, in row 0, among its neighbours' replies."""

    def __init__(
        self,
        replies: Sequence[Reply],
        sketch: bytes,
        neighbours: Sequence[Neighbour],
        background: Background,
        vectors: Vectors,
    ) -> None:
        self._replies, self._neighbours, self._sketch, self._vectors = replies, neighbours, sketch, vectors
        terms = [reply_terms(reply.value) for reply in replies]
        self.likeness = background.likeness(terms)
        np.fill_diagonal(self.likeness, 0)
        self.groups = list(dict.fromkeys(neighbour.group for neighbour in neighbours))
        self._members: Flags = np.array([-1, *(one.group for one in neighbours)])[:, None] == self.groups
        sizes, long = self._members.sum(axis=0), np.array([each.word_count >= LONG for each in terms])
        copied = ((self.likeness[:, 1:] >= _COPY) @ self._members[1:] & self._members).sum(axis=0)
        self._unset: Flags = 2 * copied < sizes
        self._varied: Flags = self._unset & ((sizes >= _ENOUGH) | (long[0] & long @ self._members))

    def is_varied(self, group: int) -> bool:
        return group in self.groups and bool(self._varied[self.groups.index(group)])

    def is_set(self, group: int) -> bool:
        """Whether most of a group's replies are copies of one another."""
        return not self._unset[self.groups.index(group)]

    def rows_of(self, group: int) -> list[int]:
        """Return the rows of a group's replies, those most like the new one first."""
        rows = np.flatnonzero(self._members[:, self.groups.index(group)]) if group in self.groups else np.array([], int)
        return list(rows[np.argsort(-self.likeness[0, rows], kind="stable")].tolist())

    def best_group(self, winner: int, risk: float) -> int | None:
        """Return the varied group that the new reply belongs in. A safe vote has the benefit of the doubt."""
        if not self._varied.any():
            return None
        scores, fits = (each[0] for each in self._scores(np.array([0])))
        if self.is_varied(winner):
            at = self.groups.index(winner)
            fits[at] |= risk < _SAFE and self._members[:, at].sum() >= _ENOUGH
            scores[at] += _FOR_A_SAFE_VOTE * _SAFE / (_SAFE + risk)
        best = (at for at in np.argsort(-scores)[:_COMPARED].tolist() if fits[at] and self._admits(at, 0))
        return next((self.groups[at] for at in best), None)

    def regroup(self, joined: int) -> list[tuple[int, str, int]]:
        """Add the new reply to a group, and move those like it that now fit another better: early choices are rough."""
        self._members[0] = np.equal(self.groups, joined)
        rows = np.argsort(-self._fits[0, 1:])[:_RECONSIDERED] + 1
        rows, moves = rows[self._members[rows] @ self._unset], list[tuple[int, str, int]]()
        while len(rows) and len(moves) < _MOVED:
            (scores, fits), homes = self._scores(rows), self._members[rows]
            best = np.where(fits, scores, -np.inf)
            if not (better := np.flatnonzero(best.max(axis=1) > scores[homes])).size:
                break
            row, at, rows = int(rows[better[0]]), int(best[better[0]].argmax()), rows[better[0] + 1 :]
            if self._admits(at, row):
                moves.append((self._neighbours[row - 1].group, self._neighbours[row - 1].value, self.groups[at]))
                self._members[row] = np.arange(len(self.groups)) == at
        return moves

    @functools.cached_property
    def _fits(self) -> Vector:
        fits: Vector = (self.likeness + closeness([self._sketch, *(one.sketch for one in self._neighbours)])) / 2
        np.fill_diagonal(fits, 0)
        return fits

    def _scores(self, rows: NDArray[np.intp]) -> tuple[Vector, Flags]:
        """Return how well each of these replies suits each group's other replies, and whether well enough."""
        others = self._members.sum(axis=0) - self._members[rows]
        sizes = np.maximum(others, 1)
        fit = self._fits[rows] @ self._members / sizes
        enough = self._varied & (others > 0) & (fit >= _FIT_TO_MANY + (_FIT_TO_ONE - _FIT_TO_MANY) / sizes)
        return np.where(others > 0, fit + _FOR_SIZE * np.log(sizes), -np.inf), enough

    def _admits(self, at: int, row: int) -> bool:
        """Whether the reply itself, whatever its question, is within a group's variation and keeps to its facts."""
        rows = np.flatnonzero(self._members[:, at])
        least = _LIKENESS_TO_FEW
        if len(rows) >= _ENOUGH:
            usual = self.likeness[np.ix_(rows, rows)].sum(axis=1) / (len(rows) - 1)
            least = max(_LEAST_LIKENESS, usual.mean() - _DEVIATIONS * max(usual.std(), usual.mean() / 5))
        reply, members = self._replies[row], [self._replies[other] for other in rows.tolist()]
        return (
            self.likeness[row, rows].mean() >= least
            and outline(reply.value) == outline(members[-1].value)
            and not _has_other_quantities(reply, members, self._vectors)
            and not lacks_core(reply.value, [member.value for member in members], varied=True)
        )


def _has_other_quantities(reply: Reply, members: Sequence[Reply], vectors: Vectors) -> bool:
    """Some replies give a figure and some leave it out, so only one in the place of another counts."""
    if not (mine := _stated(reply)):
        return False
    theirs, numbers = [_stated(member) for member in members], {one.number for one in mine}
    times = Counter(number for stated in theirs for number in {one.number for one in stated})
    if new := [one for one in mine if one.number not in times]:
        left_out = {one.number: one for stated in theirs for one in stated if one.number not in numbers}.values()
        for old in left_out:
            if 2 * times[old.number] >= len(members):
                return True
            if times[old.number] >= _COMPARED and any(units(old, vectors) & units(one, vectors) for one in new):
                return True
    sharing = [stated for stated in theirs if any(one.number in numbers for one in stated)]
    return bool(sharing) and all(conflict(mine, stated, vectors) for stated in sharing)


@functools.lru_cache(maxsize=4096)
def _stated(reply: Reply) -> tuple[Quantity, ...]:
    """Return a reply's quantities, without those that it only repeats from its question."""
    found = quantities(prose_of(from_json(reply.value)))
    asked = set(words_of(reply.question)) if found else set()
    return tuple(one for one in found if not asked.issuperset(words_of(one.number)))
