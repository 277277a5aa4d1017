"""Notice a model that answers at random now and then, however clear the question.

The risk model would put such errors down to unclear votes, and go on trusting the clear ones.
"""

import numpy as np
from numpy.typing import NDArray

Evidence = NDArray[np.float64]
"""The log likelihood of each of `LEVELS`."""

LEVELS = np.array([0, 0.01, 0.02, 0.04, 0.08, 0.16])
_LOG_PRIOR = np.log([1, 0.08, 0.064, 0.051, 0.041, 0.033])
_MEMORY = 0.9995  # per lesson


def expected_noise(evidence: Evidence) -> float:
    """Return the share of errors to expect on top of those that the risk model foresees."""
    belief = np.exp(_LOG_PRIOR + evidence - evidence.max())
    return float(belief @ LEVELS / belief.sum())


def with_lesson(evidence: Evidence, risk: float, wrong: bool) -> Evidence:
    """Add a vote that looked safe: `risk` is what the risk model gave it."""
    updated: Evidence = _MEMORY * evidence + np.log(risk + LEVELS if wrong else 1 - risk - LEVELS)
    return updated
