"""The near-miss guard: a question that looks like known ones must not differ from them where it counts."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import regex

from .language import same_language
from .lexicon import Lexicon
from .wording import Change, Wording, Words, small_edit, swaps_roles, terms

_COMPARED_IN_PAIRS = 12
_ENOUGH_TO_SHOW_A_KEY_TERM = 3
_IS_CASELESS = regex.compile(r"\p{Lo}").match


def near_miss(asked: Wording, known: Sequence[Wording], lexicon: Lexicon) -> str | None:
    """Say how `asked` differs from the questions known to have an answer, the closest first, or return None."""
    if any(other.words == asked.words for other in known):
        return None
    known = [other for other in known if same_language(asked.text, other.text)]
    if not known:
        return "its language"
    if _differs_in_names(asked, known):
        return "a name"
    edits = [edit for other in known if (edit := small_edit(other.words, asked.words))]
    if edits:
        shown_harmless = set(_differences_among(known[:_COMPARED_IN_PAIRS]))
        if not any(all(_is_harmless(change, shown_harmless, lexicon) for change in edit) for edit in edits):
            return "a few words, or their order"
    elif _replaces_key_term(asked, known):
        return "a word that all of them have"
    if any(swaps_roles(other.words, asked.words) for other in known[:_COMPARED_IN_PAIRS]):
        return "the order of roles"
    figures = lexicon.figures(asked)
    alike = (other for other in known if other.figures == asked.figures and lexicon.figures(other) == figures)
    if not (first := next(alike, None)):
        return "a number or an identifier"
    negated = lexicon.negates(asked)
    if not any(lexicon.negates(other) == negated for other in itertools.chain([first], alike)):
        return "a negation"
    return None


def echoes(asked: Wording, source: Wording, answer: Wording, others: Iterable[Wording], *, prose: bool) -> bool:
    """Whether `answer` repeats a name, number or identifier from its `source` question that `asked` lacks.

    `others` are more questions with the same answer. Where a script has no capitals, any word of prose that
    none of them has may be a name.
    """
    repeated = (_lowered(source) & _lowered(answer)) - _lowered(asked)
    private = {figure.lower() for figure in source.figures} | source.names
    if prose and repeated:
        private |= answer.names | set(filter(_IS_CASELESS, repeated)).difference(*map(terms, others))
    return not repeated.isdisjoint(private)


def _lowered(wording: Wording) -> set[str]:
    return {term.lower().partition("'")[0] for term in terms(wording)}


def _differs_in_names(asked: Wording, known: Sequence[Wording]) -> bool:
    vocabularies = [_lowered(other) for other in known]
    in_all = set.intersection(*vocabularies).intersection(name for other in known for name in other.names)
    return bool(asked.names.difference(*vocabularies) or in_all - _lowered(asked))


def _replaces_key_term(asked: Wording, known: Sequence[Wording]) -> bool:
    if len(known) < _ENOUGH_TO_SHOW_A_KEY_TERM:
        return False
    vocabularies, used = [terms(other) for other in known], terms(asked)
    return bool(set.intersection(*vocabularies) - used and used.difference(*vocabularies))


def _differences_among(known: Sequence[Wording]) -> Iterator[frozenset[Words]]:
    """Yield each change that the model has been seen to ignore for this answer."""
    for first, second in itertools.combinations(known, 2):
        yield from map(frozenset, small_edit(first.words, second.words) or ())


def _is_harmless(change: Change, shown_harmless: set[frozenset[Words]], lexicon: Lexicon) -> bool:
    return frozenset(change) in shown_harmless or lexicon.is_filler(change)
