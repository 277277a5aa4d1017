"""Load a sheet of questions and answers into a cache: all of it, or none."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from .._rules.normalize import normalize
from .._rules.stored import Entry
from .._rules.text import iso
from .._stores import Store
from .._tables.limits import FileError
from .._tables.reader import COMMON_ROLES, Contents, Record
from .destination import Destination, Placer
from .loading import EmbedderError, Item, Loader, Progress

ROLES = COMMON_ROLES

Duplicates = Literal["refuse", "first", "last"]


@dataclass
class Import:
    """A file that has passed every check. Nothing has been written yet."""

    placer: Placer
    rows: list[tuple[Record, Item]]
    notes: list[str]
    now: float

    def run(self, store: Store, progress: Progress, *, exact_only: bool = False) -> dict[str, Any]:
        items = [item._replace(embedder=None) if exact_only else item for _, item in self.rows]
        try:
            outcomes = Loader(store, self.now).store_all(items, progress)
        except EmbedderError as error:
            raise EmbedderError(f"nothing was imported: {error}. --exact-only imports without an embedder") from error
        for (record, _), (written, _) in zip(self.rows, outcomes, strict=True):
            if not written:
                self.placer.skipped.add(record, "its answer was reported wrong, or expired during the import")
        stored = [(written, semantic) for written, semantic in outcomes if written]
        replaced = sum(written.replaced for written, _ in stored)
        return self._figures(
            [written.entry for written, _ in stored], replaced, sum(semantic for _, semantic in stored)
        )

    def preview(self) -> dict[str, Any]:
        """Return the figures that the file alone shows."""
        return self._figures([item.entry for _, item in self.rows], None, None)

    def _figures(self, stored: list[Entry], replaced: int | None, semantic: int | None) -> dict[str, Any]:
        deadlines = [each.valid_until for each in stored]
        return {
            "imported": len(stored),
            "replaced": replaced,
            "semantic": semantic,
            "scoped": sum(each.scope is not None for each in stored),
            "first_expiry": iso(min(deadlines)) if stored else None,
            "last_expiry": iso(max(deadlines)) if stored else None,
            "skipped": self.placer.skipped.figures(),
            "routes": self.placer.figures(),
            "notes": self.notes,
        }


def plan_import(
    contents: Contents, store: Store | None, destination: Destination, now: float, duplicates: Duplicates = "refuse"
) -> Import:
    """Check every row, or raise `FileError`. `store` is None for a cache that is yet to be made."""
    for record in contents.records:
        if record.lacks:
            raise FileError(f"the {record.lacks} is empty", record.row)
    placer = Placer(store, destination, now)
    kept: dict[bytes, tuple[Record, Item]] = {}
    for record, item, why_not in placer.place(contents.records):
        if why_not:
            placer.skipped.add(record, why_not)
        elif earlier := kept.get(item.request.key):
            keep, drop = _settle(earlier, (record, item), duplicates)
            kept[item.request.key] = keep
            placer.skipped.add(drop[0], "another row has the same question")
        else:
            kept[item.request.key] = record, item
    if not kept:
        raise FileError(f"no row can be imported ({placer.skipped})")
    notes = [*contents.notes, *placer.notes(), *_look_alikes({item.entry.category for _, item in kept.values()}, store)]
    if contents.unused_columns:
        unused = ", ".join(repr(name[:40]) for name in contents.unused_columns[:12])
        notes.append(f"These columns were not read: {unused}. --column ROLE=NAME reads one.")
    return Import(placer, list(kept.values()), notes, now)


def _settle(first: tuple[Record, Item], last: tuple[Record, Item], duplicates: Duplicates) -> list[tuple[Record, Item]]:
    """Return the row to keep, then the one to drop."""
    if duplicates != "refuse":
        return [first, last] if duplicates == "first" else [last, first]
    for field, name in (("value", "answer"), ("category", "category"), ("answer_type", "answer type")):
        if getattr(first[1].entry, field) != getattr(last[1].entry, field):
            raise FileError(
                f"it has the question of row {first[0].row} with another {name}:"
                " remove one, or pass --duplicates first or last",
                last[0].row,
            )
    return sorted([first, last], key=lambda row: row[1].entry.valid_until)


def _look_alikes(imported: set[str | None], store: Store | None) -> Iterator[str]:
    categories = set(filter(None, imported))
    if store and categories:
        categories |= store.names("category")
    spellings = defaultdict(list)
    for category in sorted(categories):
        spellings[normalize(category)].append(category)
    for names in spellings.values():
        if len(names) > 1 and imported.intersection(names):
            yield f"{' and '.join(map(repr, names))} are different categories: expiring one leaves the other."
