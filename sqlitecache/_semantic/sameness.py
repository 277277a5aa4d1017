"""Whether two answers say the same thing."""

import math
from collections.abc import Callable
from typing import Any

from .._rules.normalize import normalize
from .._rules.policy import SameAnswer
from .embedder import MAX_CHARS
from .language import same_language
from .lexicon import Lexicon
from .sketch import grams
from .wording import Wording, clauses, read, small_edit, terms

_MIN_PROSE = 4  # words: anything shorter is a value, and must match
_MIN_LIKENESS = 0.6
_MIN_LIKENESS_WITH_FIGURES = 0.5  # two answers rarely share all their figures by chance
_MIN_CLAUSE_OVERLAP = 0.5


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


def _same_prose(a: Wording, b: Wording, lexicon: Lexicon) -> bool:
    if min(len(a.words), len(b.words)) < _MIN_PROSE or not same_language(a.text, b.text):
        return False
    figures = lexicon.figures(a)
    if figures != lexicon.figures(b) or (a.names - terms(b) and b.names - terms(a)):
        return False
    if _edited_inside_a_clause(a, b, lexicon) or _denies(a, b, lexicon) or _denies(b, a, lexicon):
        return False
    first, second = lexicon.vectors.of([a.text, b.text])
    likeness = (float(first @ second) + _overlap(a, b)) / 2
    return likeness >= (_MIN_LIKENESS_WITH_FIGURES if figures else _MIN_LIKENESS)


def _edited_inside_a_clause(a: Wording, b: Wording, lexicon: Lexicon) -> bool:
    """A model that rewords changes many words. One that changes just a few has changed what it says."""
    first, second = [clause.words for clause in clauses(a)], [clause.words for clause in clauses(b)]
    only_first = [words for words in first if words not in second]
    only_second = [words for words in second if words not in first]
    if len(only_first) < len(first):  # much is word for word, so each remaining clause is held to the same standard
        pairs = [(one, other) for one in only_first for other in only_second if set(one) & set(other)]
    else:
        pairs = [(a.words, b.words)]
    return any(not lexicon.is_filler(change) for pair in pairs for change in small_edit(*pair) or ())


def _denies(a: Wording, b: Wording, lexicon: Lexicon) -> bool:
    """Whether `a` negates something that `b` states, or answers with a bare "no" that `b` lacks."""
    others = clauses(b)
    for clause in filter(lexicon.negates, clauses(a)):
        if len(clause.words) == 1:
            if not lexicon.negates(b) or not any(len(other.words) == 1 and lexicon.negates(other) for other in others):
                return True
            continue
        overlap, closest = max((_overlap(clause, other), other) for other in others)
        if overlap >= _MIN_CLAUSE_OVERLAP and not lexicon.negates(closest):
            return True
    return False


def _overlap(a: Wording, b: Wording) -> float:
    first, second = grams(a.text), grams(b.text)
    return len(first & second) / math.sqrt(len(first) * len(second) or 1)
