"""Tell which column is which, however its name is spelled."""

import itertools
import json
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .._rules.normalize import PILE_OF_MARKS
from .limits import HEADER_ROWS, FileError

# Each role, with the names that it goes by. Of two in one file, the earlier wins.
NAMES = {
    "question": ("question", "questions", "text"),
    "answer": ("answer", "answers"),
    "label": ("label", "labels", "intent"),
    "category": ("category",),
    "answer_type": ("answer_type",),
    "valid_until": ("valid_until", "expires", "expires_at", "expiry", "expiry_date"),
    "scope": ("scope",),
    "task": ("task",),
    "language": ("language", "lang", "locale"),
    "time": ("timestamp", "datetime", "time", "created_at"),
    "date": ("date",),
    # These are written by `export`.
    "model": ("model",),
    "prompt_version": ("prompt_version",),
    "params_digest": ("params_digest",),
    "normalize": ("normalize",),
    "json_cells": ("json_cells",),
}


class Row(NamedTuple):
    number: int  # as a spreadsheet or an editor shows it
    cells: dict[str, Any]  # by role


class Unreadable(NamedTuple):
    """A cell that is an error only if its column is one that is read."""

    why: str
    bare: str = ""  # the value without its format, if it has one. That is enough in a column of dates


Cell = str | Unreadable
Cells = tuple[int, Sequence[Cell]]


class Columns:
    """The roles that a command reads, and the names that the operator gave some of them."""

    def __init__(self, roles: Iterable[str], renamed: Mapping[str, str]) -> None:
        self._names = {role: NAMES[role] for role in roles}
        for role, name in renamed.items():
            if role not in self._names:
                raise ValueError(f"--column takes one of {', '.join(self._names)}, not {role!r}")
            if role == "scope" and not name:
                raise ValueError("the scope column cannot be ignored: one customer's answers would go to everyone")
        self._renamed = {role: name for role, name in renamed.items() if name}
        taken = set(map(_spelling, self._renamed.values()))
        self._spellings = {
            role: [spelling for spelling in map(_spelling, names) if spelling not in taken]
            for role, names in self._names.items()
            if role not in renamed
        } | {role: [_spelling(name)] for role, name in self._renamed.items()}
        self.unused: list[str] = []
        self._likeliest_header: list[str] = []

    def match(self, names: Sequence[Cell]) -> dict[str, int] | None:
        """Return the place of each role among `names`, or None if they are not a header."""
        written = {place: name.strip() for place, name in enumerate(names) if isinstance(name, str) and name.strip()}
        if len(self._likeliest_header) < min(len(written), 2):
            self._likeliest_header = list(written.values())
        spellings = {place: _spelling(name[:200]) for place, name in written.items()}
        found = {}
        for role, wanted in self._spellings.items():
            candidates = ([place for place, spelling in spellings.items() if spelling == name] for name in wanted)
            if places := next(filter(None, candidates), None):
                found[role] = places
        if "question" not in found or not found.keys() & {"answer", "label"}:
            return None
        for places in found.values():
            if len(places) > 1:
                raise FileError(f"two columns are named {written[places[0]]!r}: rename one")
        for role in self._renamed.keys() - found.keys():
            raise FileError(f"it has no column {self._renamed[role]!r}; its columns are {_listed(written.values())}")
        self.unused = [name for place, name in written.items() if [place] not in found.values()]
        return {role: places[0] for role, places in found.items()}

    def find_header(self, rows: Iterator[Cells]) -> tuple[Cells, dict[str, int]] | None:
        """Read past any title to the header, and return it with the place of each role."""
        for row in itertools.islice(rows, HEADER_ROWS):
            if places := self.match(row[1]):
                return row, places
        return None

    def no_header(self, names: Sequence[str] | None = None, row: int | None = None) -> FileError:
        if names is None and not self._likeliest_header:
            return FileError("it is empty")
        question, answer = (self._renamed.get(role, role) for role in ("question", "answer"))
        found = _listed(self._likeliest_header if names is None else names) or "none"
        advice = "Name yours with --column question=NAME --column answer=NAME"
        return FileError(f"it needs columns named {question!r} and {answer!r}, but has {found}. {advice}", row)


def sheet_rows(header: Cells, places: Mapping[str, int], body: Iterable[Cells]) -> Iterator[Row]:
    """Yield the rows below a header, but for the empty ones and those that repeat it."""
    for name in header[1]:
        if isinstance(name, Unreadable) and not name.bare:  # it may be the scope
            raise FileError(f"the name of a column {name.why}", header[0])
    for number, cells in body:
        if cells == header[1]:
            continue
        values = {role: _tidy(cells[place], role, number) for role, place in places.items() if place < len(cells)}
        for role in values.get("json_cells", "").split():
            try:
                values[role] = json.loads(str(cells[places[role]]))
            except (LookupError, ValueError, RecursionError):
                raise FileError(f"json_cells says that the {role} is JSON, but it is not", number) from None
        if any(value != "" for value in values.values()):
            yield Row(number, values)


def tidy(text: str) -> str:
    """Drop the differences that nobody sees in a sheet."""
    text = text.replace("\r\n", "\n").strip()
    return text if text.isascii() or PILE_OF_MARKS.search(text) else unicodedata.normalize("NFC", text)


def _tidy(cell: Cell, role: str, number: int) -> str:
    if isinstance(cell, Unreadable):
        if cell.bare and role in ("valid_until", "time", "date"):
            return cell.bare
        raise FileError(f"the {role} {cell.why}", number)
    return tidy(cell)


def _spelling(name: str) -> str:
    folded = unicodedata.normalize("NFKC", name).casefold()
    return "".join(char for char in folded if unicodedata.category(char)[0] in "LMN") or folded


def _listed(names: Iterable[str]) -> str:
    return ", ".join(repr(name[:40]) for name in itertools.islice(names, 12))
