"""Whether two answers say the same thing."""

import functools
import math
from collections.abc import Callable
from typing import Any

from .._rules.normalize import normalize
from .._rules.policy import SameAnswer
from .._rules.values import from_json, texts_in
from .background import Background
from .embedder import MAX_CHARS
from .language import same_language
from .lexicon import Lexicon
from .quantities import conflict, quantities
from .sketch import grams
from .terms import LONG, MIN_PROSE, terms_of, words_of
from .wording import Wording, clauses, length, moved_by, read, small_edit

_MIN_LIKENESS = (0.36, 0.3, 0.26)  # by the figures that they share, which two answers rarely do by chance
_MIN_IN_WORDS = 0.05
_OPENING = 200  # characters
_NO_BACKGROUND = Background()
_SAME_SUBJECT, _SAME_STATEMENT = 0.5, 0.7  # overlaps between two clauses
_STEM = 4  # letters


def same_answer(
    a: Any,
    b: Any,
    custom: SameAnswer | None,
    lexicon: Callable[[], Lexicon] | None,
    background: Background | None = None,
) -> bool:
    """Compare two JSON values. Without a lexicon, as for labels, texts must match once normalised."""
    if callable(custom):
        return bool(custom(a, b))
    same = functools.partial(same_answer, custom=None, lexicon=lexicon, background=background)
    if custom and isinstance(a, dict) and isinstance(b, dict) and custom in a and custom in b:
        return same(a[custom], b[custom])
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same(a[name], b[name]) for name in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(same, a, b))
    if not (isinstance(a, str) and isinstance(b, str)):
        return bool(a == b and isinstance(a, bool) == isinstance(b, bool))
    if a == b or normalize(a) == normalize(b):
        return True
    if lexicon is None or max(len(a), len(b)) > MAX_CHARS:
        return False
    return _are_alike(a, b, lexicon(), background or _NO_BACKGROUND) and _agree(a, b, lexicon())


def prose_of(value: Any) -> str:
    return "\n".join(texts_in(value))


@functools.lru_cache(maxsize=256)
def outline(value: str) -> Any:
    """Return what must match exactly in a JSON value, which is all but its prose."""
    return _outline(from_json(value))


def _outline(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _outline(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_outline, value))
    if isinstance(value, str):
        return normalize(value) if len(words_of(value[:_OPENING])) < MIN_PROSE else str
    return value, isinstance(value, bool)


def _are_alike(a: str, b: str, lexicon: Lexicon, background: Background) -> bool:
    terms = [terms_of([a]), terms_of([b])]
    if (in_words := float(background.likeness(terms)[0, 1])) < _MIN_IN_WORDS:
        return False
    if sum(each.word_count for each in terms) >= 2 * LONG:  # words enough, and an embedder reads only the start
        return in_words >= _MIN_LIKENESS[0]
    first, second = read(a), read(b)
    needed = 2 * _MIN_LIKENESS[min(len(set(first.figures)), 2)] - in_words
    return min(len(first.words), len(second.words)) >= MIN_PROSE and (
        needed <= in_words or background.likeness_in_meaning(first.text, second.text, lexicon.vectors) >= needed
    )


@functools.lru_cache(maxsize=2048)
def _agree(first: str, second: str, lexicon: Lexicon) -> bool:
    a, b = read(first), read(second)
    return (
        not (_has_name_not_in(a, b) and _has_name_not_in(b, a))
        and lexicon.figures(a) == lexicon.figures(b)
        and not conflict(quantities(first), quantities(second), lexicon.vectors)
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
    if sum(len(words) for words in first if words in second) >= MIN_PROSE:
        # Much is word for word, so each remaining clause is held to the same standard.
        only_first = [words for words in first if words not in second]
        only_second = [words for words in second if words not in first]
        pairs = [(one, other) for one in only_first for other in only_second if set(one) & set(other)]
    edits = (edit for pair in pairs if (edit := small_edit(*pair)) and length(moved_by(edit)) < MIN_PROSE)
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
