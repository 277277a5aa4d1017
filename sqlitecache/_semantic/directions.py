"""Measure how far what is new in a question points the way of a negation, an opposite or the like.

An embedder puts "turn on" close to "turn off", but the small step between them points the same way whatever is turned
off, and in whatever language.
"""

from collections.abc import Sequence
from enum import Enum

import numpy as np

from . import contrasts
from .embedder import Vector, Vectors
from .sketch import unit


class Turn(Enum):
    NEGATION = "a negation"
    OPPOSITE = "an opposite"
    RETRACTION = "taking the problem back"
    QUESTION = "the kind of question"


_MIN_COSINE = {Turn.NEGATION: 0.26, Turn.OPPOSITE: 0.27, Turn.RETRACTION: 0.25, Turn.QUESTION: 0.29}
_RIDGE = 0.1
_SLACK = 0.3  # of a usual step between opposites: a much smaller step points some way by chance
_TOLERANCE = 7  # times the known questions' own scatter along a direction: about two deviations, at those cosines


class Directions:
    def __init__(self, vectors: Vectors) -> None:
        groups = (contrasts.NEGATIONS, contrasts.OPPOSITES, contrasts.RETRACTIONS)
        negations, opposites, retractions = (_steps(vectors, pairs) for pairs in groups)
        self._slack = _SLACK * float(np.median(np.linalg.norm(np.vstack(negations + opposites), axis=1)))
        directions = {
            Turn.NEGATION: _both_ways(_means(negations)),
            Turn.OPPOSITE: _both_ways(_means(opposites)),
            Turn.RETRACTION: _means(retractions),
            Turn.QUESTION: _kinds_of_question(vectors),
        }
        self._directions = np.vstack([directions[turn] for turn in Turn])
        self._firsts = np.cumsum([0, *(len(directions[turn]) for turn in Turn)])[:-1]

    def leanings(self, asked: Vector, known: Vector) -> dict[Turn, float]:
        """Return how far a question leans each way from those known to have an answer, which are a row each.

        Above 1 it has turned. What counts is the part of it that no blend of them explains, so a way in which they
        already differ from one another, with no change of answer, counts for little.
        """
        centre = known.mean(axis=0)
        spread, step = known - centre, asked - centre
        # Unlike `@`, einsum starts no threads that would fight the embedder's.
        inverse = np.linalg.inv(np.einsum("id,jd->ij", spread, spread) + _RIDGE * np.eye(len(known), dtype=np.float32))
        news = step - inverse @ (spread @ step) @ spread
        scatter = _scatter(inverse, np.einsum("id,jd->ij", spread, self._directions))
        cosines = self._directions @ news / np.sqrt(news @ news + self._slack**2 + (_TOLERANCE * scatter) ** 2 + 1e-12)
        highest = np.maximum.reduceat(cosines, self._firsts).tolist()
        return {turn: cosine / _MIN_COSINE[turn] for turn, cosine in zip(Turn, highest, strict=True)}


def _scatter(inverse: Vector, positions: Vector) -> Vector:
    """Return how far along each direction a known question usually lies from the best blend of the others."""
    # The second term allows for the centre, which moves when one is left out.
    left_out = inverse @ positions / np.maximum(inverse.diagonal() - 1 / (_RIDGE * len(inverse)), 1e-3)[:, None]
    scatter: Vector = np.sqrt((left_out**2).mean(axis=0))
    return scatter


def _steps(vectors: Vectors, groups: Sequence[str]) -> list[Vector]:
    """Return for each group of contrasts the step from one side to the other, a row for each pair."""
    pairs = [group.strip().splitlines() for group in groups]
    sides = np.array(vectors.afresh([side.strip() for group in pairs for pair in group for side in pair.split("/")]))
    return np.split(sides[1::2] - sides[::2], np.cumsum([len(group) for group in pairs])[:-1])


def _means(groups: Sequence[Vector]) -> Vector:
    return unit(np.array([unit(steps).mean(axis=0) for steps in groups]))


def _both_ways(directions: Vector) -> Vector:
    return np.vstack([directions, -directions])


def _kinds_of_question(vectors: Vectors) -> Vector:
    questions = [form.format(subject) for form in contrasts.QUESTIONS for subject in contrasts.SUBJECTS]
    centres = np.mean(np.split(np.array(vectors.afresh(questions)), len(contrasts.QUESTIONS)), axis=1)
    return unit(centres - centres.mean(axis=0))
