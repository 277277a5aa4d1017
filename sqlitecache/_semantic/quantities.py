"""A quantity is its number, its unit and what it is said of."""

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import regex

from .._rules.normalize import plain_characters
from .embedder import Vector, Vectors
from .terms import stem, words_of

# Not the number of a step, nor part of a code.
_NUMBER = regex.compile(r"(?<![a-zA-Z\d])(?!(?<=^|\n|[.:!?*\"'] )\d\d?[.)] )(\d+(?:[.,:]\d+)*)")
_CLAUSE_END = regex.compile(r"\p{Terminal_Punctuation}|\n")
_SIGN = regex.compile(r"\p{Sc} ?$")
_IS_SMALL = regex.compile(r"[a-z]{1,3}").fullmatch
_REACH = 5  # words
_UNITS = (
    "second minute hour day week month year dollar euro pound yuan yen cent percent gram kilogram metre kilometre mile"
    " litre megabyte gigabyte"
)
_PLURALS = "seconds minutes hours days weeks months years dollars euros pounds"
_ADVERBS = {"hourly": "hour", "daily": "day", "weekly": "week", "monthly": "month", "annually": "year"}
# Signs, and Han characters, which are too short for an embedder.
_SIGNS = {
    **{
        "$": "dollar",
        "€": "euro",
        "£": "pound",
        "%": "percent",
        "元": "yuan",
        "円": "yen",
        "秒": "second",
        "分": "minute",
    },
    **{"时": "hour", "時": "hour", "天": "day", "日": "day", "周": "week", "週": "week", "月": "month", "年": "year"},
}
_OTHER_WORDS = (
    "the a of to in on at for per and or from after within is your we you it each one business working time money card"
    " account order people items digits old free fee payment first number morning weekend limit cash"
)
_ANCHORS: dict[str, str | None] = {
    **{unit: unit for unit in _UNITS.split()},
    **{plural: plural[:-1] for plural in _PLURALS.split()},
    **_ADVERBS,
    **dict.fromkeys(_OTHER_WORDS.split()),
}
_CLOSE = 0.55  # of the way from a typical cosine between the words above to 1


class Quantity(NamedTuple):
    number: str
    after: tuple[str, ...]  # the words that may hold its unit
    subject: frozenset[str]  # stems


@functools.lru_cache(maxsize=1024)
def quantities(text: str) -> tuple[Quantity, ...]:
    pieces = _NUMBER.split(text if text.isascii() else plain_characters(text))
    found = []
    for at in range(1, len(pieces), 2):
        before, after = _CLAUSE_END.split(pieces[at - 1])[-1], _CLAUSE_END.split(pieces[at + 1])[0]
        if at + 2 < len(pieces):
            after = _SIGN.sub("", after)  # it belongs to the next number
        following = (*map(str.strip, _SIGN.findall(before)), *words_of(after)[:_REACH])
        subject = words_of(_SIGN.sub("", before))[-_REACH:] or following
        found.append(Quantity(pieces[at], following, frozenset(stem(word) for word in subject if not _IS_SMALL(word))))
    return tuple(found)


def conflict(first: Sequence[Quantity], second: Sequence[Quantity], vectors: Vectors) -> bool:
    """Whether two texts give one number in different units, or have two numbers the other way round."""
    pairs = []
    for number in {one.number for one in first} & {other.number for other in second}:
        ones, others = ([one for one in side if one.number == number] for side in (first, second))
        if all(_differ_in_unit(*pair, vectors) for pair in itertools.product(ones[:_REACH], others[:_REACH])):
            return True
        if len(ones) == len(others) == 1:
            pairs.append((ones[0].subject, others[0].subject))
    return any(_are_swapped(*one, *other) for one, other in itertools.combinations(pairs, 2))


def units(quantity: Quantity, vectors: Vectors) -> set[str]:
    return {unit for word in quantity.after if (unit := _SIGNS.get(word) or _unit(word, vectors))}


def _differ_in_unit(first: Quantity, second: Quantity, vectors: Vectors) -> bool:
    if first.after == second.after:
        return False
    one, other = units(first, vectors), units(second, vectors)
    return not (one <= other or other <= one)


def _are_swapped(a: frozenset[str], a_again: frozenset[str], b: frozenset[str], b_again: frozenset[str]) -> bool:
    a, b, a_again, b_again = a - b, b - a, a_again - b_again, b_again - a_again
    crossed = len(a & b_again), len(b & a_again)
    return all(crossed) and sum(crossed) > len(a & a_again) + len(b & b_again)


@functools.lru_cache(maxsize=4096)
def _unit(word: str, vectors: Vectors) -> str | None:
    """Ask the embedder which unit a word names, so that English anchors serve every language it knows."""
    if word in _ANCHORS or len(word) == 1:
        return _ANCHORS.get(word)
    anchors, close = _anchors(vectors)
    cosines = anchors @ vectors.afresh([word])[0]
    return list(_ANCHORS.values())[int(cosines.argmax())] if cosines.max() >= close else None


@functools.lru_cache(maxsize=4)
def _anchors(vectors: Vectors) -> tuple[Vector, float]:
    anchors = np.array(vectors.afresh(list(_ANCHORS)))
    typical = float(np.median(anchors @ anchors.T))
    return anchors, typical + _CLOSE * (1 - typical)
