"""Ask the embedder what kind of phrase a few words are: a courtesy, a way of asking, or a remark like "never mind"."""

import itertools
from collections.abc import Iterable

import numpy as np

from .embedder import Vector, Vectors
from .wording import Wording, Words, clauses, excerpt, is_unspaced, join, length, read

_GREETINGS = (
    "hello, hi, hi there, hey, good morning, good afternoon, good evening, dear team, please, excuse me, sorry,"
    " sorry to bother you, may i ask, quick question, i have a question"
)
_SIGN_OFFS = "please, please help, thanks, thank you, thank you very much, thanks in advance, kind regards"
# A phrase that is closer to one of these is neither a courtesy nor a mere way of asking.
_RIVALS = (
    "no, not, don't, never, stop, please don't, no thanks, i don't want to, i can't, yes, what is, how much, how long,"
    " where do i, when do i, why do i, who do i"
)
REQUESTS = (
    "how do i, how can i, how to, i want to, i need to, i would like to, i'd like to know, tell me, can you tell me,"
    " help me, is it possible to, what is the way to"
)
# Short remarks that close a matter, and others that look like them and leave it open.
_CLOSINGS = (
    "it works now, it is working again, i have it now, i found it, it has been fixed, never mind, no need any more,"
    " it came in the end, it has gone through, i got it back, it was returned, i was wrong, problem solved,"
    " ignore my message, false alarm, i managed, all sorted, i remember now, you can close this"
)
_NOT_CLOSINGS = (
    "it doesn't work, it failed, i don't have it, i lost it, i need it now, what do i do now, can you fix it,"
    " it still hasn't come, please help, thank you, i want it back, something is wrong, it happened again,"
    " is it working, how do i find it, when will it come, it was refused, i tried it, it is still waiting,"
    " it was a mistake, it used to work, i don't know, i checked, it was sent back, is everything all right"
)
_MIN_COSINE, _MIN_COSINE_IF_SET_OFF = 0.88, 0.8  # the second is for a courtesy that is a whole clause
_MIN_COSINE_TO_CLOSING, _MIN_LEAD_OF_CLOSING = 0.74, 0.05
_AS_SURE, _FAINT_LIKENESS = 0.03, 0.6
_LONGEST_COURTESY, _LONGEST_REQUEST = 4, 5  # words
_SHORTEST_UNSPACED = 1.1  # words: a shorter run of characters may be a piece of anything


class Phrases:
    def __init__(self, vectors: Vectors) -> None:
        self._vectors = vectors
        self._rivals, self._greetings, self._sign_offs, self._requests, self._closings, self._not_closings = (
            np.array(vectors.afresh(anchors.split(", ")))
            for anchors in (_RIVALS, _GREETINGS, _SIGN_OFFS, REQUESTS, _CLOSINGS, _NOT_CLOSINGS)
        )

    def closes_the_matter(self, remark: str) -> bool:
        """Whether a short remark is like "it works now" or "never mind"."""
        (vector,) = self._vectors.of([remark])
        needed = max(_MIN_COSINE_TO_CLOSING, (self._not_closings @ vector).max() + _MIN_LEAD_OF_CLOSING)
        return bool((self._closings @ vector).max() >= needed)

    def is_like_manner(self, words: Words) -> bool:
        """Whether these words could be all or part of some courtesies or ways of asking. It errs towards yes."""
        (vector,) = self._vectors.of([join(words)])
        return any(
            (kind @ vector).max() >= _FAINT_LIKENESS for kind in (self._greetings, self._sign_offs, self._requests)
        )

    def without_courtesies(self, message: Wording) -> Wording:
        """Return a message without the greetings at its start, and the thanks at its end."""
        words, start, stop = message.words, 0, len(message.words)
        set_off = {clause.words for clause in clauses(message)}
        while size := self._courtesy((words[start:at] for at in range(start + 1, stop)), self._greetings, set_off):
            start += size
        while size := self._courtesy((words[at:stop] for at in range(stop - 1, start, -1)), self._sign_offs, set_off):
            stop -= size
        if stop - start == len(words):
            return message
        # Its first word may have had a capital only for starting the sentence.
        return read(excerpt(message, start, stop))._replace(names=message.names.intersection(words[start + 1 : stop]))

    def requests(self, words: Words) -> list[int]:
        """Return the size of each way of asking, such as "how do I" or "I want to", that the words start with."""
        heads = self._cosines((words[:at] for at in range(1, len(words))), _LONGEST_REQUEST, self._requests)
        return [len(head) for cosine, head in heads if cosine >= _MIN_COSINE]

    def _courtesy(self, phrases: Iterable[Words], anchors: Vector, set_off: set[Words]) -> int:
        """Return the size of the longest phrase that is as surely a courtesy as any, or 0."""
        leads = [
            (cosine - (_MIN_COSINE_IF_SET_OFF if phrase in set_off else _MIN_COSINE), len(phrase))
            for cosine, phrase in self._cosines(phrases, _LONGEST_COURTESY, anchors)
        ]
        needed = max([0, *(lead - _AS_SURE for lead, _ in leads)])
        return max([0, *(size for lead, size in leads if lead >= needed)])

    def _cosines(self, phrases: Iterable[Words], longest: int, anchors: Vector) -> list[tuple[float, Words]]:
        """Return the short phrases, each with the cosine of its nearest anchor. They must come shortest first."""
        short = list(itertools.takewhile(lambda phrase: length(phrase) <= longest, phrases))
        short = [phrase for phrase in short if not is_unspaced(phrase[0]) or length(phrase) >= _SHORTEST_UNSPACED]
        return [
            (cosine, phrase)
            for vector, phrase in zip(self._vectors.of(list(map(join, short))), short, strict=True)
            if (cosine := float((anchors @ vector).max())) > (self._rivals @ vector).max()
        ]
