"""Judge whether an answer is somebody's own, tied to the moment, or fit for anyone who asks."""

from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from .._rules.details import foreign_details, foreign_names
from .._rules.normalize import normalize
from .embedder import MAX_CHARS, Vectors
from .ownership_model import model_for, traits_of
from .passages import addresses, ends_of, may_be_a_label, passages
from .restating import restates

# A passage that scores above 0 is personal or timely. Each of several is a chance of a false alarm, and needs more.
_AMONG_SEVERAL = 0.2
_FOR_BARE_WORDS = 0.4  # "Order status" is a label, and "Delivered" is not
# A detail among general sentences is more often an aside to the asker than one that is the whole answer.
_CLEARLY_GENERAL, _CLEARLY_GENERAL_AMONG_SEVERAL = -0.15, -0.4
_EITHER = 0.4  # this close to the line between personal and timely, an answer is both
_NAMED = 0.1  # a clause that scores above this names a person


class Judgement(NamedTuple):
    personal: bool
    """It looks like somebody's own, and is never shared."""
    timely: bool
    """It is tied to the moment."""
    details: frozenset[str]
    """What its question lacks and could be somebody's own, if it looks neither personal nor clearly general."""


class Ownership:
    """Safe to share between threads. With an embedder that cannot tell the kinds apart, it goes by details alone."""

    def __init__(self, vectors: Vectors) -> None:
        self.vectors = vectors
        self._model = model_for(vectors)

    def judge(self, question: str, value: Any) -> Judgement:
        details = foreign_details(question, value)
        named = bool(details and foreign_names(question, value))
        if not (model := self._model) or not (found := passages(question, value)):
            return Judgement(named, False, frozenset() if named else details)

        start, clauses = question[:MAX_CHARS], addresses(question, found)
        placed = model.place(self.vectors.of([normalize(start), *found, *clauses]))
        asked, said, addressed = placed[0], placed[1 : len(found) + 1], placed[len(found) + 1 :]
        traits = np.array([traits_of(start, *pair) for pair in zip(found, said @ asked, strict=True)])
        particular, personal = model.score(asked, said, traits)
        named = named or bool((model.naming(addressed) > _NAMED).any())

        usual = _AMONG_SEVERAL if len(found) > 1 else 0
        alarms = particular > [_FOR_BARE_WORDS if may_be_a_label(passage) else usual for passage in found]
        if named or alarms.any():
            fresh = ~np.array(restates(self.vectors, model, ends_of(question), found, said))
            alarms, named = alarms & fresh, named and bool(fresh.any())
        is_personal = named or bool((personal[alarms] > -_EITHER).any())
        is_timely = bool((personal[alarms] < _EITHER).any())
        if is_personal or not details:
            return Judgement(is_personal, is_timely, frozenset())
        # A detail is let through only if it was read, and every passage that holds it is clearly general.
        clear = particular < (_CLEARLY_GENERAL_AMONG_SEVERAL if len(found) > 1 else _CLEARLY_GENERAL)
        cleared, doubted = (foreign_details("", list(compress(found, which))) for which in (clear, ~clear))
        return Judgement(False, is_timely, details - (cleared - doubted))
