"""Whether two answers to the very same question conflict. A model may put one answer in any words, so doubt says no."""

from collections.abc import Callable
from typing import Any

from .._rules.details import foreign_details
from .._rules.normalize import normalize
from .._rules.policy import SameAnswer
from .embedder import MAX_CHARS
from .lexicon import Lexicon
from .sameness import same_answer
from .wording import Wording, length, read, small_edit

_MIN_PROSE = 4  # words: anything shorter is a value, and must match
_UNRELATED = 0.35  # cosine


def conflict(question: str, a: Any, b: Any, custom: SameAnswer | None, lexicon: Lexicon | None) -> bool:
    if custom:
        return not same_answer(a, b, custom, (lambda: lexicon) if lexicon else None)
    if isinstance(a, dict) and isinstance(b, dict) and a.keys() == b.keys():
        return any(conflict(question, a[name], b[name], None, lexicon) for name in a)
    if isinstance(a, list) and isinstance(b, list) and len(a) == len(b):
        return any(conflict(question, *pair, None, lexicon) for pair in zip(a, b, strict=True))
    if not (isinstance(a, str) and isinstance(b, str)):
        return bool(a != b)
    if normalize(a) == normalize(b):
        return False
    first, second = read(a[:MAX_CHARS]), read(b[:MAX_CHARS])
    if min(length(first.words), length(second.words)) < _MIN_PROSE:
        return True
    if foreign_details(question, a) != foreign_details(question, b):
        return True
    figures: Callable[[Wording], set[str]] = lexicon.figures if lexicon else lambda wording: set(wording.figures)
    if _each_has_its_own(figures(first), figures(second)) or _each_has_its_own(
        _names(first, second), _names(second, first)
    ):
        return True
    # A model that rewords changes many words. One that changes just a few has changed what it says.
    if any(not (lexicon and lexicon.is_filler(change)) for change in small_edit(first.words, second.words) or ()):
        return True
    if not lexicon:
        return False
    one, other = lexicon.vectors.of([first.text, second.text])
    return bool(one @ other < _UNRELATED)


def _each_has_its_own(first: set[str], second: set[str]) -> bool:
    return bool(first - second and second - first)


def _names(wording: Wording, other: Wording) -> set[str]:
    return set(wording.names) - {word.lower() for word in other.words}
