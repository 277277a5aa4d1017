"""Reading for operators. Each of these walks over the keys, so it sees no single moment."""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from ..._rules.keys import Route
from ..._rules.stored import Entry, Example, Health, KnownRoute, Selection
from ..common import is_intact
from . import layout, rules
from .layout import ENTRY_FIELDS, entry_key, ids_in
from .server import Server, batches


class Walks(Server):
    def read_entries(self, keys: Sequence[str], *, whole: bool = True) -> list[Entry]:
        """Unless they are `whole`, they have no words and no hits."""
        rows = self.run([("HMGET", key, *(ENTRY_FIELDS if whole else ("head",))) for key in keys])
        return [self.load_entry(*row) for row in rows if row[0]]

    def walk_entries(self, selection: Selection | None = None, *, whole: bool = False) -> Iterator[Entry]:
        for keys in [[entry_key(selection.id.origin)]] if selection and selection.id else self.keys("entry"):
            found = self.read_entries(keys, whole=whole)
            yield from (entry for entry in found if not selection or rules.is_selected(selection, entry))

    def walk_examples(self, selection: Selection | None = None) -> Iterator[Example]:
        for keys in [[layout.example_key(selection.id.origin)]] if selection and selection.id else self.keys("example"):
            found = map(layout.load_example, filter(None, self.run([("example", *ids_in(key)) for key in keys])))
            yield from (example for example in found if not selection or rules.is_selected(selection, example))


class Listing(Walks):
    def entries(self, selection: Selection, live_at: float | None, limit: int) -> list[Entry]:
        chosen = (entry for entry in self.walk_entries(selection) if live_at is None or entry.valid_until > live_at)
        newest = heapq.nlargest(limit, chosen, key=lambda entry: entry.created_at)
        return [entry for batch in batches(newest) for entry in self.read_entries([entry_key(e.slot) for e in batch])]

    def scan(self, selection: Selection, now: float) -> Iterator[Entry]:
        def is_wanted(entry: Entry) -> bool:
            return entry.valid_until > now and rules.is_selected(selection, entry) and is_intact(entry)

        chosen = filter(is_wanted, self.walk_entries(selection, whole=True))
        order = sorted((one.task, one.category or "", one.created_at, one.question, one.slot) for one in chosen)
        for batch in batches(order):
            yield from filter(is_wanted, self.read_entries([entry_key(slot) for *_, slot in batch]))

    def live_counts(self, selection: Selection, now: float) -> dict[tuple[str, str], int]:
        return Counter((one.task, one.category or "") for one in self.walk_entries(selection) if one.valid_until > now)

    def names(self, field: str) -> set[str]:
        names = {getattr(row, field) for rows in (self.walk_entries(), self.walk_examples()) for row in rows}
        if field != "model":
            names |= {task if field == "task" else category for _, task, category, _ in self.counts(0).events}
        return names - {None, ""}

    def routes(self) -> list[KnownRoute]:
        known = [one for raw in self.fields(layout.ROUTES).values() for one in layout.load_routes(raw)]
        return sorted(known, key=lambda one: -one.used_at)

    def route_contents(self, task: str) -> dict[Route, tuple[int, str]]:
        sizes, latest = Counter[Route](), dict[Route, tuple[float, str]]()
        for entry in self.walk_entries(Selection(task=task), whole=True):
            route, asked = (
                Route(task, entry.model, entry.prompt_version, entry.params),
                (entry.created_at, entry.question),
            )
            sizes[route] += 1
            latest[route] = max(latest.get(route, asked), asked)
        return {route: (n, latest[route][1]) for route, n in sizes.items()}

    def check(self) -> Health:
        intact = Counter(map(is_intact, self.walk_entries(whole=True)))
        sizes: list[Any] = [n for keys in self.keys("vectors") for n in self.run([("VCARD", key) for key in keys])]
        problems = [f"answers that fail their checksum: {intact[False]:,}"] if intact[False] else []
        return Health(problems, intact.total(), sum(sizes))
