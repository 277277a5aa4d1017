"""Choose which of the winning group's wordings to serve. None is ever rewritten."""

import functools
import itertools
from collections.abc import Callable, Sequence

import regex

from .._rules.events import Event
from .._rules.stored import Entry, Neighbour
from .._rules.values import from_json, texts_in
from .background import Background
from .details import are_personal
from .embedder import Vectors
from .expectation import by_expectation
from .language import same_language
from .sameness import prose_of
from .terms import LONGEST, MIN_PROSE
from .verdict import Verdict
from .witnesses import Witnesses
from .wording import length, read

_Objection = tuple[Event, str]
_LANGUAGE = (Event.NEAR_MISS, "it differs from similar questions in its language")
_ECHO = (Event.NEAR_MISS, "a similar question's answer repeats a detail that this one lacks")
_UNPROVEN = (Event.UNSURE, "other askers' answers do not bear out any wording of a similar question's answer")
_UNEXPECTED = (Event.UNSURE, "similar questions got varied answers, and none is clearly the one for this question")
_IS_CASELESS = regex.compile(r"\p{Lo}").match
_CAPITALISED = regex.compile(r"\b\p{Lu}\w+")


class Choice:
    def __init__(self, verdict: Verdict, vectors: Vectors, background: Callable[[], Background]) -> None:
        self._verdict, self._vectors, self._background = verdict, vectors, background
        self._members = [member for _, member in verdict.supporters()]
        self._asked, self._options = verdict.question.request.typed, verdict.question.request.options
        self._objections: dict[tuple[str, str, bool], _Objection | None] = {}

    def shortlist(self, live: Sequence[Neighbour]) -> list[int]:
        """Return the slots of these examples, from the first whose wording suits the asker."""
        factual, first = self._options.answer_type != "label", 0
        if self._may_differ(factual) and len({example.value for example in live}) > 1:
            if self._expected is not None:
                live = [example for example in self._expected if example in live] or live
            suits = (not (self._objection(one, factual) or self._is_foreign(one, factual)) for one in live)
            first = next(itertools.compress(itertools.count(), suits), 0)
        return [example.slot for example in live[first:]]

    def among(self, entries: Sequence[Entry]) -> Verdict:
        """Return the verdict with the first of these live entries that suits the asker."""
        objections = []
        for entry in entries:
            factual = entry.answer_type == "factual"
            if not (objection := _LANGUAGE if self._is_foreign(entry, factual) else self._objection(entry, factual)):
                return self._verdict._replace(entry=entry)
            objections.append(objection)
        return self._verdict.refused(*objections[0], "guard")

    def _may_differ(self, factual: bool) -> bool:
        """The labels of one group are all alike, unless the caller's own comparison lets them differ."""
        return factual or bool(self._options.rule.same_answer)

    def _objection(self, source: Entry | Neighbour, factual: bool) -> _Objection | None:
        if (key := (source.question, source.value, factual)) not in self._objections:
            self._objections[key] = self._to_wording(*key)
        return self._objections[key]

    def _is_foreign(self, source: Entry | Neighbour, factual: bool) -> bool:
        return factual and not same_language(read(self._asked).text, read(source.question).text)

    def _to_wording(self, question: str, value: str, factual: bool) -> _Objection | None:
        if not self._may_differ(factual) or any(one.imported and one.value == value for one in self._members):
            return _ECHO if self._echoes(question, value, factual) else None
        if self._verdict.forecast:
            if self._expected is not None and all(example.value != value for example in self._expected):
                return _UNEXPECTED
            return None if self._witnesses.bear_out(question, value) else _UNPROVEN
        # A method that serves from the first entry cannot wait for other askers.
        if self._echoes(question, value, factual) or self._may_echo_a_person(question, value):
            return _ECHO
        return _UNPROVEN if self._witnesses.speak_against(value) else None

    @functools.cached_property
    def _witnesses(self) -> Witnesses:
        return Witnesses(self._asked, self._members, self._vectors, self._background)

    @functools.cached_property
    def _expected(self) -> list[Neighbour] | None:
        """Where replies vary freely, one group may hold two close topics, so only some wordings suit the question."""
        if not (self._verdict.forecast and self._witnesses.vary_freely):
            return None
        neighbours = [one for _, one in self._verdict.ranked if len(one.value) <= LONGEST]
        return by_expectation(self._verdict.question.sketch.packed, neighbours) if neighbours else []

    def _echoes(self, question: str, value: str, factual: bool) -> bool:
        """Whether `value` repeats a name, number or identifier from its own `question` that the new one lacks."""
        repeated = self._repeated(question, value)
        private = {figure.lower() for figure in read(question).figures} | read(question).names
        if factual and repeated:
            # Where a script has no capitals, any word that no other asker used may be a name.
            others = (read(member.question).terms for member in self._members if member.question != question)
            private |= read(prose_of(from_json(value))).names | set(filter(_IS_CASELESS, repeated)).difference(*others)
        return not repeated.isdisjoint(private)

    def _may_echo_a_person(self, question: str, value: str) -> bool:
        """The same for a word that sounds personal, has a capital in both texts, or fills a field of its own."""
        repeated, answer = self._repeated(question, value), from_json(value)
        private = set(_CAPITALISED.findall(question)).intersection(_CAPITALISED.findall(prose_of(from_json(value))))
        if isinstance(answer, dict):
            fields = texts_in([item for name, item in answer.items() if name != self._options.rule.same_answer])
            private.update(*(_terms(field) for field in fields if length(read(field).words) < MIN_PROSE))
        return not repeated.isdisjoint(map(str.lower, private)) or any(are_personal(sorted(repeated), self._vectors))

    def _repeated(self, question: str, value: str) -> set[str]:
        return (_terms(question) & _terms(prose_of(from_json(value)))) - _terms(self._asked)


def _terms(text: str) -> set[str]:
    return {term.lower().partition("'")[0] for term in read(text).terms}
