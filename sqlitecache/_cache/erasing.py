"""Erase a customer's words. The library and the command line share this."""

import json
from dataclasses import dataclass
from typing import NamedTuple

import regex

from .._rules.keys import ResultId
from .._rules.normalize import plain_characters
from .._rules.policy import check_name
from .._rules.scopes import lies_in
from .._rules.values import storable, texts_in
from .._store import Connection, Store, erasure, evidence

_SLOTS_PER_TRANSACTION = 500
_IDLE_SPACE = regex.compile(r" (?:(?<!\p{Cased} )|(?!\p{Cased}))")  # as in 4111 1111, or between Chinese words


class Erased(NamedTuple):
    entries: int
    examples: int  # each with its vector
    samples: int


@dataclass(frozen=True)
class Target:
    """Whose words are to go. One field is set."""

    scope: str | None = None
    slots: frozenset[int] = frozenset()
    phrase: str | None = None  # folded
    everything: bool = False

    def covers(self, question: str, scope: str | None, value: str | None = None, envelope: str | None = None) -> bool:
        if self.phrase is None:
            return self.everything or bool(scope and self.scope and lies_in(scope, self.scope))
        texts = [question, scope or "", *_spellings(value), *_spellings(envelope)]
        return any(self.phrase in _fold(text) for text in texts)


def target(*, scope: str | int | None, id: str | None, matching: str | None, all: bool) -> Target:
    if not isinstance(all, bool):
        raise TypeError(f"all must be True or False, not {all!r}")
    if sum(option is not None for option in (scope, id, matching)) + all != 1:
        raise ValueError("say what to erase with exactly one of scope, id, matching and all")
    if scope is not None:
        name = str(scope) if type(scope) is int else scope
        check_name("scope", name, required=True)
        return Target(scope=storable(str(name)))
    if id is not None:
        result = ResultId.parse(id)
        return Target(slots=frozenset({result.source, result.asked}))
    if matching is not None:
        check_name("matching", matching)
        if not (phrase := _fold(storable(matching))):
            raise ValueError("matching must not be empty: it would match everything")
        return Target(phrase=phrase)
    return Target(everything=True)


def preview(store: Store, target: Target) -> Erased:
    return _find(store, target)[0]


def erase(store: Store, target: Target, now: float) -> Erased:
    # The order comes first, so that no request from before it can add a row behind the scan.
    with store.write() as db:
        erasure.stop_requests_under_way(db, now)
    erased, slots, samples = _find(store, target)
    for start in range(0, len(slots), _SLOTS_PER_TRANSACTION):
        with store.write() as db:
            _delete(db, slots[start : start + _SLOTS_PER_TRANSACTION])
    with store.write() as db:
        erasure.delete_samples(db, samples)
        if target.everything:
            erasure.delete_learners(db)
    erasure.scrub(store)  # even if nothing matched: expired rows, or an interrupted erasure, may have left bytes
    return erased


def _find(store: Store, target: Target) -> tuple[Erased, list[int], list[str]]:
    with store.read() as db:
        slots = set(target.slots) or (
            erasure.slots_where(db, "entries", target.covers) | erasure.slots_where(db, "examples", target.covers)
        )
        samples = []
        for result_id, question, scope in erasure.samples(db):
            hit = ResultId.parse(result_id)
            if hit.source in slots or hit.asked in slots or target.covers(question, scope):
                samples.append(result_id)
        counts = Erased(erasure.count(db, "entries", slots), erasure.count(db, "examples", slots), len(samples))
    return counts, sorted(slots), samples


def _delete(db: Connection, slots: list[int]) -> None:
    answers = erasure.answers_of(db, slots)
    erasure.delete_slots(db, slots)
    states = evidence.answer_states(db, [answer for _, answer in answers])
    for pool, answer in answers:
        if answer in states:
            evidence.save_answer_state(db, pool, answer, _without_profile(states[answer]))


def _without_profile(state: bytes) -> bytes:
    """A profile is a sum of questions' vectors. The rest of the record stays, so that a doubt is not forgotten."""
    from .._semantic.records import AnswerRecord  # brings in NumPy, which exact-only callers never need

    record = AnswerRecord.load(state)
    record.profile = None
    return record.dump()


def _spellings(encoded: str | None) -> list[str]:
    """Return stored JSON as it is and, if it has escapes that could hide a phrase, its strings too."""
    if not encoded or "\\" not in encoded:
        return [encoded or ""]
    try:
        return [encoded, *texts_in(json.loads(encoded, object_pairs_hook=lambda pairs: list(map(list, pairs))))]
    except ValueError:  # a damaged row must not stop an erasure
        return [encoded]


def _fold(text: str) -> str:
    """Drop case, width and idle spaces, so that a name or a number is found however it was typed."""
    return _IDLE_SPACE.sub("", " ".join((text if text.isascii() else plain_characters(text)).casefold().split()))
