"""Learn from what the model said, and from complaints."""

from collections.abc import Callable
from dataclasses import dataclass, field

from .._rules.events import Event
from .._rules.keys import ResultId, fingerprint, slot_of
from .._rules.policy import DAY
from .._store import Connection, evidence
from .._store.entries import Entry
from .._store.evidence import Example
from .records import train_profiles
from .risk import Learner
from .search import NEVER_SERVED, Forecast, Search, load_records

KEEP_EXAMPLES = 30 * DAY
_RIVALS_COMPARED = 3
_WORDINGS_COMPARED = 2  # of each rival


@dataclass
class Lesson:
    """The model's answer to a question, placed among the answers of its neighbours."""

    search: Search
    event: Event  # why the model was asked
    answer: int = NEVER_SERVED
    same_as: dict[int, str] = field(default_factory=dict)  # the answers that it matches, each with one wording

    @property
    def surprise(self) -> bool:
        """Whether the neighbours had voted for another answer."""
        return bool(self.search.candidates) and self.search.candidates[0] not in (self.answer, *self.same_as)


def rival_wordings(db: Connection, search: Search) -> dict[int, list[str]]:
    """Return the closest wordings of the likeliest answers."""
    values = evidence.values(db, [other.slot for _, other in search.ranked])
    return {
        answer: list(
            dict.fromkeys(values[other.slot] for _, other in search.supporters(answer) if other.slot in values)
        )
        for answer in search.candidates[:_RIVALS_COMPARED]
        if answer != NEVER_SERVED
    }


def place(
    search: Search, event: Event, value: str, rivals: dict[int, list[str]], is_same: Callable[[str], bool]
) -> Lesson:
    lesson = Lesson(search, event, slot_of(fingerprint(search.pool, value)))
    for answer, wordings in rivals.items():
        if match := value if value in wordings else next(filter(is_same, wordings[:_WORDINGS_COMPARED]), None):
            lesson.same_as[answer] = match
    return lesson


def record(db: Connection, lesson: Lesson, entry: Entry | None, hit_risks: list[float], now: float) -> None:
    """Save the lesson and, if its `entry` may be reused, an example. `hit_risks` are of the hits since the last one."""
    search = lesson.search
    surprise = lesson.surprise
    _join_largest_match(db, lesson)
    if entry:
        evidence.add(db, _example(lesson, entry, surprise))
    if search.forecast:
        learner = Learner(evidence.learner_state(db, search.learner_id))
        _learn(db, lesson, search.forecast, learner, surprise)
        # A request that a guard turned away is no safe hit for riskier ones to lean on.
        blocked = lesson.event in (Event.NEAR_MISS, Event.EXPIRED, Event.COMPLAINED)
        learner.note_traffic([*hit_risks, 1 if blocked else search.forecast.risk], len(hit_risks))
        learner.note_question(search.forecast.vote, lesson.answer)
        evidence.save_learner_state(db, search.learner_id, learner.dump(), now)


def note_verdict(db: Connection, result: ResultId, *, wrong: bool) -> None:
    """Count a person's verdict on a served answer for or against it."""
    example = evidence.get(db, result.source)
    if not example or example.entry_id != result.entry_id:
        return
    answer_record = load_records(db, [example.answer])[example.answer]
    answer_record.note_verdict(wrong)
    evidence.save_answer_state(db, example.pool, example.answer, answer_record.dump())
    if wrong:  # a wrong match leaves the example true to its own question; a wrong answer does not
        (evidence.remove if result.asked == result.source else evidence.stop_serving)(db, example.slot)


def _join_largest_match(db: Connection, lesson: Lesson) -> None:
    """Only the wordings that were compared move along, so that one false match cannot merge two answers."""
    pool = lesson.search.pool
    if lesson.same_as.keys() - {lesson.answer}:
        lesson.answer = max(
            [*lesson.same_as, lesson.answer], key=lambda answer: evidence.count_with_answer(db, pool, answer)
        )
    for answer, wording in lesson.same_as.items():
        if answer != lesson.answer:
            evidence.regroup(db, pool, answer, wording, lesson.answer)


def _learn(db: Connection, lesson: Lesson, forecast: Forecast, learner: Learner, wrong: bool) -> None:
    search, winner = lesson.search, lesson.search.candidates[0]
    records = load_records(db, list(dict.fromkeys([*search.candidates, lesson.answer])))
    changed = train_profiles(records, learner.points(forecast.vote), [lesson.answer, *forecast.vote.answers])
    # A near miss is expected to get another answer: that says nothing about the votes that are served.
    if lesson.event != Event.NEAR_MISS and winner != NEVER_SERVED:
        records[winner].note_vote(learner.risk_of_vote_alone(forecast.features), wrong)
        changed.add(winner)
        if not forecast.on_probation:
            learner.learn(forecast.features, wrong, forecast.limit)
    for answer in changed - {NEVER_SERVED}:
        evidence.save_answer_state(db, search.pool, answer, records[answer].dump())
    if records[winner].outdated:
        evidence.forget_answer(db, search.pool, winner)
        learner.note_change()


def _example(lesson: Lesson, entry: Entry, surprise: bool) -> Example:
    return Example(
        slot=entry.slot,
        pool=lesson.search.pool,
        answer=lesson.answer,
        entry_id=entry.id,
        task=entry.task,
        model=entry.model,
        scope=entry.scope,
        category=entry.category,
        created_at=entry.created_at,
        live_until=0.0 if entry.negative else entry.valid_until,
        forget_at=max(entry.valid_until, 0.0 if entry.negative else entry.created_at + KEEP_EXAMPLES),
        surprise=surprise,
        bits=lesson.search.sketch.bits,
        sketch=lesson.search.sketch.packed,
        question=entry.question,
        value=entry.value,
    )
