"""Judge a wording by the replies that other askers got: only what they bear out may go to a new asker."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
import regex
from numpy.typing import NDArray

from .._rules.stored import Neighbour
from .._rules.values import from_json
from .background import Background
from .details import are_personal
from .embedder import Vectors
from .terms import MIN_PROSE, Flags, Table, Terms, fields_of, question_terms, reply_terms, words_of
from .vote import products

MIN_ASKERS = 3
_MORE_THAN_A_FEW = 6
_NEARLY_ALL, _MOST, _MANY, _SOME = 0.85, 0.6, 1 / 3, 1 / 6  # shares of the askers
_COPY = 0.7  # the share of a wording's words that its close copies have
_VARIANT = 0.8  # the share of their words that two variants of a question have in common
_LOOSE = 16  # terms
_LEEWAY = 1.5
_REMARK = 3  # words
_ADDRESS = 2  # words
_CLAUSE_END = regex.compile(r"\p{Terminal_Punctuation}")
_FIGURE = regex.compile(r"\d.|.\d").search  # a lone digit may number a list
_CAPITALISED = regex.compile(r"(?<=[\w,] )\p{Lu}\w+")


class Witnesses:
    """The replies of one group to a question's neighbours, which are its `members`, the closest first."""

    def __init__(
        self, asked: str, members: Sequence[Neighbour], vectors: Vectors, background: Callable[[], Background]
    ) -> None:
        self._asked, self._members = question_terms(asked).words, members
        self._vectors, self._background = vectors, background
        self._questions = questions = Table([question_terms(member.question).words for member in members])
        apart = _one_for_each_asker(members, questions.has)
        values = {value: row for row, value in enumerate(dict.fromkeys(member.value for member in members))}
        self._terms = Table([reply_terms(value).keys for value in values])
        self._told = self._terms.has[[values[member.value] for member in members]][apart]
        # Those who all wrote a word that this asker did not may have caused what their replies share.
        ties = questions.has[apart]
        ties[:, questions.columns(self._asked)] = False
        self._ties = ties = ties[:, ties.sum(axis=0) > 1]
        self._askers = int(count_askers(np.ones((len(ties), 1), np.bool_), ties)[0])
        self._support = support = count_askers(self._told, ties)
        self._share = self._told.mean(axis=0)
        self._core = (self._share > _MOST) & (
            (support >= max(MIN_ASKERS, _NEARLY_ALL * self._askers))
            | (support >= max(_MORE_THAN_A_FEW, _MOST * self._askers))
        )
        self._frequent = self._core | (support >= max(_MORE_THAN_A_FEW, _MANY * self._askers))
        self._recurring = support >= max(MIN_ASKERS, _SOME * self._askers)

    @functools.cached_property
    def vary_freely(self) -> bool:
        """Whether a typical reply is far from a copy of any other."""
        if self._askers < MIN_ASKERS or 2 * len(self._terms.has) <= len(self._members):
            return False
        told, sizes = self._told[:, self._told.sum(axis=0) > 1].astype(np.float32), self._told.sum(axis=1)
        shared = products(told) if told.size else np.zeros((len(told), len(told)))
        np.fill_diagonal(shared, 0)
        return bool(np.median(sizes - shared.max(axis=1)) >= max(_LOOSE, _SOME * np.median(sizes)))

    def bear_out(self, question: str, value: str) -> bool:
        """Whether other askers' replies bear out every word of `value`, which is the reply to `question`."""
        if self._askers < MIN_ASKERS:
            return False
        terms = reply_terms(value)
        at = self._terms.columns(terms.keys)
        if self._core[at].all():
            return True
        # A model with a few set wordings gives each of them whole, so what only some copies have was added.
        told = self._told[:, at]
        copies = told[told[:, : terms.word_count].sum(axis=1) >= _COPY * terms.word_count]
        whole = self._recurring[at] & (copies.sum(axis=0) >= max(MIN_ASKERS, _NEARLY_ALL * len(copies)))
        if not ((whole | self._frequent[at]).all() or self._is_usual_variation(question, terms, at)):
            return False
        proven = self._core[at] | (whole & (self._support[at] >= _MORE_THAN_A_FEW))
        return not self._has_detail(value, ~proven[: terms.word_count])

    def speak_against(self, value: str) -> bool:
        """Whether they are enough to show that `value` has a detail of its own, or adds to one of their wordings."""
        terms = reply_terms(value)
        at = self._terms.columns(terms.keys)
        own = self._support[at] < 2
        if self._askers < MIN_ASKERS or not own.any():
            return False
        sizes = self._told.sum(axis=1)
        adds = ((self._told[:, at].sum(axis=1) == sizes) & (sizes < len(at))).any()
        return bool(adds) or self._has_detail(value, own[: terms.word_count])

    def _is_usual_variation(self, question: str, terms: Terms, at: NDArray[np.intp]) -> bool:
        """Where every reply has words of its own, allow as many, if they are everyday words that nothing prompted."""
        uncommon, usual = self._uncommon
        if not self.vary_freely or np.count_nonzero(uncommon[at]) > _LEEWAY * usual + _REMARK:
            return False
        new, support = ~np.isin(terms.words, self._asked), self._support[at[: terms.word_count]]
        unasked, everyday = np.setdiff1d(question_terms(question).words, self._asked), self._background()
        echoed = np.isin(terms.words, unasked) & (support < MIN_ASKERS)
        if not everyday.commonest.issuperset(terms.stems[echoed].tolist()):
            return False
        if not everyday.vocabulary.issuperset(terms.stems[new & (support < 2)].tolist()):
            return False
        # Words that no one else asked with, or terms that came only with one such word, may be a remark or an order.
        asked_with = self._questions.has[:, self._questions.columns(unasked)].sum(axis=0)
        return int(max((asked_with < MIN_ASKERS).sum(), self._prompted[at].sum())) < _REMARK

    @functools.cached_property
    def _prompted(self) -> Flags:
        """Which terms were told to nearly all of those who wrote some word, and to no one else."""
        times, prompted = self._told.sum(axis=0), np.zeros(len(self._core), np.bool_)
        among = (self._support == 1) & (times >= MIN_ASKERS)
        tied = self._ties.T.astype(np.float32) @ self._told[:, among].astype(np.float32)
        prompted[among] = ((tied == times[among]) & (tied >= _NEARLY_ALL * self._ties.sum(axis=0)[:, None])).any(axis=0)
        return prompted

    @functools.cached_property
    def _uncommon(self) -> tuple[Flags, float]:
        """Which terms few of the group's replies have, and how many of them a typical reply has."""
        uncommon = self._share < max(_SOME, 1.5 / len(self._told))
        return uncommon, float(np.median(self._told[:, uncommon].sum(axis=1)))

    def _has_detail(self, value: str, doubtful: Flags) -> bool:
        """Whether a doubtful word is a figure, a name or a short field, or sounds personal."""
        if not doubtful.any():
            return False
        fields = {field: words_of(field) for field in fields_of(from_json(value))}
        in_order = dict.fromkeys(word for words in fields.values() for word in words)
        words = [word for word, is_doubtful in zip(in_order, doubtful, strict=True) if is_doubtful]
        short = {word for field in fields.values() if len(field) < MIN_PROSE for word in field}
        capitalised = {name.lower() for field in fields for name in _CAPITALISED.findall(field)}
        # A word or two set off by punctuation is how a writer addresses someone.
        clauses = (words_of(clause) for field in fields for clause in _CLAUSE_END.split(field))
        addresses = sorted(
            {word for clause in clauses if len(clause) <= _ADDRESS for word in clause}.intersection(words)
        )
        if any(are_personal(addresses, self._vectors, in_doubt=True)):
            return True
        return any(
            word in short or _FIGURE(word) or (word in capitalised and not self._is_written_small(word))
            for word in words
        ) or any(are_personal(words, self._vectors))

    def _is_written_small(self, word: str) -> bool:
        return any(f" {word} " in other.value for other in self._members) or word in self._background().lower_case


def count_askers(has: Flags, ties: Flags) -> NDArray[np.intp]:
    """Count the rows in each column of `has`. Those of its largest tie, which is a column of `ties`, count as one."""
    counts: NDArray[np.intp] = has.sum(axis=0)
    shared = counts > 1
    tied = ties.T.astype(np.float32) @ has[:, shared].astype(np.float32)
    counts[shared] -= tied.max(axis=0, initial=1).astype(np.intp) - 1
    return counts


def _one_for_each_asker(members: Sequence[Neighbour], words: Flags) -> Flags:
    """Flag the first example of each end user or, where they are not known, of each set of variants of a question."""
    askers, rows = np.array([member.asker for member in members]), words.astype(np.float32)
    shared, known = rows @ rows.T, askers.astype(np.bool_)
    variants = shared >= _VARIANT * np.maximum.outer(shared.diagonal(), shared.diagonal())
    same = np.where(np.outer(known, known), askers[:, None] == askers, variants)
    first: Flags = ~np.tril(same, -1).any(axis=1)
    return first
