"""Put the model's answer in a group with those that say the same."""

from collections.abc import Callable

from .._rules.keys import fingerprint, slot_of
from .._rules.policy import DAY
from .._rules.stored import Entry, Example, Learned, Update
from .._rules.values import from_json
from .lexicon import Lexicon
from .sameness import same_answer
from .verdict import NEVER_SERVED, Outcome, Verdict

KEEP_EXAMPLES = 30 * DAY
_RIVALS_COMPARED = 3
_WORDINGS_COMPARED = 2  # of each rival


def place(verdict: Verdict, entry: Entry, lexicon: Callable[[], Lexicon], *, reusable: bool) -> Outcome:
    """Compare an answer with the closest wordings of the likeliest groups. This may be slow."""
    if entry.negative or not reusable:
        return Outcome(verdict, entry, reusable)
    value, custom = from_json(entry.value), verdict.question.request.options.rule.same_answer

    def is_same(wording: str) -> bool:
        return same_answer(from_json(wording), value, custom, lexicon if entry.answer_type == "factual" else None)

    same_as = []
    for group in verdict.groups[:_RIVALS_COMPARED]:
        wordings = list(dict.fromkeys(other.value for _, other in verdict.supporters(group) if group != NEVER_SERVED))
        matches = filter(is_same, wordings[:_WORDINGS_COMPARED])
        if match := entry.value if entry.value in wordings else next(matches, None):
            same_as.append((group, match))
    return Outcome(verdict, entry, True, slot_of(fingerprint(verdict.question.pool.id, entry.value)), same_as)


def add_to_group(outcome: Outcome, learned: Learned) -> Update:
    """Join the largest match. Only the wordings compared move along, so one false match cannot merge two groups."""
    entry, (_, sketch, pool) = outcome.entry, outcome.verdict.question
    group = max([*dict(outcome.same_as), outcome.group], key=lambda other: learned.sizes.get(other, 0))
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
    moves = [(other, wording, group) for other, wording in outcome.same_as if other != group]
    return Update(moves, example if outcome.reusable else None)
