"""A question as numbers: its embedding, its letter n-grams, and bits that approximate both for the search."""

import functools
import hashlib
import itertools
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from .embedder import Vector

LETTERS = 1024  # n-grams are hashed, with a sign, to this many dimensions
_MEANING_BITS, _LETTER_BITS = 384, 640
_OPENING = 8
_PACKED_LETTERS = 2 * LETTERS // 8
_OPTIONAL_SPACE = regex.compile(r"(?<=\p{Line_Break=Complex_Context}) (?=\p{Line_Break=Complex_Context})")
_RUNS = regex.compile(
    r"(\p{Han}+)|([\p{Line_Break=Complex_Context}\p{Hiragana}\p{Katakana}]+)|([^\W\p{Han}\p{Line_Break=Complex_Context}]+|\p{S})"
)


class Sketch(NamedTuple):
    bits: bytes
    packed: bytes

    @classmethod
    def of(cls, text: str, vector: Vector) -> "Sketch":
        hashes = np.fromiter(map(zlib.crc32, map(str.encode, grams(text))), dtype=np.int64)
        signs = np.zeros(2 * LETTERS, dtype=np.bool_)
        signs[hashes % (2 * LETTERS)] = True
        projection = _projection(LETTERS, _LETTER_BITS)
        plus, minus = (projection[half].sum(axis=0, dtype=np.int16) for half in signs.reshape(2, LETTERS))
        meaning = vector if len(vector) == _MEANING_BITS else vector @ _projection(len(vector), _MEANING_BITS)
        quantized = np.rint(vector * (127 / np.abs(vector).max())).astype(np.int8)
        return cls(
            np.packbits(np.concatenate([meaning > 0, plus > minus])).tobytes(),
            np.packbits(signs).tobytes() + quantized.tobytes(),
        )


def unpack(sketches: Sequence[bytes]) -> tuple[Vector, Vector]:
    """Return the unit embeddings and the signed n-grams of packed sketches, a row each."""
    rows = np.frombuffer(b"".join(sketches), dtype=np.uint8).reshape(len(sketches), -1)
    signs = np.unpackbits(rows[:, :_PACKED_LETTERS], axis=1).view(np.int8)
    letters = (signs[:, :LETTERS] - signs[:, LETTERS:]).astype(np.float32)
    return unit(rows[:, _PACKED_LETTERS:].view(np.int8).astype(np.float32)), letters


def unit(rows: Vector) -> Vector:
    lengths: Vector = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return (rows / np.maximum(lengths, 1e-9)[:, None]).astype(np.float32, copy=False)


def grams(text: str) -> set[str]:
    """Return a text's letter n-grams and word pairs. One Han character says as much as several letters."""
    found: set[str] = set()
    words = []
    for han, unspaced, word in _RUNS.findall(_OPTIONAL_SPACE.sub("", text.lower())):
        found |= _grams_of_word(word) if word else _slices(han or unspaced, (1, 2) if han else (2, 3, 4))
        if word:
            words.append(word)
        # Without spaces no n-gram shows where a word starts, so the opening of each run is spelt out.
        found.update(f" {unspaced[:size]}" for size in range(1, min(len(unspaced), _OPENING) + 1))
    return found.union(map("_".join, itertools.pairwise(words)))


@functools.lru_cache(maxsize=8192)
def _grams_of_word(word: str) -> frozenset[str]:
    return _slices(f" {word} ", (2, 3, 4))


def _slices(run: str, sizes: tuple[int, ...]) -> frozenset[str]:
    return frozenset([run[start : start + size] for size in sizes for start in range(max(1, len(run) - size + 1))])


@functools.cache
def _projection(rows: int, columns: int) -> NDArray[np.int8]:
    """Return random signs. They come from a hash, since stored bits must mean the same in every release."""
    noise = np.frombuffer(hashlib.shake_128(b"sqlitecache").digest(rows * columns // 8), dtype=np.uint8)
    return np.where(np.unpackbits(noise), np.int8(1), np.int8(-1)).reshape(rows, columns)
