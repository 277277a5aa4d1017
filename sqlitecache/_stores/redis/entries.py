"""Storing and finding entries, and the leases on their model calls."""

import contextlib
from collections.abc import Collection, Iterator, Sequence
from functools import partial

from ..._rules.keys import ResultId
from ..._rules.requests import Request
from ..._rules.stored import CategoryEnd, Entry, Example, History, Hit, KnownRoute, Pool, Write, Written
from ..common import KEEP_EXPIRED, KEEP_STATISTICS
from ..interface import CacheFileError, StoreError
from . import examples, layout, rules
from .layout import CONTROL, DETAILS, ROUTES, complaints_field, entry_key, load, milliseconds
from .server import Server, batches
from .transaction import Field, Transaction

_ALONE_FOR = 1.0  # seconds: long enough for every waiter to look


class Entries(Server):
    def find(self, request: Request, now: float) -> Hit | None:
        key, category = entry_key(request.slot), request.options.category
        try:
            if found := request.key and (
                self.look_up(key, layout.ends_field(category)) if category else self.look_up(key)
            ):
                head, words, ends = found
                return _hit(
                    request, layout.make_entry(head, words, self.epoch), now, list(map(CategoryEnd._make, ends))
                )
        except (StoreError, CacheFileError, ValueError, TypeError, LookupError):
            pass  # `history` meets the same fault, and reports it
        return None

    def history(self, request: Request, now: float, *, wait: bool = True) -> History | None:
        if not wait:
            return None
        route, ends_field = request.options.route, layout.ends_field(request.options.category or "")
        (head, words), has_example, (version, complaints, ends), routes = self.run(
            [
                ("HMGET", entry_key(request.slot), "head", "words"),
                ("EXISTS", layout.example_key(request.slot)),
                ("HMGET", CONTROL, "version", complaints_field(request.slot), ends_field),
                ("HGET", ROUTES, layout.routes_field(route)),
            ],
            hurried=True,
        )
        known = layout.load_routes(routes)
        return History(
            now,
            _hit(request, self.load_entry(head, words), now, layout.load_ends(ends)) if head else None,
            had_entry=bool(head or has_example),
            complained=any(rules.is_standing(at, now) for at in load(complaints, {}).values()),
            last_expiry=int(version),
            route_has_examples=any(one.has_examples for one in known if one.route == route),
            other_versions=[one.route for one in known if one.route != route][:2],
        )

    def entry(self, slot: int) -> Entry | None:
        (fields,) = self.run([("HMGET", entry_key(slot), *layout.ENTRY_FIELDS)], hurried=True)
        return self.load_entry(*fields) if fields[0] else None

    def live_entries(self, pool: Pool, group: int, slots: Sequence[int], more: int, now: float) -> list[Entry]:
        rows, ends = self.run(
            [
                ("live_entries", pool.id, group, float(now), more, *slots),
                ("HGET", CONTROL, layout.ends_field(pool.category or "")),
            ],
            hurried=True,
        )
        found = {load(about)["entry_id"]: self.load_entry(*fields) for about, *fields in rows}
        return [
            entry
            for entry_id, entry in found.items()
            if entry.id == entry_id and rules.may_serve(entry, now, pool.category, layout.load_ends(ends))
        ]

    def commit(self, writes: Sequence[Write], last_expiry: int) -> list[Written | None]:
        if not writes:
            self.run([], growing=True)  # it fails if nothing could be stored
        written = []
        for batch in batches(writes):
            with self._turn_to_learn(any(write.lesson for write in batch)):
                written += self.change(partial(self._commit, batch, last_expiry), hurried=True, growing=True)
        return written

    def note_details(self, digests: Collection[int], slot: int, enough: int, now: float) -> bool:
        def note(transaction: Transaction) -> bool:
            transaction.fetch((DETAILS, str(digest)) for digest in digests)
            common = True
            for field in map(str, digests):
                given = load(transaction.get(DETAILS, field), {}) | {str(slot): now}
                if len(given) <= enough:
                    transaction.set(DETAILS, field, layout.dump(given))
                    transaction.do("PEXPIRE", DETAILS, milliseconds(KEEP_STATISTICS))
                common &= len(given) >= enough
            return common

        return self.change(note, hurried=True, growing=True)

    def lease(self, slot: int, holder: str, seconds: float) -> bool:
        return bool(self.run([("lease", f"lease:{slot}", holder, milliseconds(seconds))], hurried=True)[0])

    def release(self, slot: int, holder: str, *, alone: bool) -> None:
        self.run([("release", f"lease:{slot}", holder, milliseconds(_ALONE_FOR) if alone else 0)], hurried=True)

    @contextlib.contextmanager
    def _turn_to_learn(self, wanted: bool) -> Iterator[None]:
        """Let one of this process's threads at a time into the race for a learner. It only saves retries."""
        lock = self._learning
        held = wanted and lock.acquire(timeout=self._patience)
        try:
            yield
        finally:
            if held:
                lock.release()

    def _commit(self, writes: Sequence[Write], last_expiry: int, transaction: Transaction) -> list[Written | None]:
        fields = [field for write in writes for field in _fields_for(write)]
        transaction.fetch([(CONTROL, "version"), (CONTROL, "floor"), *fields])
        return [self._write(transaction, write, last_expiry) for write in writes]

    def _write(self, transaction: Transaction, write: Write, last_expiry: int) -> Written | None:
        entry, replaced = write.entry._replace(last_expiry=last_expiry), False
        if (deadline := _barred_from(transaction, entry)) is not None:
            if deadline <= entry.created_at:
                return None
            entry = entry._replace(valid_until=min(entry.valid_until, deadline))
        if write.storable:
            if head := transaction.get(entry_key(entry.slot), "head"):
                earlier = self.load_entry(head)
                replaced = earlier.id != entry.id and earlier.valid_until > entry.created_at
            put(transaction, entry, entry.created_at)
        if write.route:
            note_route(transaction, write.route)
        if write.lesson:
            self._end_entries_of(transaction, examples.learn(transaction, write.lesson, entry), entry.created_at)
        return Written(entry, replaced)

    def _end_entries_of(self, transaction: Transaction, changed: Sequence[Example], now: float) -> None:
        transaction.fetch((entry_key(example.slot), "head") for example in changed)
        for example in changed:
            head = transaction.get(entry_key(example.slot), "head")
            if head and (entry := self.load_entry(head)).id == example.entry_id:
                save_head(transaction, entry._replace(valid_until=0.0), now)


def put(transaction: Transaction, entry: Entry, now: float) -> None:
    """Store an entry in place of the slot's last one and its example. A popular question stays popular."""
    key = entry_key(entry.slot)
    transaction.do("drop_example", entry.slot)
    transaction.do("HSET", key, "words", layout.dump_words(entry), "used_at", float(entry.used_at))
    transaction.do("HSETNX", key, "hits", entry.hits)
    transaction.do("HINCRBY", key, "calls", 1)
    save_head(transaction, entry, now)


def save_head(transaction: Transaction, entry: Entry, now: float) -> None:
    transaction.set(entry_key(entry.slot), "head", layout.dump_head(entry))
    transaction.do("PEXPIRE", entry_key(entry.slot), milliseconds(max(entry.valid_until - now, 0) + KEEP_EXPIRED))


def note_route(transaction: Transaction, known: KnownRoute) -> None:
    field = layout.routes_field(known.route)
    routes = rules.with_route(layout.load_routes(transaction.get(ROUTES, field)), known)
    transaction.set(ROUTES, field, layout.dump_rows(routes))


def _hit(request: Request, entry: Entry, now: float, ends: Sequence[CategoryEnd]) -> Hit | None:
    return (
        entry.hit if entry.key == request.key and rules.may_serve(entry, now, request.options.category, ends) else None
    )


def _fields_for(write: Write) -> Iterator[Field]:
    yield entry_key(write.entry.slot), "head"
    yield CONTROL, complaints_field(write.entry.slot)
    if write.route:
        yield ROUTES, layout.routes_field(write.route.route)
    if write.lesson:
        yield from examples.fields_for(write.lesson)


def _barred_from(transaction: Transaction, entry: Entry) -> float | None:
    complaints = load(transaction.get(CONTROL, complaints_field(entry.slot)), {})
    complained = rules.is_standing(complaints.get(ResultId.parse(entry.id).tag), entry.created_at)
    if complained or entry.last_expiry < transaction.number("floor"):
        return 0.0
    if entry.last_expiry >= transaction.number("version"):
        return None
    deadlines = (
        deadline
        for version, deadline, named in load(transaction.get(CONTROL, "expiries"), ())
        if version > entry.last_expiry and all(getattr(entry, name) == value for name, value in named.items())
    )
    return min(deadlines, default=None)
