"""Store answers that come from an operator's file: a fault stops the work, and nothing counts as traffic."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, NoReturn

from .._engine.path import Engine
from .._rules.events import Event
from .._rules.requests import Request
from .._rules.stored import Entry, KnownRoute, Lesson, Write, Written
from .._stores import Store, StoreError

BATCH = 512  # texts embedded at once; well within what the embedder remembers

Progress = Callable[[int], None]


class Item(NamedTuple):
    request: Request
    entry: Entry
    embedder: str | None  # None to store it for exact repeats only
    settings: str  # of its route, noted if no bot has used it

    @property
    def needs_vector(self) -> bool:
        return self.embedder is not None and self.request.options.rule.reuses(self.entry.answer_type)

    @property
    def route(self) -> KnownRoute:
        return KnownRoute(self.request.options.route, self.settings, self.needs_vector, 0, self.entry.created_at)


class EmbedderError(ValueError):
    """The embedder could not be loaded, or failed."""


@contextlib.contextmanager
def embedding() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # an embedder can fail in any way
        raise EmbedderError(f"the embedder failed: {error}") from error


def stop_at_fault(_request: Request, _event: Event, error: Exception) -> NoReturn:
    raise StoreError(str(error)) from error


class Loader:
    def __init__(self, store: Store, now: float) -> None:
        self._store, self._now = store, now
        self._engine = functools.cache(lambda embedder: Engine(store, embedder, lambda: now, on_fault=stop_at_fault))
        self.still_learning: set[str] = set()  # the tasks that `learn_from` left short of their first hit

    def store_all(self, items: Sequence[Item], progress: Progress) -> list[tuple[Written | None, bool]]:
        """Store the items in one step. Return what came of each, and whether it may answer similar questions."""
        history = self._store.history(items[0].request, self._now)
        assert history
        writes = [
            Write(item.entry._replace(cautions=0), self._lesson(item), item.route)  # the operator vouches for it
            for item in self._embedded(items, progress)
        ]
        written = self._store.commit(writes, history.last_expiry)
        return [(outcome, bool(write.lesson)) for outcome, write in zip(written, writes, strict=True)]

    def learn_from(self, items: Sequence[Item], progress: Progress, ended_by: float) -> Iterator[Entry]:
        """Take each item as a request and its model's answer, and yield the entries that were stored.

        An entry that ends by `ended_by` only teaches, so it never takes the place of what the store has.
        """
        for item in self._embedded(items, progress):
            engine, entry = self._engine(item.embedder), item.entry
            earlier, decision = self._store.entry(entry.slot), engine.decide(item.request)
            assert decision.history
            ended_on_purpose = decision.history.complained or (earlier and not earlier.valid_until)
            if ended_on_purpose or (decision.history.had_entry and entry.valid_until <= ended_by):
                continue
            if decision.verdict and decision.verdict.event == Event.LEARNING:
                self.still_learning.add(entry.task)
            elif decision.event == Event.SEMANTIC:
                self.still_learning.discard(entry.task)
            if decision.history.hit or decision.hit:
                continue
            look = engine.sharing.look(item.request, entry, asked_at=0)  # a log's moments have passed
            if not look.why_not and engine.keep(item.request, decision, Write(look.entry, route=item.route)):
                yield look.entry

    def _lesson(self, item: Item) -> Lesson | None:
        return (
            self._engine(item.embedder).lazy.similar().imported(item.request, item.entry) if item.needs_vector else None
        )

    def _embedded(self, items: Sequence[Item], progress: Progress) -> Iterator[Item]:
        for start in range(0, len(items), BATCH):
            batch = items[start : start + BATCH]
            for embedder, run in itertools.groupby((item for item in batch if item.needs_vector), lambda i: i.embedder):
                with embedding():
                    self._engine(embedder).lazy.similar().embedder.get(wait=True).remember(
                        [i.request.text for i in run]
                    )
            for item in batch:
                yield item
                progress(1)
