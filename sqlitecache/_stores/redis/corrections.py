"""Expiring, judging and erasing. Each first raises the version, which stops the calls under way."""

import random
from collections.abc import Callable
from functools import partial

from ..._rules.events import Event, period_of
from ..._rules.keys import ResultId
from ..._rules.stored import CategoryEnd, Covers, Entry, Erased, Example, Sample, Selection, Trace, Words
from ..common import SIBLINGS, covers_category, covers_sample
from ..interface import Revision
from . import examples, layout, rules, tallies
from .entries import save_head
from .layout import CONTROL, SAMPLES, complaints_field, entry_key, load
from .server import batches
from .transaction import Transaction
from .upkeep import Sweeps

_MAX_EXPIRIES = 100  # a call that began before these is not stored at all


class Corrections(Sweeps):
    def expire(self, selection: Selection, now: float, deadline: float) -> int:
        version = self.change(partial(_note_expiry, selection, now, deadline))

        def move_entries(slots: list[int], transaction: Transaction) -> int:
            touched = 0
            for entry in self._held(transaction, slots):
                if entry.last_expiry >= version or not rules.is_selected(selection, entry):
                    continue
                moved = entry.valid_until > now and (entry.valid_until >= deadline or rules.may_be_prolonged(entry))
                touched += moved
                # Those that only look expired, to a clock that is ahead, must not come back with it.
                if moved or (deadline <= now and entry.valid_until):
                    save_head(transaction, entry._replace(valid_until=deadline if deadline > now else 0.0), now)
            return touched

        def move_examples(slots: list[int], transaction: Transaction) -> None:
            for example in filter(partial(rules.is_selected, selection), examples.held(transaction, slots)):
                if deadline <= now:
                    transaction.do("drop_example", example.slot)
                elif example.live_until > now:
                    examples.set_deadlines(transaction, example._replace(live_until=deadline, forget_at=deadline), now)
                else:
                    examples.set_deadlines(
                        transaction, example._replace(forget_at=min(example.forget_at, deadline)), now
                    )

        chosen = batches(entry.slot for entry in self.walk_entries(selection))
        touched = sum(self.change(partial(move_entries, slots)) for slots in chosen)
        for slots in batches(example.slot for example in self.walk_examples(selection)):
            self.change(partial(move_examples, slots))
        return touched

    def judge(self, result: ResultId, event: Event, now: float, revise: Revision) -> bool:
        wrong = event != Event.REVIEW_RIGHT

        def judge(transaction: Transaction) -> bool:
            sample = _sample(transaction, result)
            if event != Event.COMPLAINT and (not sample or sample.verdict):
                return False  # erased or judged while the reviewer was reading
            entry = self._entry_of(transaction, result)
            example = next(
                (x for x in examples.held(transaction, [result.origin]) if x.entry_id == result.entry_id), None
            )
            if wrong and not self._add_complaint(transaction, result, now) and event == Event.COMPLAINT:
                return False
            if about := entry or example or sample:
                tallies.add_events(transaction, {(period_of(now), about.task, about.category or "", event): 1})
            _set_verdict(transaction, sample, "wrong" if wrong else "right")
            if example:
                examples.revise_group(transaction, example.pool, example.group, revise)
                if wrong and result.is_semantic:  # a wrong match leaves the example true to its own question
                    examples.set_deadlines(transaction, example._replace(live_until=0.0), now)
                elif wrong:
                    transaction.do("drop_example", example.slot)
            return True

        return self.change(judge)

    def withdraw(self, result: ResultId) -> bool:
        def withdraw(transaction: Transaction) -> bool:
            complaints = load(transaction.get(CONTROL, complaints_field(result.asked)), {})
            if complaints.pop(result.tag, None) is None:
                return False
            transaction.set(CONTROL, complaints_field(result.asked), layout.dump(complaints) if complaints else None)
            self._count_complaint(transaction, result, -1)
            _set_verdict(transaction, _sample(transaction, result), None)
            return True

        return self.change(withdraw)

    def trace(self, result: ResultId) -> Trace:
        entry, example = self.entry(result.origin), next(self.walk_examples(Selection(id=result)), None)
        samples = {id: layout.load_sample(raw) for id, raw in self.fields(SAMPLES, f"{result.entry_id}-*").items()}
        siblings = sorted(samples.values(), key=lambda sample: -sample.at)[:SIBLINGS]
        origin, successor = (entry, None) if entry and entry.id == result.entry_id else (example, entry)
        return Trace(origin, successor, samples.get(str(result)), siblings)

    def unreviewed(self, task: str | None, since: float) -> list[str]:
        ids = [one.id for one in self._samples() if not one.verdict and one.at >= since and task in (None, one.task)]
        return random.sample(ids, len(ids))

    def erase(self, covers: Covers, revise: Revision, now: float, *, dry_run: bool) -> Erased:
        if not dry_run:
            self.change(_note_erasure)  # first, so that no request from before can add a key behind the walk
        if callable(covers):
            slots = {entry.slot for entry in self.walk_entries(whole=True) if covers(_words(entry))}
            slots |= {example.slot for example in self.walk_examples() if covers(_words(example))}
        else:
            slots = set(covers)
        samples = [one.id for one in self._samples() if covers_sample(covers, slots, one.id, _words(one))]
        erased = Erased(self._count(entry_key, slots), self._count(layout.example_key, slots), len(samples))
        if not dry_run:
            # What is found only through the slots goes before them, so that erasing again finishes the job.
            for ids in batches(samples):
                self.run([("HDEL", SAMPLES, *ids)])
            self.finish(self.keep_only(layout.DETAILS, "*", lambda slot, _: int(slot) not in slots))
            for batch in batches(slots):
                self.change(partial(_delete, batch, revise))
            self._erase_categories(covers)
            self.finish(self.tidy_pools())  # an example that ran out leaves its vector behind
        return erased

    def forget(self) -> None:
        for keys in (*self.keys("learner"), [layout.DETAILS]):
            self.run([("DEL", key) for key in keys])

    def _samples(self) -> list[Sample]:
        return list(map(layout.load_sample, self.fields(SAMPLES).values()))

    def _count(self, key_of: Callable[[int], str], slots: set[int]) -> int:
        return sum(sum(self.run([("EXISTS", key_of(slot)) for slot in batch])) for batch in batches(slots))

    def _held(self, transaction: Transaction, slots: list[int]) -> list[Entry]:
        transaction.fetch((entry_key(slot), "head") for slot in slots)
        return [self.load_entry(head) for slot in slots if (head := transaction.get(entry_key(slot), "head"))]

    def _entry_of(self, transaction: Transaction, result: ResultId) -> Entry | None:
        return next((entry for entry in self._held(transaction, [result.origin]) if entry.id == result.entry_id), None)

    def _add_complaint(self, transaction: Transaction, result: ResultId, now: float) -> bool:
        """Stop an answer for the question that got it. Return False if that had been done already."""
        complaints = load(transaction.get(CONTROL, complaints_field(result.asked)), {})
        if rules.is_standing(complaints.get(result.tag), now):
            return False
        transaction.next_version()
        transaction.set(CONTROL, complaints_field(result.asked), layout.dump(complaints | {result.tag: now}))
        self._count_complaint(transaction, result, 1)
        if own := self._entry_of(transaction, result._replace(origin=result.asked)):
            save_head(transaction, own._replace(valid_until=0.0), now)
        return True

    def _count_complaint(self, transaction: Transaction, result: ResultId, n: int) -> None:
        if entry := self._entry_of(transaction, result):
            counted = entry._replace(complaints=max(entry.complaints + n, 0))
            transaction.set(entry_key(entry.slot), "head", layout.dump_head(counted))

    def _erase_categories(self, covers: Covers) -> None:
        """Their counts stay, under no category."""

        def unnamed(period: int, task: str, category: str, event: str) -> tuple[object, ...]:
            return period, task, "" if covers_category(covers, category) else category, event

        self.finish(self.refile(layout.COUNTS, unnamed))
        for field, raw in self.fields(CONTROL, layout.ends_field("*")).items():
            if covers_category(covers, layout.load_ends(raw)[0].category):
                self.run([("HDEL", CONTROL, field)])


def note_end(transaction: Transaction, end: CategoryEnd) -> None:
    field = layout.ends_field(end.category)
    ends = rules.with_end(layout.load_ends(transaction.get(CONTROL, field)), end)
    transaction.set(CONTROL, field, layout.dump_rows(ends))


def _note_expiry(selection: Selection, now: float, deadline: float, transaction: Transaction) -> int:
    transaction.fetch((CONTROL, field) for field in ("version", "floor", "expiries"))
    version = transaction.next_version()
    named = {name: value for name in rules.NAMES if (value := getattr(selection, name)) is not None}
    named |= {"slot": selection.id.origin} if selection.id else {}
    expiries = [*load(transaction.get(CONTROL, "expiries"), ()), (version, deadline, named)]
    if len(expiries) > _MAX_EXPIRIES:
        transaction.set(CONTROL, "floor", b"%d" % max(expiries.pop(0)[0], transaction.number("floor")))
    transaction.set(CONTROL, "expiries", layout.dump(expiries))
    if selection.category and not (selection.id or selection.scope):
        note_end(transaction, CategoryEnd(selection.category, version, now, deadline, selection.task, selection.model))
    return version


def _note_erasure(transaction: Transaction) -> None:
    version = transaction.next_version()
    transaction.do("HSET", CONTROL, "floor", version, "erased", version)
    transaction.do("HDEL", CONTROL, "expiries")  # they may name a scope


def _sample(transaction: Transaction, result: ResultId) -> Sample | None:
    return layout.load_sample(raw) if (raw := transaction.get(SAMPLES, str(result))) else None


def _set_verdict(transaction: Transaction, sample: Sample | None, verdict: str | None) -> None:
    if sample:
        tallies.save_sample(transaction, sample._replace(verdict=verdict))


def _words(row: Entry | Example | Sample) -> Words:
    return Words._make(getattr(row, name, None) for name in Words._fields)


def _delete(slots: list[int], revise: Revision, transaction: Transaction) -> None:
    groups = {(example.pool, example.group) for example in examples.held(transaction, slots)}
    transaction.fetch((layout.state_key(*group), "state") for group in groups)
    for slot in slots:
        transaction.do("DEL", entry_key(slot))
        transaction.do("drop_example", slot)
    for pool, group in groups:
        examples.revise_group(transaction, pool, group, revise)
