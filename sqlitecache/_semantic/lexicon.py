"""Ask the embedder what kind of word a word is, so that a few English anchors serve every language it knows."""

import itertools
from collections.abc import Iterable
from enum import Enum, auto

import numpy as np
from rapidfuzz.distance import Prefix

from .directions import Directions
from .embedder import Vector, Vectors
from .phrases import REQUESTS, Phrases
from .wording import Change, Wording, Words, join, length


class Kind(Enum):
    ORDINARY = auto()
    NEGATION = auto()
    FILLER = auto()  # courtesy, articles and the like: no answer depends on them
    MINOR = auto()  # pronouns, ways of asking and the like: an answer that many wordings share does not depend on them
    BUT = auto()
    AND = auto()  # or "or": either way, the order of what it joins is free


class Person(Enum):
    ASKER = auto()
    ADDRESSEE = auto()


_NUMBERS = ["two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]
_NEGATIONS = "not no never without nothing none cannot can't don't doesn't didn't isn't aren't haven't hasn't won't"
_COURTESIES = "hello, hi, hi there, hey, please, thanks, thank you, excuse me, quick question"
_SMALL_WORDS = "do does can could would will is are the a an my your usually"
# These win the words that would otherwise land on the nearest anchor above.
_RIVALS = "yes with always able must on off in to from one second i you what why when where who was more many"
_ANCHORS: dict[str, Kind | str] = {
    **dict.fromkeys(_NEGATIONS.split(), Kind.NEGATION),
    **dict.fromkeys([*_COURTESIES.split(", "), *REQUESTS.split(", "), *_SMALL_WORDS.split()], Kind.FILLER),
    **dict.fromkeys(_RIVALS.split(), Kind.ORDINARY),
    "but": Kind.BUT,
    **dict.fromkeys(("and", "or"), Kind.AND),
    **{word: str(value) for value, word in enumerate(_NUMBERS, 2)},
}
_MEANINGS = list(_ANCHORS.values())
_MINOR_WORDS = (
    "i i'm i've i'd me you we it it's its this that these there there's what what's which how why where who am be been"
    " being was were did has have had get got getting should must might may shall able possible of for about at as so"
    " then some any something anything just really exactly actually very also still currently even way reason tell know"
    " explain understand wondering see seems noticed find need want like trying go going happening help thing problem"
    " if because while those them make made take come let check look think believe sure kind"
)
_GIVEN = _ANCHORS | dict.fromkeys(_MINOR_WORDS.split(), Kind.MINOR)
_PERSONS = {
    **dict.fromkeys(("i", "me", "my", "our"), Person.ASKER),
    **dict.fromkeys(("you", "your"), Person.ADDRESSEE),
    **dict.fromkeys(("the", "a", "it", "is", "do", "can", "of", "and", "what", "how", "please", "usually"), None),
}
# Any short word that the embedder does not know lands near these.
_BLANKS = [list(_ANCHORS).index(word) for word in ("i", "to", "in", "on", "off")]
_MIN_COSINE = {Kind.NEGATION: 0.76, Kind.FILLER: 0.88, Kind.MINOR: 0.9, Kind.BUT: 0.85, Kind.AND: 0.88}
_MIN_COSINE_TO_NUMBER = 0.85
_MIN_LEAD = 0.03  # over an anchor of another kind: an embedder that cannot tell them apart decides nothing
_MIN_COSINE_TO_INFLECTION = 0.9
_LONGEST_FILLER = 5  # words
_LONGEST_ENDING = 2  # letters
_SHORTEST_STEM, _LONGEST_SUFFIX = 4, 3  # letters
_MIN_COSINE_TO_SAME_STEM = 0.85  # "payer" and "payee" are just below
_REMEMBERED = 50_000


class Lexicon:
    def __init__(self, vectors: Vectors) -> None:
        self.vectors = vectors
        self._anchors = np.array(vectors.afresh(list(_ANCHORS)))
        self._minor = np.array(vectors.afresh(_MINOR_WORDS.split()))
        self._persons = np.array(vectors.afresh(list(_PERSONS)))
        self._known = dict(_GIVEN)
        self.directions, self.phrases = Directions(vectors), Phrases(vectors)

    def kind(self, word: str) -> Kind:
        (meaning,) = self._meanings([word])
        return meaning if isinstance(meaning, Kind) else Kind.ORDINARY

    def person(self, word: str) -> Person | None:
        """Return whom a pronoun such as "I" or "your" stands for."""
        if not self.are_minor([word]):
            return None
        (vector,) = self.vectors.of([word])
        return list(_PERSONS.values())[int((self._persons @ vector).argmax())]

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

    def are_minor(self, words: Iterable[str]) -> bool:
        return self._meanings(words) <= {Kind.FILLER, Kind.MINOR, Kind.AND, Kind.BUT}

    def are_one_word(self, first: str, second: str) -> bool:
        """Whether two words differ at most in their endings, as "policy" and "policies" do."""
        if first == second or first[:_SHORTEST_STEM] != second[:_SHORTEST_STEM]:
            return first == second
        stem = Prefix.similarity(first, second)
        if min(len(first), len(second)) - stem > 1 or max(len(first), len(second)) - stem > _LONGEST_SUFFIX:
            return False
        one, other = self.vectors.of([first, second])
        return bool(one @ other >= _MIN_COSINE_TO_SAME_STEM)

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
            known.update(zip(new, map(self._meaning, self.vectors.afresh(new)), strict=True))
            if len(known) > _REMEMBERED:
                self._known = dict(_GIVEN)
        return {known[word] for word in words}

    def _meaning(self, vector: Vector) -> Kind | str:
        cosines = self._anchors @ vector
        meaning, minor = self._nearest(cosines), (self._minor @ vector).max()
        is_minor = meaning == Kind.ORDINARY and minor >= max(
            _MIN_COSINE[Kind.MINOR], cosines[_BLANKS].max() + _MIN_LEAD
        )
        return Kind.MINOR if is_minor else meaning

    def _nearest(self, cosines: np.ndarray) -> Kind | str:
        meaning = _MEANINGS[int(cosines.argmax())]
        rival = cosines[[other != meaning for other in _MEANINGS]].max()
        needed = _MIN_COSINE_TO_NUMBER if isinstance(meaning, str) else _MIN_COSINE.get(meaning, 0)
        return meaning if cosines.max() >= max(needed, rival + _MIN_LEAD) else Kind.ORDINARY
