"""Store answers that come from an operator's file: a fault stops the work, and nothing counts as traffic."""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from .._rules.events import Event
from .._rules.requests import Request
from .._store import Connection, Store, StoreError, entries, evidence, histories, routes
from .._store.entries import Entry
from .admission import is_reusable, obey_orders
from .meter import Meter
from .tiers import Tiers

if TYPE_CHECKING:
    from .._semantic.lessons import Lesson

BATCH = 512  # texts embedded at once; well within what the semantic tier remembers

Progress = Callable[[int], None]


class Item(NamedTuple):
    request: Request
    entry: Entry
    embedder: str | None  # None to store it for exact repeats only
    settings: str  # of its route, noted if no bot has used it

    @property
    def needs_vector(self) -> bool:
        return self.embedder is not None and is_reusable(self.request, self.entry)


class Stored(NamedTuple):
    entry: Entry
    replaced: bool  # a live entry had another answer
    has_example: bool


class EmbedderError(ValueError):
    """The embedder could not be loaded, or failed."""


@contextlib.contextmanager
def embedding() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # an embedder can fail in any way
        raise EmbedderError(f"the embedder failed: {error}") from error


class _StrictMeter(Meter):
    """It is never flushed, and it lets through the faults that a bot would take as misses."""

    def fault(self, now: float, task: str, event: Event, error: Exception) -> None:
        raise StoreError(str(error)) from error


class _QuietTiers(Tiers):
    def _note_route(self, db: Connection, request: Request, has_examples: bool, now: float) -> None:
        """Only a bot's own calls show how it uses a route."""


class Loader:
    def __init__(self, store: Store, now: float) -> None:
        self._store, self._now = store, now
        self._tiers: dict[str | None, Tiers] = {}
        self.still_learning: set[str] = set()  # the tasks that `learn_from` left short of their first hit

    def store_all(self, items: Sequence[Item], progress: Progress) -> list[Stored | None]:
        """Store the items in one transaction. None stands for one that a complaint or an order ruled out."""
        with self._store.read() as db:
            since_order = histories.latest_order(db)
        lessons = [self._example_for(item) for item in self._prefetching(items, progress)]
        with self._store.write() as db:
            self._note_routes(db, items)
            return [self._put(db, item, lesson, since_order) for item, lesson in zip(items, lessons, strict=True)]

    def learn_from(self, items: Sequence[Item], progress: Progress, ended_by: float) -> Iterator[Entry | None]:
        """Take each item as a request and its model's answer. Yield its entry, or None if it was not stored.

        An entry that ends by `ended_by` only teaches, so it never takes the place of what the file has.
        """
        with self._store.write() as db:
            self._note_routes(db, items)
        for item in self._prefetching(items, progress):
            with self._store.read() as db:
                earlier = entries.get(db, item.entry.slot)
                history = histories.of(db, item.entry.slot, item.request.options.route)
            ended_on_purpose = history.complained or (earlier and not earlier.valid_until)
            if ended_on_purpose or (history.had_entry and item.entry.valid_until <= ended_by):
                yield None
                continue
            tiers = self._tiers_for(item.embedder)
            lookup = tiers.look_up(item.request)
            if lookup.semantic_event == Event.LEARNING:
                self.still_learning.add(item.entry.task)
            elif lookup.found and lookup.semantic_event:
                self.still_learning.discard(item.entry.task)
            kept = not lookup.found and tiers.keep(item.request, lookup, item.entry, storable=True)
            yield item.entry if kept else None

    def _tiers_for(self, embedder: str | None) -> Tiers:
        if embedder not in self._tiers:
            self._tiers[embedder] = _QuietTiers(self._store, _StrictMeter(), embedder or "", lambda: self._now)
        return self._tiers[embedder]

    def _prefetching(self, items: Sequence[Item], progress: Progress) -> Iterator[Item]:
        for start in range(0, len(items), BATCH):
            batch = items[start : start + BATCH]
            for embedder, run in itertools.groupby((item for item in batch if item.needs_vector), lambda i: i.embedder):
                with embedding():
                    self._tiers_for(embedder).semantic.prefetch([item.request.text for item in run])
            for item in batch:
                yield item
                progress(1)

    def _example_for(self, item: Item) -> "Lesson | None":
        """A sheet is no sample of the traffic: its answers may be reused, but teach nothing about the risk."""
        if not item.needs_vector:
            return None
        semantic = self._tiers_for(item.embedder).semantic
        if not (search := semantic.consult(item.request, self._now).search):
            return None
        # With no neighbours, the answer joins only those of the same wording, and takes little memory until stored.
        alone = dataclasses.replace(search, ranked=[], candidates=[], forecast=None)
        return semantic.compare(alone, Event.NEW, item.entry, reusable=True)

    def _put(self, db: Connection, item: Item, lesson: "Lesson | None", since_order: int) -> Stored | None:
        if not (entry := obey_orders(db, item.entry, since_order)):
            return None
        earlier = entries.find(db, self._now, entry.slot, entry.key)
        entries.put(db, entry)
        evidence.remove(db, entry.slot)
        if lesson:
            self._tiers_for(item.embedder).semantic.record(db, lesson, entry, self._now)
        return Stored(entry, bool(earlier) and earlier[0][0] != entry.id, lesson is not None)

    def _note_routes(self, db: Connection, items: Sequence[Item]) -> None:
        for route, settings, has_examples in {(i.request.options.route, i.settings, i.needs_vector) for i in items}:
            routes.note_import(db, route, settings, has_examples, self._now)
