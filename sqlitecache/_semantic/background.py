"""What a pool's replies are like in general, from a sample of them. It sets the scale for judging any one."""

from collections.abc import Sequence

import numpy as np

from .._rules.stored import Neighbour
from .terms import Table, question_words, reply_terms

SAMPLE = 256
_CHANCE = 0.01


class Background:
    def __init__(self, sample: Sequence[Neighbour]) -> None:
        sample = list({example.asker or example.slot: example for example in sample}.values())
        self.vocabulary = _vocabulary(sample) if sample else frozenset()


def _vocabulary(sample: Sequence[Neighbour]) -> frozenset[int]:
    """Return the words that the model has said to several askers, with no word of their questions as the cause."""
    replies = Table([reply_terms(example.value).words for example in sample])
    questions = Table([question_words(example.question) for example in sample])
    told = replies.has[:, :-1] & ~questions.has[:, questions.columns(replies.keys)]
    times, asked = told.sum(axis=0), questions.has[:, questions.has.sum(axis=0) > 1]
    words, told, times = replies.keys[times > 1], told[:, times > 1], times[times > 1]
    in_all = asked.T.astype(np.float32) @ told.astype(np.float32) == times
    rarest = np.where(in_all, asked.mean(axis=0)[:, None], 1).min(axis=0, initial=1)
    return frozenset(words[rarest**times > _CHANCE].tolist())
