"""The names under which the cache counts what happens. They are stored in the file."""

import math
from enum import StrEnum

from .policy import HOUR

BUCKETS_PER_DOUBLING = 8  # of a latency
_Z = 1.96  # for 95% intervals


class Event(StrEnum):
    # Every request ends in one hit or one miss.
    EXACT = "exact"
    SEMANTIC = "semantic"
    NEGATIVE = "negative"
    SHARED = "shared"

    NEW = "new"
    EXPIRED = "expired"
    CHANGED = "changed"  # known under another model or prompt version
    GATE = "gate"  # the answer type or the lifetime rules out reuse
    LEARNING = "learning"
    UNSURE = "unsure"  # the neighbours' answer was too risky
    NEAR_MISS = "near_miss"
    AUDIT = "audit"
    RECHECK = "recheck"  # of a popular exact entry
    COMPLAINED = "complained"
    TOO_LARGE = "too_large"
    UNAVAILABLE = "unavailable"  # the file or the embedder

    # Counted beside requests.
    AUDIT_RIGHT = "audit_right"
    AUDIT_WRONG = "audit_wrong"
    REVIEW_RIGHT = "review_right"
    REVIEW_WRONG = "review_wrong"
    COMPLAINT = "complaint"
    LOOKED_PERSONAL = "looked_personal"
    HELD_FOR_DETAILS = "held_for_details"
    TIMELY = "timely"
    RECHECK_DIFFERED = "rechecks_differed"
    ANSWER_CHANGED = "answer_changed"  # the model has stopped giving a topic its old answer
    MODEL_ERROR = "model_error"
    FILE_FAULT = "file_fault"
    SEMANTIC_FAULT = "semantic_fault"
    TOKENS_SAVED = "tokens_saved"
    SCOPED_TO_USER = "scoped_to_user"  # a wrapped request named its end user, which costs hits


HITS = (Event.EXACT, Event.SEMANTIC, Event.NEGATIVE, Event.SHARED)
LOOKS = (Event.LOOKED_PERSONAL, Event.HELD_FOR_DETAILS, Event.TIMELY, Event.RECHECK_DIFFERED)
MISSES = (
    Event.NEW,
    Event.EXPIRED,
    Event.CHANGED,
    Event.GATE,
    Event.LEARNING,
    Event.UNSURE,
    Event.NEAR_MISS,
    Event.AUDIT,
    Event.RECHECK,
    Event.COMPLAINED,
    Event.TOO_LARGE,
    Event.UNAVAILABLE,
)


def period_of(now: float) -> int:
    return int(now // HOUR) * HOUR


def wilson_interval(wrong: int, trials: int) -> list[float] | None:
    """Return the 95% interval of a rate. Unlike the textbook one, it is honest about 0 out of a few."""
    if not trials:
        return None
    centre, half = wrong + _Z**2 / 2, _Z * math.sqrt(wrong * (trials - wrong) / trials + _Z**2 / 4)
    return [max(0.0, (centre - half) / (trials + _Z**2)), min(1.0, (centre + half) / (trials + _Z**2))]
