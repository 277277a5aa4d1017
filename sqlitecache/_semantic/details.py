"""Tell a word that may be about one person, such as a name or an illness, from ordinary wording."""

import functools
from collections.abc import Sequence

import numpy as np

from .embedder import Vector, Vectors

# The embedder carries these to the other languages that it knows.
_PERSONAL = (
    "john maria wei mohammed priya olga kenji fatima smith garcia ahmed anna david kim nguyen ivan giulia lucia"
    " london mumbai brazil cancer diabetes surgery pregnant disability depression divorced funeral husband daughter"
    " bankrupt unemployed homeless prison muslim gay"
)
_ORDINARY = (
    "the of by so very from me you we who am with can please thanks sorry hello sure okay happy good quickly make need"
    " understand help ask question information order account card money time name person agent cancel problem end"
)
_CLOSEST = 2
_LEAD = 0.25  # in standard deviations of the cosines between the words above


def are_personal(words: Sequence[str], vectors: Vectors, *, in_doubt: bool = False) -> list[bool]:
    """Return whether each word is clearly closer to the personal words above than to the ordinary ones.

    With `in_doubt`, closer at all is enough.
    """
    if not words:
        return []
    anchors, lead = _anchors(vectors)
    cosines = np.array(vectors.of(words)) @ anchors.T
    sides = np.hsplit(cosines, [len(_PERSONAL.split())])
    personal, ordinary = (np.sort(side)[:, -_CLOSEST:].mean(axis=1) for side in sides)
    found: list[bool] = (personal - ordinary > (0 if in_doubt else lead)).tolist()
    return found


@functools.lru_cache(maxsize=4)
def _anchors(vectors: Vectors) -> tuple[Vector, float]:
    anchors = np.array(vectors.afresh(f"{_PERSONAL} {_ORDINARY}".split()))
    return anchors, _LEAD * float((anchors @ anchors.T)[np.triu_indices(len(anchors), 1)].std())
