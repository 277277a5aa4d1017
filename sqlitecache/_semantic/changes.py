"""Notice that a group's answer has changed: its latest replies all lack what it always said, or all say more."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .._rules.stored import Entry, Neighbour
from .terms import Keys, Table, keys_of, question_terms, reply_terms

RUN = 5  # replies in a row that make a change
_ENOUGH_FOR_A_CORE, _ENOUGH_FOR_A_RUN = 6, 10  # replies
_SLACK = 2  # words
_A_PHRASE = 3  # terms: a word, and its pairs with those beside it
_TRACKED = 64  # terms of each kind

Odd = Mapping[int, int]
"""Terms in which a reply stands out from its group, each with how many of the group's replies do so too."""


class Oddities(NamedTuple):
    lacking: Odd
    added: Odd
    asked: Odd  # the question's words and its end user


class Runs(NamedTuple):
    """For each odd term of a group's latest reply, in how many replies in a row it was odd."""

    lacking: Mapping[int, int] = {}
    added: Mapping[int, int] = {}
    asked: Mapping[int, int] = {}

    @property
    def longest(self) -> int:
        return max([0, *self.lacking.values(), *self.added.values()])

    @property
    def from_one_sender(self) -> int:
        """How many of the latest questions share an end user, or a word that earlier ones did not have."""
        return max(self.asked.values(), default=0)

    @property
    def in_doubt(self) -> bool:
        """Whether a change may have begun."""
        return self.longest > 1 or len(self.lacking) >= _A_PHRASE

    def after(self, odd: Oddities, *, joined: bool) -> "Runs":
        """Add a reply. One that went to another group says nothing about the wording of this one."""
        runs = Runs(*map(_continued, self, odd))
        return runs if joined else self._replace(asked=runs.asked)


def _continued(runs: Mapping[int, int], odd: Odd) -> dict[int, int]:
    """A term stays odd only while no reply from before its run shares the oddity."""
    longer = {key: runs.get(key, 0) + 1 for key, others in odd.items() if others <= runs.get(key, 0)}
    return dict(sorted(longer.items(), key=lambda item: -item[1])[:_TRACKED])


def oddities(entry: Entry, value: str, members: Sequence[Neighbour], values: Sequence[str]) -> Oddities:
    """Compare a new entry with a group's `members`. The `value`s are as much of each answer as is compared."""
    asked = _added(_asked(entry), Table([_asked(member) for member in members]))
    if len(members) < _ENOUGH_FOR_A_RUN:
        return Oddities({}, {}, asked)
    mine, table = reply_terms(value).keys, Table([reply_terms(other).keys for other in values])
    without = len(members) - table.has[:, :-1].sum(axis=0)
    lacking = (without < RUN) & ~np.isin(table.keys, mine, assume_unique=True)
    added = _added(np.setdiff1d(mine, question_terms(entry.question).keys, assume_unique=True), table)
    return Oddities(dict(zip(table.keys[lacking].tolist(), without[lacking].tolist(), strict=True)), added, asked)


def lacks_core(value: str, members: Sequence[str], *, varied: bool) -> bool:
    """Whether a reply lacks clearly more of the words that a group always says than any of its own replies does."""
    if len(members) < _ENOUGH_FOR_A_CORE:
        return False
    table = Table([reply_terms(member).stems for member in members])
    times = table.has.sum(axis=0)
    usual = int((~table.has[:, times == len(members) - 1]).sum(axis=1).max())
    core = times == len(members)
    core[table.columns(reply_terms(value).stems)] = False
    return int(core.sum()) > 2 * usual + _SLACK * varied


def _asked(question: Entry | Neighbour) -> Keys:
    words = question_terms(question.question).words
    return np.append(words, keys_of([question.asker])) if question.asker else words


def _added(keys: Keys, table: Table) -> Odd:
    return dict(zip(keys.tolist(), table.has[:, table.columns(keys)].sum(axis=0).tolist(), strict=True))
