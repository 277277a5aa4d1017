"""A reply as the terms that it uses, in any script, so that many replies can be compared at once."""

import functools
import itertools
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from .._rules.normalize import plain_characters
from .._rules.values import from_json

Keys = NDArray[np.uint32]
Flags = NDArray[np.bool_]

MIN_PROSE = 4  # words: anything shorter is a value
LONG = 40  # different words
LONGEST = 8000  # characters: a longer answer is the same only as its copies
STEMS = 2048  # stems are hashed to this many dimensions
_UNSPACED = r"\p{Hiragana}\p{Katakana}ー\p{Line_Break=Complex_Context}"
_WORD = regex.compile(rf"(\p{{Han}}|[\w--[_\p{{Han}}{_UNSPACED}]]+|[\p{{Sc}}\p{{So}}%])|([{_UNSPACED}]+)", regex.V1)
_ASCII_WORD = regex.compile(r"[a-z0-9]+|[$%]")
_PIECE, _STEM = 3, 5  # letters
_SCORE = regex.compile(r"(?i)confiden|certainty|probab")
_REMEMBERED = 4096  # replies


class Terms(NamedTuple):
    keys: Keys  # of its words, then of its pairs of adjacent words, each once
    stems: Keys  # one for each word

    @property
    def word_count(self) -> int:
        return len(self.stems)

    @property
    def words(self) -> Keys:
        return self.keys[: self.word_count]


def words_of(text: str) -> list[str]:
    """Return a text's words in lower case. Han goes by character, other scripts without spaces in threes."""
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    words = []
    for word, run in _WORD.findall(plain_characters(text).lower()):
        words += [word] if word else [run[at : at + _PIECE] for at in range(max(1, len(run) - _PIECE + 1))]
    return words


def stem(word: str) -> str:
    return word[:_STEM] if word.isalpha() else word


def keys_of(words: Iterable[str]) -> Keys:
    return np.fromiter(map(zlib.crc32, map(str.encode, words)), np.uint32)


def terms_of(texts: Iterable[str]) -> Terms:
    runs = [words_of(text) for text in texts]
    words = dict.fromkeys(itertools.chain.from_iterable(runs))
    pairs = dict.fromkeys(map(" ".join, itertools.chain.from_iterable(map(itertools.pairwise, runs))))
    return Terms(keys_of([*words, *pairs]), keys_of(map(stem, words)))


def reply_terms(value: str) -> Terms:
    """Return the terms of a JSON value."""
    return (_remembered if len(value) <= LONGEST else _reply_terms)(value)


def _reply_terms(value: str) -> Terms:
    return terms_of(fields_of(from_json(value)))


_remembered = functools.lru_cache(_REMEMBERED)(_reply_terms)


@functools.lru_cache(maxsize=16_384)
def question_terms(question: str) -> Terms:
    return terms_of([question])


def stem_rows(texts: Sequence[Terms]) -> NDArray[np.float32]:
    """Return a row of ones and zeros for each text."""
    rows = np.zeros((len(texts), STEMS), np.float32)
    for row, terms in zip(rows, texts, strict=True):
        row[terms.stems % STEMS] = 1
    return rows


def fields_of(value: Any, name: str = "") -> Iterator[str]:
    """Yield all that a JSON value says, a text for each name and field. The model's own confidence says nothing."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield key
            yield from fields_of(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from fields_of(item, name)
    elif isinstance(value, str):
        yield value
    elif not _SCORE.search(name):
        yield f"{name} {value}"


class Table:
    """Which of several texts have which terms."""

    def __init__(self, rows: Sequence[Keys]) -> None:
        self.keys, at = np.unique(np.concatenate(rows), return_inverse=True)
        self.has = np.zeros((len(rows), len(self.keys) + 1), np.bool_)  # the last column is for any other term
        self.has[np.repeat(np.arange(len(rows)), list(map(len, rows))), at] = True

    def columns(self, keys: Keys) -> NDArray[np.intp]:
        if not len(self.keys):
            return np.full(len(keys), -1)
        at = np.searchsorted(self.keys, keys) % len(self.keys)
        return np.where(self.keys[at] == keys, at, -1)
