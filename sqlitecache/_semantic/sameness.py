"""Whether two answers say the same thing."""

import functools
import math
from collections.abc import Callable
from typing import Any

from .._rules.normalize import normalize
from .._rules.policy import SameAnswer
from .embedder import MAX_CHARS
from .language import same_language
from .lexicon import Lexicon
from .sketch import grams
from .wording import Wording, clauses, length, moved_by, read, small_edit

_MIN_PROSE = 4  # words: anything shorter is a value, and must match
_MIN_LIKENESS = (0.6, 0.56, 0.52)  # by the figures that they share, which two answers rarely do by chance
_SAME_SUBJECT, _SAME_STATEMENT = 0.5, 0.7  # overlaps between two clauses
_STEM = 4  # letters


def same_answer(a: Any, b: Any, custom: SameAnswer | None, lexicon: Callable[[], Lexicon] | None) -> bool:
    """Compare two JSON values. Without a lexicon, as for labels, texts must match once normalised."""
    if callable(custom):
        return bool(custom(a, b))
    if custom and isinstance(a, dict) and isinstance(b, dict) and custom in a and custom in b:
        return same_answer(a[custom], b[custom], None, lexicon)
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same_answer(a[name], b[name], None, lexicon) for name in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(same_answer(*pair, None, lexicon) for pair in zip(a, b, strict=True))
    if not (isinstance(a, str) and isinstance(b, str)):
        return bool(a == b and isinstance(a, bool) == isinstance(b, bool))
    if a == b or normalize(a) == normalize(b):
        return True
    return lexicon is not None and max(len(a), len(b)) <= MAX_CHARS and _same_prose(read(a), read(b), lexicon())


@functools.lru_cache(maxsize=2048)
def _same_prose(a: Wording, b: Wording, lexicon: Lexicon) -> bool:
    if min(len(a.words), len(b.words)) < _MIN_PROSE or (_has_name_not_in(a, b) and _has_name_not_in(b, a)):
        return False
    first, second = lexicon.vectors.of([a.text, b.text])
    likeness = (float(first @ second) + _overlap(a, b)) / 2
    return (
        likeness >= _MIN_LIKENESS[min(len(set(a.figures)), 2)]
        and lexicon.figures(a) == lexicon.figures(b)
        and same_language(a.text, b.text)
        and not (_edited_inside_a_clause(a, b, lexicon) or _denies(a, b, lexicon) or _denies(b, a, lexicon))
    )


def _has_name_not_in(a: Wording, b: Wording) -> bool:
    words = {word.lower() for word in b.words}
    return any(not any(word.startswith(name) for word in words) for name in a.names)


def _edited_inside_a_clause(a: Wording, b: Wording, lexicon: Lexicon) -> bool:
    """A model that rewords changes many words. One that changes just a few has changed what it says."""
    first, second = [clause.words for clause in clauses(a)], [clause.words for clause in clauses(b)]
    pairs = [(a.words, b.words)]
    if sum(len(words) for words in first if words in second) >= _MIN_PROSE:
        # Much is word for word, so each remaining clause is held to the same standard.
        only_first = [words for words in first if words not in second]
        only_second = [words for words in second if words not in first]
        pairs = [(one, other) for one in only_first for other in only_second if set(one) & set(other)]
    edits = (edit for pair in pairs if (edit := small_edit(*pair)) and length(moved_by(edit)) < _MIN_PROSE)
    return any(not lexicon.is_filler(change) for edit in edits for change in edit)


def _denies(a: Wording, b: Wording, lexicon: Lexicon) -> bool:
    """Whether `a` negates something that `b` states, or answers with a bare "no" that `b` lacks."""
    others = clauses(b)
    for clause in filter(lexicon.negates, clauses(a)):
        if len(clause.words) == 1:
            if not lexicon.negates(b):
                return True
            continue
        overlap, closest = max((_overlap(clause, other), other) for other in others)
        # "No fee" may be reworded as "free", but "no refund" not as "refundable".
        stems = tuple(word[:_STEM] for word in _negated(clause, lexicon))
        restated = overlap >= _SAME_STATEMENT or any(word.startswith(stems) for word in closest.words)
        if overlap >= _SAME_SUBJECT and restated and not lexicon.negates(closest):
            return True
    return False


def _negated(clause: Wording, lexicon: Lexicon) -> list[str]:
    """Return the two longer words after a negation, or the whole clause where that does not show its scope."""
    for at, word in enumerate(clause.words):
        if word.isascii() and lexicon.negates(read(word)):
            longer = [after for after in clause.words[at + 1 :] if len(after) >= _STEM]
            return [after for after in longer[:2] if not lexicon.are_fillers([after])] or list(clause.words)
    return list(clause.words)


def _overlap(a: Wording, b: Wording) -> float:
    first, second = grams(a.text), grams(b.text)
    return len(first & second) / math.sqrt(len(first) * len(second) or 1)
