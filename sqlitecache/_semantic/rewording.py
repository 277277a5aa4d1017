"""Whether one question is another in all but its manner."""

import itertools

from .lexicon import Kind, Lexicon, Person
from .wording import Change, Wording, Words, is_han, is_unspaced, small_edit

_MIN_COSINE = 0.85  # unless one holds the other whole: a long greeting takes a short question further than that
# The embedder cannot tell these from prepositions, in context or alone.
_ARTICLES = "el la los las un una unos unas le les une il gli uno os um uma der die das den dem ein eine einen het een"
_IS_ARTICLE = frozenset(_ARTICLES.split()).__contains__


def rewords(asked: Wording, stored: Wording, cosine: float, lexicon: Lexicon) -> bool:
    """Whether two questions differ only in courtesies, ways of asking, small words and the endings of words."""
    if not _may_reword(asked, stored, cosine, lexicon):
        return False
    bare = [lexicon.phrases.without_courtesies(wording) for wording in (asked, stored)]
    if any(not one.names.issubset(other.words) for one, other in itertools.permutations(bare)):
        return False
    new, old = (wording.words for wording in bare)
    requests = [lexicon.phrases.requests(words) for words in (new, old)]
    return any(
        _same_words(new[new_at:], old[old_at:], lexicon)
        and _same_owners(new[new_at:], old[old_at:], lexicon, in_first_person=bool(requests[1]))
        for new_at, old_at in itertools.product(*([0, *sizes] for sizes in requests))
    )


def _may_reword(asked: Wording, stored: Wording, cosine: float, lexicon: Lexicon) -> bool:
    """The quick tests, which spare the embedder most pairs."""
    if (edit := small_edit(stored.words, asked.words)) is None:
        return False
    return (
        (cosine >= _MIN_COSINE or stored.text in asked.text or asked.text in stored.text)
        and asked.figures == stored.figures
        and all(_may_be_manner(change, lexicon) for change in edit)
        and lexicon.negates(asked) == lexicon.negates(stored)
    )


def _may_be_manner(change: Change, lexicon: Lexicon) -> bool:
    return any(lexicon.are_one_word(*pair) for pair in itertools.product(*change)) or all(
        all(_is_small(word, lexicon) or "'" in word for word in side) or lexicon.phrases.is_like_manner(side)
        for side in change
    )


def _same_words(new: Words, old: Words, lexicon: Lexicon) -> bool:
    # An article ends no question: in "vitamin A" it is a name.
    first, second = ([*(w for w in words[:-1] if not _is_small(w, lexicon)), *words[-1:]] for words in (new, old))
    return len(first) == len(second) > 0 and all(
        lexicon.are_one_word(one, other) or ("'" in one + other and lexicon.is_filler(Change((one,), (other,))))
        for one, other in zip(first, second, strict=True)
    )


def _same_owners(new: Words, old: Words, lexicon: Lexicon, *, in_first_person: bool) -> bool:
    """Tell "my" from "your". "The" stands for "your", and for "my" where the asker already speaks of themselves."""
    asked, stored = (
        [owner for word in words if lexicon.kind(word) == Kind.FILLER and (owner := lexicon.person(word))]
        for words in (new, old)
    )
    if asked and stored:
        return [owner for owner, _ in itertools.groupby(asked)] == [owner for owner, _ in itertools.groupby(stored)]
    return Person.ASKER not in asked or in_first_person or Person.ASKER in map(lexicon.person, old)


def _is_small(word: str, lexicon: Lexicon) -> bool:
    """One character of a script without spaces is no word, unless it is Han."""
    return _IS_ARTICLE(word) or (bool(is_han(word) or not is_unspaced(word)) and lexicon.kind(word) == Kind.FILLER)
