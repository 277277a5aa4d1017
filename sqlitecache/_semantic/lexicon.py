"""Ask the embedder what kind of word a word is, so that a few English anchors serve every language it knows."""

import itertools
from collections.abc import Iterable
from enum import Enum, auto

import numpy as np

from .embedder import Vectors
from .wording import Change, Wording, Words, join, length


class Kind(Enum):
    ORDINARY = auto()
    NEGATION = auto()
    FILLER = auto()  # courtesy, articles and the like: no answer depends on them


_NUMBERS = ["two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]
_NEGATIONS = "not no never without nothing none cannot can't don't doesn't didn't isn't aren't haven't hasn't won't"
_COURTESIES = "hello, hi, hi there, hey, please, thanks, thank you, excuse me, quick question"
_REQUESTS = (
    "how do i, how can i, how to, i want to, i need to, i would like to, i'd like to know, tell me, can you tell me,"
    " help me, is it possible to, what is the way to"
)
_SMALL_WORDS = "do does can could would will is are the a an my your usually"
# These win the words that would otherwise land on the nearest anchor above.
_RIVALS = (
    "yes with always able must on off in to from one second and or i you but what why when where who was more many"
)
_ANCHORS: dict[str, Kind | str] = {
    **dict.fromkeys(_NEGATIONS.split(), Kind.NEGATION),
    **dict.fromkeys([*_COURTESIES.split(", "), *_REQUESTS.split(", "), *_SMALL_WORDS.split()], Kind.FILLER),
    **dict.fromkeys(_RIVALS.split(), Kind.ORDINARY),
    **{word: str(value) for value, word in enumerate(_NUMBERS, 2)},
}
_MEANINGS = list(_ANCHORS.values())
_MIN_COSINE = {Kind.NEGATION: 0.76, Kind.FILLER: 0.88}
_MIN_COSINE_TO_NUMBER = 0.85
_MIN_LEAD = 0.03  # over an anchor of another kind: an embedder that cannot tell them apart decides nothing
_MIN_COSINE_TO_INFLECTION = 0.9
_LONGEST_FILLER = 5  # words
_LONGEST_ENDING = 2  # letters
_REMEMBERED = 50_000


class Lexicon:
    def __init__(self, vectors: Vectors) -> None:
        self.vectors = vectors
        self._anchors = np.array(vectors.afresh(list(_ANCHORS)))
        self._known = dict(_ANCHORS)

    def negates(self, wording: Wording) -> bool:
        return Kind.NEGATION in self._meanings(wording.terms)

    def figures(self, wording: Wording) -> set[str]:
        """Return a text's figures, with small numbers that are spelled out as digits."""
        spelled = self._meanings(word for word in wording.terms if word not in wording.figures)
        return {*wording.figures, *(meaning for meaning in spelled if isinstance(meaning, str))}

    def is_filler(self, change: Change) -> bool:
        """Whether a change touches only courtesy, ways of asking, small words and the endings of words."""
        return all(map(self._is_filler_phrase, self._without_inflections(change)))

    def are_fillers(self, words: Iterable[str]) -> bool:
        return all(self._meanings([word]) == {Kind.FILLER} for word in words)

    def _is_filler_phrase(self, words: Words) -> bool:
        return self.are_fillers(words) or (length(words) <= _LONGEST_FILLER and self.are_fillers([join(words)]))

    def _without_inflections(self, change: Change) -> Change:
        pairs = [pair for pair in itertools.product(*change) if self._is_inflection(*sorted(pair, key=len))]
        inflected = set(itertools.chain(*pairs))
        return Change(*(tuple(word for word in side if word not in inflected) for side in change))

    def _is_inflection(self, short: str, long: str) -> bool:
        if not (len(short) > _LONGEST_ENDING >= len(long) - len(short) > 0 and long.startswith(short)):
            return False
        if long[len(short)] == "'":  # a contraction, which `negates` sees if it is a "not"
            return True
        first, second = self.vectors.of([short, long])
        return bool(first @ second >= _MIN_COSINE_TO_INFLECTION)

    def _meanings(self, words: Iterable[str]) -> set[Kind | str]:
        known, words = self._known, set(words)
        if new := sorted(word for word in words if word not in known):
            known.update(
                zip(new, (self._nearest(self._anchors @ vector) for vector in self.vectors.afresh(new)), strict=True)
            )
            if len(known) > _REMEMBERED:
                self._known = dict(_ANCHORS)
        return {known[word] for word in words}

    def _nearest(self, cosines: np.ndarray) -> Kind | str:
        meaning = _MEANINGS[int(cosines.argmax())]
        rival = cosines[[other != meaning for other in _MEANINGS]].max()
        needed = _MIN_COSINE_TO_NUMBER if isinstance(meaning, str) else _MIN_COSINE.get(meaning, 0)
        return meaning if cosines.max() >= max(needed, rival + _MIN_LEAD) else Kind.ORDINARY
