"""Let the nearest examples vote on a question's answer, and measure how clear the vote was."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._rules.stored import Neighbour
from .embedder import Vector
from .sketch import Sketch, unit, unpack

NEIGHBOURS = 48
CANDIDATES = 8
_RIDGE = 0.25
_RECENTRING = 0.8  # at 1, a question far from all its neighbours would look as near as any
_SLICE = 64


class Clarity(NamedTuple):
    margin: float  # the root of the winner's votes less the runner-up's
    votes_for: float
    votes_against: float
    concentration: float  # high when a few neighbours carry the vote
    dissent: float  # log of the share of close neighbours with another answer
    support: float  # log of the number of neighbours that agree
    closest: float  # of those
    crowding: float  # how close the neighbours are, on average
    misfit: float  # how badly each close neighbour's answer follows from the others'
    surprises: float  # the share of close neighbours whose own answer was unexpected
    letters_unseen: float  # in any neighbour that agrees
    length: float


class Vote(NamedTuple):
    candidates: list[int]  # the winner first
    ranked: list[tuple[float, Neighbour]]  # with their cosines, the closest first
    clarity: Clarity
    vectors: Vector  # of the question, then of each neighbour
    letters: Vector  # likewise
    groups: list[int]  # of each neighbour


def hold_vote(sketch: Sketch, neighbours: Sequence[Neighbour], rarity: Vector) -> Vote:
    """Vote by kernel ridge regression, in which ten copies of one question count for little more than one."""
    vectors, counts = unpack([sketch.packed, *(neighbour.sketch for neighbour in neighbours)])
    letters = unit(counts * rarity)
    cosine, spelling = products(vectors), np.maximum(products(letters), 0)
    meaning = np.exp(1.5 * (_recentred(cosine) - 1))
    kernel = 0.45 * meaning + 0.35 * spelling + 0.2 * meaning * spelling
    closeness = kernel[0, 1:]
    inverse = np.linalg.inv(kernel[1:, 1:] + _RIDGE * np.eye(len(neighbours)))
    weights = inverse @ closeness

    given = [neighbour.group for neighbour in neighbours]
    groups = list(dict.fromkeys(given))
    voted_for = np.array(list(map(groups.index, given)))
    votes = np.bincount(voted_for, weights)
    order = np.argsort(-votes)[:CANDIDATES]
    agree = voted_for == order[0]
    influence = closeness**3 / (closeness**3).sum()
    errors_if_left_out = inverse @ agree / inverse.diagonal()
    clarity = Clarity(
        margin=math.sqrt(max(0.0, votes[order[0]] - votes[order[1:]].max(initial=0))),
        votes_for=votes[order[0]],
        votes_against=np.maximum(weights, 0) @ ~agree,
        concentration=math.log(0.001 + weights @ weights),
        dissent=math.log(1.01 - influence @ agree),
        support=math.log1p(np.count_nonzero(agree)),
        closest=closeness[agree].max(),
        crowding=closeness.sum() / len(closeness),
        misfit=math.log(0.003 + influence @ errors_if_left_out**2),
        surprises=influence @ [neighbour.surprise for neighbour in neighbours],
        letters_unseen=(letters[0] ** 2) @ ~counts[1:][agree].any(axis=0),
        length=math.log1p(min(int(np.count_nonzero(counts[0])), 200)),
    )
    cosines = cosine[0, 1:].tolist()
    ranked = [(cosines[at], neighbours[at]) for at in np.argsort(-closeness).tolist()]
    return Vote([groups[at] for at in order.tolist()], ranked, clarity, vectors, letters, given)


def _recentred(cosine: Vector) -> Vector:
    """Return the cosines once most of what the neighbours have in common, such as their language, is taken away."""
    to_centre = cosine[1:].sum(axis=0) * (_RECENTRING / (len(cosine) + 1))
    centred = cosine - to_centre - to_centre[:, None] + to_centre[1:].sum() * (_RECENTRING / (len(cosine) + 1))
    lengths = np.sqrt(centred.diagonal())
    recentred: Vector = centred / lengths / lengths[:, None]
    return recentred


def products(rows: Vector) -> Vector:
    """Return `rows @ rows.T`, in slices too small for OpenBLAS to start threads that would fight the embedder's."""
    if rows.shape[1] % _SLICE:
        rows = np.pad(rows, ((0, 0), (0, -rows.shape[1] % _SLICE)))
    slices = rows.reshape(len(rows), -1, _SLICE).swapaxes(0, 1)
    summed: Vector = (slices @ slices.swapaxes(1, 2)).sum(axis=0)
    return summed
