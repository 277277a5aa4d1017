"""Where a group's replies vary with their questions, find those that say what this question would be told."""

from collections.abc import Sequence

import numpy as np

from .._rules.stored import Neighbour
from .terms import reply_terms, stem_rows
from .variety import closeness

_RIDGE = 0.6
_MIN_REPLIES = 3  # that have a word
_FOR_AGREEMENT = 2
_MAX_MISMATCH = 0.02


def by_expectation(sketch: bytes, neighbours: Sequence[Neighbour]) -> list[Neighbour]:
    """Return the neighbours whose replies are close to the one to expect, the closest first.

    Kernel ridge regression predicts each word from the question. Words count as far as questions predict them.
    """
    said = stem_rows([reply_terms(neighbour.value) for neighbour in neighbours])
    said = said[:, said.sum(axis=0) >= _MIN_REPLIES]
    said -= said.mean(axis=0)
    kernel = closeness([sketch, *(neighbour.sketch for neighbour in neighbours)])
    inverse = np.linalg.inv(kernel[1:, 1:] + _RIDGE * np.eye(len(neighbours), dtype=np.float32))
    expected = inverse @ kernel[0, 1:] @ said
    errors_if_left_out = inverse @ said / inverse.diagonal()[:, None]
    weights = np.maximum(1 - (errors_if_left_out**2).sum(axis=0) / ((said**2).sum(axis=0) + 0.5), 0)
    mismatch = ((said - expected) ** 2 - _FOR_AGREEMENT * said * expected) @ weights / (weights.sum() + 0.05)
    return [neighbours[at] for at in np.argsort(mismatch).tolist() if mismatch[at] <= _MAX_MISMATCH]
