"""A text as words, and the small edits that turn one text into another, in any script."""

import functools
import itertools
import sys
from typing import NamedTuple

import regex
from rapidfuzz.distance import Indel

from .._rules.normalize import normalize, plain_characters

Words = tuple[str, ...]

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Line_Break=Complex_Context}"
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{Join_Control}}_]--[{_UNSPACED}]]"
_WORD = regex.compile(
    rf"""
      [\w.+-]{{1,64}}@[\w-]+(?:\.[\w-]+)+     # an email address
    | (?:(?<![\w-])-)?\d+(?:[.,:/]\d+)*       # a number
    | {_LETTER}+\d[\d{_LETTER}]*              # a code
    | {_LETTER}+(?:'{_LETTER}+)*
    | [{_UNSPACED}]\p{{M}}*                   # scripts without spaces go by character
    | [\p{{S}}\p{{No}}%\#]
    """,
    regex.VERBOSE | regex.V1,
)
is_unspaced = regex.compile(f"[{_UNSPACED}]").match
is_han = regex.compile(r"\p{Han}").match
# Of the Han numerals, "one" is left out: it is also an article, and part of many words.
_IS_FIGURE = regex.compile(r"[\d\p{No}\p{Nl}\p{Sc}%@零二三四五六七八九十百千万萬亿億]").search
_CAPITALISED = regex.compile(r"\b\p{Lu}[\p{L}\p{M}]+|\bA\b")  # as in "plan A", where it is no article
_INSIDE_A_SENTENCE = regex.compile(r"(?<=[\w,;>]\W{0,2})(?<![\p{Sentence_Terminal}:\n]\W{0,2})")
_CLAUSE_END = regex.compile(r"(?<!\d)\p{Terminal_Punctuation}+|\p{Terminal_Punctuation}+(?!\d)|\n|\s\p{Pd}\s")
_MAX_EDIT = 3  # words
_SHORT, _LONG = 200, 10_000  # characters


class Wording(NamedTuple):
    text: str  # normalised
    words: Words
    terms: frozenset[str]  # the pieces that carry meaning: words or, without spaces, pairs of characters
    figures: Words  # numbers, codes, addresses and currency signs, in order
    names: frozenset[str]  # words with a capital that no sentence start explains


class Change(NamedTuple):
    removed: Words
    added: Words


def read(typed: str) -> Wording:
    return (_read_short if len(typed) <= _SHORT else _read_long if len(typed) <= _LONG else _read)(typed)


def _read(typed: str) -> Wording:
    text = normalize(typed)
    words = tuple(map(sys.intern, _WORD.findall(text)))
    return Wording(text, words, _terms(words), tuple(filter(_IS_FIGURE, words)), _names(plain_characters(typed)))


# The same neighbours and answers are read on hit after hit.
_read_short = functools.lru_cache(maxsize=16_384)(_read)
_read_long = functools.lru_cache(maxsize=512)(_read)


def clauses(wording: Wording) -> list[Wording]:
    return [clause for clause in map(read, _CLAUSE_END.split(wording.text)) if clause.words]


def excerpt(wording: Wording, start: int, stop: int) -> str:
    """Return the text of `wording.words[start:stop]`, with the marks between them."""
    found = list(_WORD.finditer(wording.text))[start:stop]
    return wording.text[found[0].start() : found[-1].end()] if found else ""


def _terms(words: Words) -> frozenset[str]:
    if all(map(str.isascii, words)):
        return frozenset(words)
    pairs = {a + b for a, b in itertools.pairwise(words) if is_unspaced(a) and is_unspaced(b)}
    return frozenset(pairs).union(word for word in words if is_han(word) or not is_unspaced(word))


def join(words: Words) -> str:
    return ("" if all(map(is_unspaced, words)) else " ").join(words)


def small_edit(known: Words, new: Words) -> list[Change] | None:
    """Return the changes if `new` is `known` with a few words changed, moved or added, else None."""
    changes: list[Change] = []
    at_an_end: list[bool] = []
    kept = 0.0
    known_at = new_at = 0
    for block in Indel.opcodes(known, new).as_matching_blocks():
        if (block.a, block.b) != (known_at, new_at):
            changes.append(Change(known[known_at : block.a], new[new_at : block.b]))
            at_an_end.append(not kept or not block.size)
        kept += length(known[block.a : block.a + block.size])
        known_at, new_at = block.a + block.size, block.b + block.size
    moved = moved_by(changes)
    kept += length(moved)
    # Words added before or after a question, such as a greeting, must not hide an edit inside it.
    changed = sum(
        (min if end else max)(length(tuple(word for word in side if word not in moved)) for side in change)
        for change, end in zip(changes, at_an_end, strict=True)
    )
    shorter = min(length(known), length(new))
    return changes if changed <= max(_MAX_EDIT, kept / 8) and (kept >= shorter / 2 or shorter <= 1.5) else None


def moved_by(edit: list[Change]) -> Words:
    removed = {word for change in edit for word in change.removed}
    return tuple(removed.intersection(word for change in edit for word in change.added))


def swapped_roles(known: Words, new: Words) -> list[tuple[Words, Words]]:
    """Return pairs of words that have changed places, as in "from A to B" and "to A from B", however the rest is put.

    Each comes as it is in `new`, after the words that mark its role.
    """
    once = [word for word in known if known.count(word) == 1 and new.count(word) == 1 and not is_unspaced(word)]
    swapped = []
    for reach in (1, 2):  # the word that marks a role, with or without an article after it
        moves = {(_before(word, known, reach), _before(word, new, reach)): word for word in once}
        swapped += [
            ((*now, word), (*was, moves[now, was]))
            for (was, now), word in moves.items()
            if was and was < now and (now, was) in moves
        ]
    return swapped


def _before(word: str, words: Words, reach: int) -> Words:
    at = words.index(word)
    return words[max(0, at - reach) : at]


def length(words: Words) -> float:
    """Return a length in words, of which scripts without spaces take two or three characters each."""
    return sum(1.0 if word.isascii() or not is_unspaced(word) else 0.6 if is_han(word) else 0.35 for word in words)


def _names(text: str) -> frozenset[str]:
    capitalised = list(_CAPITALISED.finditer(text))
    if len(capitalised) > 3 and len(capitalised) > 0.75 * len(text.split()):
        return frozenset()  # shouted, or in title case
    return frozenset(found[0].lower() for found in capitalised if _INSIDE_A_SENTENCE.match(text, found.start()))
