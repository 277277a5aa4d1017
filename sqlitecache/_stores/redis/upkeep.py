"""Keep the cache bounded. Redis's TTLs remove entries and examples; one machine at a time sweeps up the rest."""

import collections
import heapq
import itertools
import math
import secrets
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import partial
from typing import Any

from ..._rules.policy import DAY
from ..._rules.stored import KnownRoute
from .. import common
from ..interface import KEEP_COMPLAINTS, KEEP_HOURLY_STATISTICS
from . import layout
from .layout import CONTROL, entry_key, ids_in, load
from .listing import Walks
from .server import PAGE, batches
from .transaction import Transaction

SWEEP_EVERY = 120  # seconds
_SWEEP_LEASE = -1  # no entry has this slot
_MAX_DETAILS = 100_000
_HEADROOM = 0.9  # of the size allowed, so that one round of evictions is enough

Steps = Iterator[None]
"""Work that yields between its calls to the server."""


class Sweeps(Walks):
    """The steps that erasing needs too."""

    @staticmethod
    def finish(steps: Steps) -> None:
        collections.deque(steps, maxlen=0)

    def tidy_pools(self) -> Steps:
        """Remove what is left of the examples that Redis has expired or evicted."""
        for kind, listing, step in (
            ("vectors", ("VRANDMEMBER", 2**31 - 1), "tidy_vector"),
            ("group", ("ZRANGE", 0, -1), "tidy_member"),
        ):
            for keys in self.keys(kind):
                members = self.run([(listing[0], key, *listing[1:]) for key in keys])
                pairs = zip(keys, members, strict=True)
                for commands in batches((step, *ids_in(key), slot) for key, slots in pairs for slot in slots):
                    self.run(commands)
                    yield
        for keys in self.keys("state"):
            self.run([("settle_group", *ids_in(key)) for key in keys])
            yield

    def rewrite(self, key: str, fields: dict[str, bytes], revise: Callable[[bytes], bytes | None]) -> Steps:
        """Change those of a hash's fields that `revise` would change. None deletes one."""

        def change(chosen: list[str], transaction: Transaction) -> None:
            transaction.fetch((key, field) for field in chosen)
            for field in chosen:
                if raw := transaction.get(key, field):
                    transaction.set(key, field, revise(raw))

        for chosen in batches(field for field, raw in fields.items() if revise(raw) != raw):
            self.change(partial(change, chosen))
            yield

    def keep_only(self, key: str, pattern: str, wanted: Callable[[str, float], bool], most: int = 0) -> Steps:
        """Thin out fields that each map names to times. With `most`, only about so many of the latest stay."""
        fields = self.fields(key, pattern)
        oldest = _oldest_kept((at for raw in fields.values() for at in load(raw).values()), most) if most else -math.inf

        def thinned(raw: bytes) -> bytes | None:
            left = {name: at for name, at in load(raw).items() if at >= oldest and wanted(name, at)}
            return layout.dump(left) if left else None

        yield from self.rewrite(key, fields, thinned)

    def refile(self, key: str, place: Callable[..., tuple[object, ...] | None]) -> Steps:
        """Add each count to the one that `place` names for it, or drop it for None."""

        def move(moves: list[tuple[str, tuple[object, ...] | None]], transaction: Transaction) -> None:
            transaction.fetch((key, field) for field, _ in moves)
            for field, target in moves:
                if (n := transaction.get(key, field)) and target:
                    transaction.do("HINCRBY", key, layout.dump(target), n)
                transaction.set(key, field, None)

        places = {field: tuple(load(field.encode())) for field in self.fields(key)}
        for moves in batches((field, new) for field, old in places.items() if (new := place(*old)) != old):
            self.change(partial(move, moves))
            yield


class Upkeep(Sweeps):
    _sweeping: Steps = iter(())
    _try_at = -math.inf

    def start_afresh(self) -> None:
        super().start_afresh()
        self._sweeping = iter(())

    def upkeep(self, now: float, max_size: int) -> Steps:
        for _ in self._sweeping:  # not `yield from`, which would end the sweep when the caller stops for a while
            yield
        if time.monotonic() >= self._try_at:
            self._try_at = time.monotonic() + SWEEP_EVERY / 4
            if self.lease(_SWEEP_LEASE, secrets.token_hex(8), SWEEP_EVERY):
                # Nothing is deleted on the word of one machine's clock.
                sure = min(now, float(self.run([("time",)])[0]))
                self._sweeping = itertools.chain(self._tidy(sure), self._shrink(now, max_size))
                yield from self.upkeep(now, max_size)

    def prune(self, now: float, max_size: int) -> tuple[int, int]:
        before = self._size()
        self._drop(one.slot for one in self.walk_examples() if one.forget_at <= now)
        for slots in batches(one.slot for one in self.walk_entries() if one.valid_until <= now - common.KEEP_EXPIRED):
            self.run([("DEL", entry_key(slot)) for slot in slots])
        self.finish(itertools.chain(self._tidy(now), self._shrink(now, max_size)))
        return before, self._size()

    def _tidy(self, now: float) -> Steps:
        def rolled_up(period: int, *kind: object) -> tuple[object, ...] | None:
            daily = period < (now - KEEP_HOURLY_STATISTICS) // DAY * DAY
            return None if period < now - common.KEEP_STATISTICS else (period - period % DAY * daily, *kind)

        complaints = layout.complaints_field("*")
        yield from self.keep_only(CONTROL, complaints, lambda _, at: at > now - KEEP_COMPLAINTS, common.MAX_COMPLAINTS)
        yield from self.keep_only(layout.DETAILS, "*", lambda _, at: at > now - common.KEEP_STATISTICS, _MAX_DETAILS)
        yield from self._trim_samples(now)
        yield from self._trim_routes()
        yield from self._trim_ends(now)
        yield from self.refile(layout.COUNTS, rolled_up)
        yield from self.refile(layout.LATENCIES, rolled_up)
        yield from self.tidy_pools()

    def _trim_samples(self, now: float) -> Steps:
        samples = list(map(layout.load_sample, self.fields(layout.SAMPLES).values()))
        samples.sort(key=lambda sample: -sample.at)
        old = (one.id for n, one in enumerate(samples) if n >= common.MAX_SERVED or one.at <= now - common.KEEP_SERVED)
        for ids in batches(old):
            self.run([("HDEL", layout.SAMPLES, *ids)])
            yield

    def _trim_routes(self) -> Steps:
        fields, tasks = self.fields(layout.ROUTES), collections.defaultdict[str, list[KnownRoute]](list)
        for known in itertools.chain.from_iterable(map(layout.load_routes, fields.values())):
            tasks[known.route.task].append(known)
        for routes in tasks.values():
            routes.sort(key=lambda known: -(known.used_at + DAY * (known.uses > 1)))
        excess = {known for routes in tasks.values() for known in routes[common.MAX_ROUTES_PER_TASK :]}
        yield from self.rewrite(
            layout.ROUTES, fields, lambda raw: layout.dump_rows([k for k in layout.load_routes(raw) if k not in excess])
        )

    def _trim_ends(self, now: float) -> Steps:
        """An old one goes once no entry is from before it."""
        fields, long_ago = self.fields(CONTROL, layout.ends_field("*")), now - common.KEEP_STATISTICS
        if any(end.at <= long_ago for raw in fields.values() for end in layout.load_ends(raw)):
            first = min((entry.last_expiry for entry in self.walk_entries()), default=math.inf)

            def without_old(raw: bytes) -> bytes | None:
                return layout.dump_rows([end for end in layout.load_ends(raw) if end.at > long_ago or end.seq > first])

            yield from self.rewrite(CONTROL, fields, without_old)

    def _shrink(self, now: float, max_size: int) -> Steps:
        evicted = True
        while evicted and (size := (yield from self._measure())) > max_size:
            share, evicted = 1 - _HEADROOM * max_size / size, False
            # Slots are hashes, so each batch is a fair sample. An example whose entry has gone ranks with the expired.
            for kind in ("entry", "example"):
                for keys in self.keys(kind):
                    evicted |= self._evict([ids_in(key)[0] for key in keys], share, now, orphans=kind == "example")
                    yield

    def _evict(self, slots: list[int], share: float, now: float, *, orphans: bool) -> bool:
        ranks: dict[int, Any] = {}
        rows = self.run([("HMGET", entry_key(slot), "head", "hits", "used_at") for slot in slots])
        for slot, (head, *use) in zip(slots, rows, strict=True):
            if head and not orphans:
                entry = self.load_entry(head, None, *use)
                ranks[slot] = common.usefulness(entry.valid_until > now, entry.hits, entry.used_at)
            elif orphans and not head:
                ranks[slot] = slot
        doomed = heapq.nsmallest(math.ceil(share * len(ranks)), ranks, key=ranks.__getitem__)
        self.run([command for slot in doomed for command in (("DEL", entry_key(slot)), ("drop_example", slot))])
        return bool(doomed)

    def _drop(self, slots: Iterable[int]) -> None:
        for batch in batches(slots):
            self.run([("drop_example", slot) for slot in batch])

    def _measure(self) -> Generator[None, None, int]:
        cursor, size = None, 0
        while cursor != b"0":
            ((cursor, more),) = self.run([("measure", cursor or 0, PAGE)])
            size += more
            yield
        return size

    def _size(self) -> int:
        measuring = self._measure()
        while True:
            try:
                next(measuring)
            except StopIteration as end:
                return int(end.value)


def _oldest_kept(times: Iterable[float], most: int) -> float:
    latest = heapq.nlargest(most, times)
    return latest[-1] if len(latest) == most else -math.inf
