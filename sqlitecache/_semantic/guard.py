"""The near-miss guard: a question that looks like known ones must not differ from them where it counts."""

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence

from .lexicon import Kind, Lexicon
from .wording import Change, Wording, Words, is_unspaced, length, small_edit, swapped_roles

_COMPARED = 10  # of the closest wordings, word by word
_ENOUGH_TO_SHOW_A_KEY_TERM = 3
_ENOUGH_TO_SHOW_VARIETY = 8
_MAX_SLIP = 2  # words


class _Usage:
    """How the wordings of one answer use words, set against a new question."""

    def __init__(self, asked: Wording, known: Sequence[Wording], lexicon: Lexicon) -> None:
        uses, used = Counter(itertools.chain.from_iterable(other.terms for other in known)), asked.terms
        self.unseen = {term for term in used if term not in uses}
        self.usual = {term for term, n in uses.items() if 3 * n >= len(known) and term not in used}
        self.missing = {term for term in self.usual if uses[term] == len(known)}
        self.is_varied = len(known) >= _ENOUGH_TO_SHOW_VARIETY
        if self.is_varied:
            self.unseen = _weighty(self.unseen, uses, lexicon)
            self.missing = _weighty(self.missing, used, lexicon)


def _weighty(terms: set[str], others: Iterable[str], lexicon: Lexicon) -> set[str]:
    """Leave out minor words, and those that are among the `others` with another ending."""
    return {
        term
        for term in terms
        if not lexicon.are_minor([term]) and not any(lexicon.are_one_word(term, other) for other in others)
    }


def near_miss(asked: Wording, known: Sequence[Wording], lexicon: Lexicon) -> str | None:
    """Say how `asked` differs from the questions known to have an answer, the closest first, or return None."""
    if any(other.words == asked.words for other in known):
        return None
    # Wordings in another language say nothing about which words matter in this one.
    known = [other for other in known if not other.terms.isdisjoint(asked.terms)] or known
    if _differs_in_names(asked, known):
        return "a name"
    usage = _Usage(asked, known, lexicon)
    edits = [edit for other in known[:_COMPARED] if (edit := small_edit(other.words, asked.words))]
    if any(_is_telling(edit, usage, lexicon) for edit in edits):
        return "a few words, or their order"
    if len(known) >= _ENOUGH_TO_SHOW_A_KEY_TERM and _replaces_key_term(usage, lexicon):
        return "a word that all of them have"
    if _swaps_roles(asked, known, lexicon):
        return "the order of roles"
    figures = lexicon.figures(asked)
    alike = (other for other in known if other.figures == asked.figures and lexicon.figures(other) == figures)
    if not (first := next(alike, None)):
        return "a number or an identifier"
    negated = lexicon.negates(asked)
    if not any(lexicon.negates(other) == negated for other in itertools.chain([first], alike)):
        return "a negation"
    return None


def _swaps_roles(asked: Wording, known: Sequence[Wording], lexicon: Lexicon) -> bool:
    """Whether two things have changed places, where the order matters and no known wording has this one."""
    return any(
        not any(lexicon.are_minor(role[-1:]) or Kind.AND in map(lexicon.kind, role) for role in roles)
        and not all(lexicon.are_minor(role[:-1]) for role in roles)
        and not any(all(" ".join(role) in " ".join(wording.words) for role in roles) for wording in known)
        for other in known[:_COMPARED]
        for roles in swapped_roles(other.words, asked.words)
    )


def _lowered(wording: Wording) -> set[str]:
    return {term.lower().partition("'")[0] for term in wording.terms}


def _differs_in_names(asked: Wording, known: Sequence[Wording]) -> bool:
    """Whether it lacks a name that all the known wordings have, or has one that none of them has."""
    in_all, in_none = {name for other in known for name in other.names} - _lowered(asked), set(asked.names)
    for other in known:
        if not (in_all or in_none):
            break
        terms = _lowered(other)
        in_all &= terms
        in_none -= terms
    return bool(in_all or in_none)


def _replaces_key_term(usage: _Usage, lexicon: Lexicon) -> bool:
    return bool(usage.missing) and not (lexicon.are_fillers(usage.missing) or lexicon.are_fillers(usage.unseen))


def _is_telling(edit: list[Change], usage: _Usage, lexicon: Lexicon) -> bool:
    """Whether a small edit brings in a word that this answer's questions never had, or drops one they all have."""
    removed, added = ([word for change in edit for word in change[side]] for side in (0, 1))
    if sorted(removed) == sorted(added):  # nothing but a new order
        return not lexicon.is_filler(Change(tuple(removed), ()))
    return any(
        not lexicon.is_filler(Change(_if_among(change.removed, usage.missing), _if_among(change.added, usage.unseen)))
        and not lexicon.is_filler(change)
        for change in edit
        if not usage.is_varied or _stands_out(change, edit, usage)
    )


def _stands_out(change: Change, edit: list[Change], usage: _Usage) -> bool:
    """Once an answer has many wordings, most new ones bring some new word, and a loose likeness is no sign."""
    if len(edit) == 1 and (not all(change) or min(map(length, change)) <= _MAX_SLIP):
        return True
    if max(map(length, change)) > _MAX_SLIP:
        return False
    others = [other for other in edit if other is not change]
    replaces_usual_word = all(change) and bool(_if_among(change.removed, usage.usual))
    return replaces_usual_word or sum(max(map(length, other)) for other in others) <= 1


def _if_among(words: Words, chosen: set[str]) -> Words:
    """Return `words` if one of them is chosen, or is part of a chosen pair of characters."""
    touched = any(word in chosen or (is_unspaced(word) and any(word in term for term in chosen)) for word in words)
    return words if touched else ()
