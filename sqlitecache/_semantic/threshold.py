"""The method that serves the nearest live entry at or above a cosine."""

import numpy as np

from .._rules.stored import Neighbourhood
from .lessons import add_to_group as learn
from .sketch import unpack
from .verdict import Question, Verdict

__all__ = ["LIVE_ONLY", "decide", "learn"]

LIVE_ONLY = True


def decide(question: Question, near: Neighbourhood) -> Verdict:
    if not near.examples:
        return Verdict(question)
    vectors, _ = unpack([question.sketch.packed, *(example.sketch for example in near.examples)])
    cosines = np.minimum(vectors[1:] @ vectors[0], 1).round(5).tolist()
    ranked = sorted(zip(cosines, near.examples, strict=True), key=lambda pair: -pair[0])
    verdict = Verdict(question, ranked=ranked, groups=list(dict.fromkeys(example.group for _, example in ranked)))
    return verdict.allowed(f"A stored question has a cosine of {ranked[0][0]:.2f}, at or above the threshold.")
