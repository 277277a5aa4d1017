"""The rules and limits that every store keeps to."""

import math

from .._rules.keys import ResultId, answer_tag
from .._rules.policy import DAY, HOUR
from .._rules.stored import Covers, Entry, Hit, Words
from .._rules.values import UNANSWERABLE

CLOCK_SLACK = 300  # an entry from further in the future than this was stored before the clock was set back
KEEP_EXPIRED = HOUR  # so that a fresh complaint can still be traced
KEEP_STATISTICS = 90 * DAY
KEEP_SERVED = 30 * DAY
MAX_SERVED = 20_000
MAX_ROUTES_PER_TASK = 50
MAX_COMPLAINTS = 100_000
SIBLINGS = 10

_FLAG = f'"{UNANSWERABLE}'
_FIRST_FORMAT_FLAGS = ('"label"', '"factual"', '"open"', '"personal"')


def is_intact(entry: Entry | Hit) -> bool:
    """No store keeps checksums, but an id ends in one of its answer, and a flag's answer says that it is one."""
    value = entry.value
    if not (type(value) is type(entry.id) is str and entry.id[16:] == answer_tag(value)):
        return False
    return entry.negative == value.startswith(_FLAG) or (entry.negative == 1 and value in _FIRST_FORMAT_FLAGS)


def usefulness(live: bool, hits: int, used_at: float) -> tuple[bool, float]:
    """Each doubling of its hits keeps an entry a day longer, so a flood of one-off questions evicts itself."""
    return live, used_at + DAY * math.log2(1 + hits)


def covers_sample(covers: Covers, slots: set[int], sample_id: str, words: Words) -> bool:
    """A sample is erased for its own words, or with the entry that it came from or was asked for."""
    hit = ResultId.parse(sample_id)
    return bool(slots & {hit.origin, hit.asked}) or (callable(covers) and covers(words))


def covers_category(covers: Covers, name: str) -> bool:
    """A bot may have used a customer's id as a category."""
    return bool(name) and callable(covers) and covers(Words(None, "", name, ""))
