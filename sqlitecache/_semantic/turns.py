"""The guard for every answer: a question must not turn against the known ones, as a negation or an opposite does."""

import itertools
from collections.abc import Iterable, Sequence

from .directions import Turn
from .lexicon import Kind, Lexicon
from .wording import Wording, clauses, is_unspaced, join, length

_HINT_FOR_PROSE, HINT_FOR_LABELS = 0.5, 0.7  # from this leaning the words are looked at, which costs embeddings
_COMPARED = 10  # of the closest wordings
_MAX_OTHER_WORDS = 6  # that only one of two questions has
_SHORTEST_REMARK, _LONGEST_REMARK, _ENDING = 1.5, 6, 3  # words


def turn(
    asked: Wording, known: Sequence[Wording], leanings: dict[Turn, float], lexicon: Lexicon, *, prose: bool
) -> Turn | None:
    """Say how `asked` turns against the questions known to have an answer, the closest first, or return None."""
    strongest = max(leanings, key=leanings.__getitem__)
    if leanings[strongest] > 1:
        return strongest
    hint = _HINT_FOR_PROSE if prose else HINT_FOR_LABELS
    if leanings[Turn.NEGATION] > hint and _adds_a_negation(asked, known, lexicon):
        return Turn.NEGATION
    hinted = leanings[Turn.RETRACTION] > hint
    if not (prose or hinted):
        return None
    remarks = [*_remarks(asked, lexicon), *([_ending(asked)] if hinted else [])]
    usual = (remark for other in known[:_COMPARED] for remark in _remarks(other, lexicon))
    closes = lexicon.phrases.closes_the_matter
    return Turn.RETRACTION if any(map(closes, remarks)) and not any(map(closes, usual)) else None


def _adds_a_negation(asked: Wording, known: Sequence[Wording], lexicon: Lexicon) -> bool:
    """Whether it denies what a known question in much the same words states, and what none of them denies.

    An embedding barely shows this where they deny other things: "didn't return my card", "didn't swallow my card".
    """
    if all(map(is_unspaced, asked.words)):  # its characters do not show what is denied
        return False
    alike = [other for other in known if len(set(asked.words) ^ set(other.words)) <= _MAX_OTHER_WORDS]
    stated = [word for other in alike if not lexicon.negates(other) for word in other.words]
    return bool(stated) and any(
        _is_among(word, stated, lexicon) and not any(_is_among(word, _denied(one, lexicon), lexicon) for one in known)
        for word in _denied(asked, lexicon)
    )


def _is_among(word: str, others: Iterable[str], lexicon: Lexicon) -> bool:
    return any(lexicon.are_one_word(word, other) for other in others)


def _denied(wording: Wording, lexicon: Lexicon) -> set[str]:
    """Return the first weighty word after each negation or, where a clause ends in one, the last before it."""
    denied: set[str] = set()
    for words in (clause.words for clause in clauses(wording)):
        for at, word in enumerate(words):
            if not is_unspaced(word) and lexicon.kind(word) == Kind.NEGATION:
                around = (*words[at + 1 :], *reversed(words[:at]))
                denied.update(itertools.islice((other for other in around if not lexicon.are_minor([other])), 1))
    return denied


def _remarks(message: Wording, lexicon: Lexicon) -> list[str]:
    """Return the short parts of a message that has several, such as "(but) I have it now"."""
    parts = [
        tuple(words)
        for clause in clauses(message)
        for is_but, words in itertools.groupby(clause.words, lambda word: lexicon.kind(word) == Kind.BUT)
        if not is_but
    ]
    return [join(part) for part in parts if len(parts) > 1 and _SHORTEST_REMARK <= length(part) <= _LONGEST_REMARK]


def _ending(message: Wording) -> str:
    endings = (message.words[at:] for at in range(len(message.words) + 1))
    return join(next(ending for ending in endings if length(ending) <= _ENDING))
