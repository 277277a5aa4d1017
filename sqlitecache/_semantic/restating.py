"""Tell whether a passage only translates, rewrites or sums up the text that was sent, and so belongs to any sender."""

import numpy as np
import regex

from .embedder import Vectors
from .ownership_model import Matrix, Model
from .passages import passages
from .wording import Wording, length, read

_LONG, _VERY_LONG = 25, 100  # words: more than a question needs, so it may be a text to work on
# Cosines from which a passage says what the text says.
_SAME, _TRANSLATED, _SUMMED_UP, _SUMMED_UP_FROM_MUCH = 0.95, 0.8, 0.6, 0.45
_QUOTED = 0.6  # the share of a passage's terms
_STEM = 4  # letters
_ASKS = regex.compile(r"[?？؟]").search
_INSTRUCTION = regex.compile(r":\s|：")  # "Translate into French: ..."


def restates(vectors: Vectors, model: Model, text: str, found: list[str], said: Matrix) -> list[bool]:
    """Return an answer for each passage. `said` holds their vectors."""
    wording, (_, *handed) = read(text), _INSTRUCTION.split(text, maxsplit=1)
    words = length(wording.words)
    # A reply is close to its question too, so of a long text only the statements count.
    sources = [part for part in (text, *passages("", text)) if not _ASKS(part)] if words >= _LONG else [text, *handed]
    if not sources:
        return [False] * len(found)
    cosines = (said @ model.place(vectors.of(sources)).T).max(axis=1)

    def only_restates(passage: str, cosine: float) -> bool:
        own = read(passage)
        is_quoted = len(own.terms & wording.terms) >= _QUOTED * len(own.terms)
        if words >= _LONG:
            needed = np.interp(words, (_LONG, _VERY_LONG), (_SUMMED_UP, _SUMMED_UP_FROM_MUCH))
            return bool(cosine >= (needed / 2 if is_quoted else needed))
        if _ASKS(text) and not _ASKS(passage):
            return False  # "Has it shipped?" "It has shipped."
        if own.terms <= wording.terms and text.endswith((".", "。")):
            return True
        if _stems(own).isdisjoint(_stems(wording)):  # another language
            return cosine >= (_SUMMED_UP if handed else _TRANSLATED)
        return cosine >= (_SUMMED_UP if handed and is_quoted else _SAME)

    return list(map(only_restates, found, cosines.tolist()))


def _stems(wording: Wording) -> set[str]:
    return {term[:_STEM] for term in wording.terms.difference(wording.names, wording.figures)}
