"""Whether two answers to the very same question conflict. A model may put one answer in any words, so doubt says no."""

from typing import Any

from .._rules.details import foreign_details
from .._rules.normalize import normalize
from .._rules.policy import SameAnswer
from . import quantities
from .embedder import MAX_CHARS
from .lexicon import Lexicon
from .sameness import same_answer
from .terms import MIN_PROSE
from .wording import Wording, length, read, small_edit

_SHORT = 40  # words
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
    if min(length(first.words), length(second.words)) < MIN_PROSE:
        return True
    figures = [lexicon.figures(wording) if lexicon else set(wording.figures) for wording in (first, second)]
    details = [set(foreign_details(question, text)) for text in (a, b)]
    # In a long reply, most words with a capital are menus and headings.
    short = min(length(first.words), length(second.words)) <= _SHORT
    if any(one - other and other - one for one, other in (figures, details)) or (
        short and _has_own_name(first, second) and _has_own_name(second, first)
    ):
        return True
    # A model that rewords changes many words. One that changes just a few has changed what it says.
    edit = small_edit(first.words, second.words) or []
    few = sum(max(map(length, change)) for change in edit) < MIN_PROSE
    if few and any(not (lexicon and lexicon.is_filler(change)) for change in edit):
        return True
    if not lexicon:
        return False
    if quantities.conflict(quantities.quantities(a[:MAX_CHARS]), quantities.quantities(b[:MAX_CHARS]), lexicon.vectors):
        return True
    one, other = lexicon.vectors.of([first.text, second.text])
    return bool(one @ other < _UNRELATED)


def _has_own_name(wording: Wording, other: Wording) -> bool:
    return bool(wording.names - {word.lower() for word in other.words})
