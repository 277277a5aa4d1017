"""Put the model's answer in a group with those that say the same."""

from collections import Counter
from collections.abc import Callable

from .._rules.keys import fingerprint, slot_of
from .._rules.policy import DAY
from .._rules.stored import Entry, Example, Learned, Neighbour, Update
from .._rules.values import from_json, to_json
from .background import Background
from .changes import lacks_core, oddities
from .lexicon import Lexicon
from .sameness import same_answer
from .terms import LONG, LONGEST, reply_terms
from .variety import Reply, Variety
from .verdict import NEVER_SERVED, Outcome, Verdict

KEEP_EXAMPLES = 30 * DAY
_RIVALS_COMPARED = 3
_WORDINGS_COMPARED = 2  # of each rival
_ESTABLISHED = 6  # replies: by then a changed answer has ended the old one
_UNKNOWN_RISK = 1.0


def place(
    verdict: Verdict,
    entry: Entry,
    lexicon: Callable[[], Lexicon],
    background: Callable[[], Background],
    *,
    reusable: bool,
) -> Outcome:
    """Compare an answer with those of the likeliest groups. This may be slow."""
    if entry.negative or not reusable:
        return Outcome(verdict, entry, reusable)
    outcome = Outcome(verdict, entry, True, slot_of(fingerprint(verdict.question.pool.id, entry.value)))
    custom = verdict.question.request.options.rule.same_answer
    if verdict.groups and entry.answer_type == "factual" and not callable(custom) and len(entry.value) <= LONGEST:
        return _Placing(outcome, custom, lexicon, background()).place()
    value, same_as = from_json(entry.value), []
    for group in verdict.groups[:_RIVALS_COMPARED]:
        wordings = list(dict.fromkeys(other.value for _, other in verdict.supporters(group) if group != NEVER_SERVED))
        matches = (one for one in wordings[:_WORDINGS_COMPARED] if same_answer(from_json(one), value, custom, None))
        if match := entry.value if entry.value in wordings else next(matches, None):
            same_as.append((group, match))
    return outcome._replace(same_as=same_as)


class _Placing:
    """Places a written answer. `field` names the one that is compared, if the answer is a JSON object."""

    def __init__(
        self, outcome: Outcome, field: str | None, lexicon: Callable[[], Lexicon], background: Background
    ) -> None:
        self._outcome, self._lexicon, self._background = outcome, lexicon, background
        verdict, entry = outcome.verdict, outcome.entry
        self._near = [one for _, one in verdict.ranked if one.group != NEVER_SERVED and len(one.value) <= LONGEST]
        told: list[Entry | Neighbour] = [entry, *self._near]
        self._replies = [Reply(one.question, _compared(one.value, field)) for one in told]
        sketch = verdict.question.sketch.packed
        self._variety = Variety(self._replies, sketch, self._near, background, lexicon().vectors)

    def place(self) -> Outcome:
        outcome, verdict, variety = self._outcome, self._outcome.verdict, self._variety
        winner, rivals = verdict.groups[0], verdict.groups[:_RIVALS_COMPARED]
        if rows := variety.rows_of(winner):
            members = [self._near[row - 1] for row in rows]
            outcome = outcome._replace(odd=oddities(outcome.entry, self._replies[0].value, members, self._values(rows)))
        home = next((one.group for one in self._near if one.value == outcome.entry.value), None)
        if home is not None and self._has_strayed_into(home):
            return outcome._replace(moves=[(home, outcome.entry.value, outcome.group)])
        others = [group for group in rivals if group != home and not variety.is_varied(group)]
        same_as = [(group, match) for group in others if (match := self._match(group))]
        outcome = outcome._replace(reworded=winner in dict(same_as))
        if home is not None:
            merged = outcome.reworded and len(variety.rows_of(home)) >= _ESTABLISHED
            return outcome._replace(group=home, same_as=same_as, repeated=True, merged=merged)
        # A new wording must also have what the group always says. If the old one goes on coming, they are joined then.
        mine = self._replies[0].value
        same_as = [one for one in same_as if not lacks_core(mine, self._values(variety.rows_of(one[0])), varied=False)]
        risk = verdict.forecast.risk if verdict.forecast else _UNKNOWN_RISK
        if any(variety.is_set(group) for group, _ in same_as) or (best := variety.best_group(winner, risk)) is None:
            return outcome._replace(same_as=same_as)
        moves = variety.regroup(best)
        merged = 2 * sum(old == winner and new == best for old, _, new in moves) >= max(len(rows), 1)
        return outcome._replace(group=best, moves=moves, merged=merged)

    def _match(self, group: int) -> str | None:
        """Return a wording of the group that says the same."""
        rows = self._variety.rows_of(group)
        wordings = {self._near[row - 1].value: self._replies[row].value for row in rows}
        # The closest may hold some other asker's remark, so those that have come again go first.
        times = Counter(self._near[row - 1].value for row in rows)
        usual = sorted(wordings, key=lambda whole: times[whole] == 1)[: _WORDINGS_COMPARED + 1]
        return next((whole for whole in usual if self._is_same(wordings[whole])), None)

    def _has_strayed_into(self, group: int) -> bool:
        """Long answers are first grouped as if they varied freely. One that comes again is held to a closer look."""
        mine = self._replies[0].value
        if group == self._outcome.group or self._variety.is_varied(group) or reply_terms(mine).word_count < LONG:
            return False
        others = [value for value in dict.fromkeys(self._values(self._variety.rows_of(group))) if value != mine]
        return bool(others) and not any(map(self._is_same, others[:_WORDINGS_COMPARED]))

    def _is_same(self, other: str) -> bool:
        return same_answer(from_json(other), from_json(self._replies[0].value), None, self._lexicon, self._background)

    def _values(self, rows: list[int]) -> list[str]:
        return [self._replies[row].value for row in rows]


def _compared(value: str, field: str | None) -> str:
    whole = from_json(value) if field else None
    return to_json(whole[field]) if isinstance(whole, dict) and field in whole else value


def add_to_group(outcome: Outcome, learned: Learned) -> Update:
    """Join the largest match. Only the wordings compared move along, so one false match cannot merge two groups."""
    entry, (_, sketch, pool) = outcome.entry, outcome.verdict.question
    group, sizes = outcome.group, learned.sizes
    # An answer that comes again stays where it is: if it is a changed one, it must not be lost in the old one's group.
    if not outcome.repeated:
        group = max([*dict(outcome.same_as), group], key=lambda other: sizes.get(other, 0))
    example = Example(
        slot=entry.slot,
        pool=pool.id,
        group=group,
        entry_id=entry.id,
        task=entry.task,
        model=entry.model,
        scope=entry.scope,
        category=entry.category,
        created_at=entry.created_at,
        live_until=0.0 if entry.negative else entry.valid_until,
        forget_at=max(entry.valid_until, 0.0 if entry.negative else entry.created_at + KEEP_EXAMPLES),
        surprise=outcome.surprise,
        bits=sketch.bits,
        sketch=sketch.packed,
        question=entry.question,
        value=entry.value,
        asker=entry.asker,
        imported=outcome.imported,
    )
    smaller = [
        match for match in outcome.same_as if match[0] != group and sizes.get(match[0], 0) <= sizes.get(group, 0)
    ]
    moves = [*outcome.moves, *((other, wording, group) for other, wording in smaller)]
    return Update(moves, example if outcome.reusable else None)
