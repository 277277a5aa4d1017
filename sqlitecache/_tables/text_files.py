"""Read CSV and its cousins, JSON Lines, and one JSON array of objects."""

import csv
import functools
import io
import itertools
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import chardet

from .._rules.limits import MAX_NESTING
from . import limits
from .columns import Cells, Columns, Row, sheet_rows
from .limits import FileError, check_limit

STARTS_AS_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')
_SEPARATOR_LINE = re.compile(r'"?sep=([^"\n ])', re.IGNORECASE)
_BAD_QUOTES = 'a quotation mark is not closed, or text follows the closing one; inside quotes, write " as ""'


def decode(data: bytes, named: str | None) -> tuple[str, list[str]]:
    """Return the text with plain newlines, and a note with a sample if its encoding is a guess."""
    era = chardet.EncodingEra.MODERN_WEB
    encoding = (
        named or chardet.detect(data, encoding_era=era, max_bytes=len(data) + 1, prefer_superset=True)["encoding"]
    )
    try:
        text = io.TextIOWrapper(io.BytesIO(data), str(encoding)).read().removeprefix("\ufeff")
    except (LookupError, UnicodeError):
        raise FileError(
            f"it is not text in {encoding or 'any encoding'}: pass --encoding, or save it as UTF-8"
        ) from None
    if named or str(encoding).lower().startswith("utf") or not (odd := re.search(r"[^\x00-\x7f].{0,20}", text)):
        return text, []
    sample = text[max(0, odd.start() - 20) : odd.end()].rpartition("\n")[2]
    return text, [f"The file was read as {encoding}. If {sample!r} looks wrong, pass --encoding."]


def read_delimited(text: str, columns: Columns) -> Iterator[Row]:
    """The separator is the one under which the header appears, so the commas in answers never sway it."""
    csv.field_size_limit(limits.MAX_BYTES)
    declared = _SEPARATOR_LINE.match(text)
    for separator in declared[1] if declared else ",;\t|":
        head = csv.reader(lines := _lines(text), delimiter=separator, skipinitialspace=True)
        if found := columns.find_header(itertools.islice(enumerate(head, 1), 1 if declared else 0, None)):
            header, places = found
            return sheet_rows(header, places, _body(lines, separator, header))
    raise columns.no_header()


def _body(lines: Iterable[str], separator: str, header: Cells) -> list[Cells]:
    first, named = header[0] + 1, len(header[1])
    lines, again = itertools.tee(lines)
    try:
        rows = _within_limit(_split(lines, separator, first))
    except csv.Error as error:
        # Many programs write tab-separated text with no quoting at all.
        rows = _within_limit(_split(again, separator, first, quoted=False)) if separator == "\t" else []
        if {len(cells) for _, cells in rows} != {named}:
            raise FileError(_BAD_QUOTES, *error.args) from None
    # A stray separator shifts a row, and its answer would be cut short.
    widths = Counter(len(cells) for _, cells in rows)
    usual = max([named, *(width for width, n in widths.items() if 2 * n > len(rows))])
    for number, cells in rows:
        if len(cells) > usual or any(str(cell).strip() for cell in cells[named:]):
            advice = f"put quotes around a text with {separator!r} in it"
            raise FileError(f"it has {len(cells)} cells and the header {named}; {advice}", number)
    return rows


def _split(lines: Iterable[str], separator: str, first: int, *, quoted: bool = True) -> Iterator[Cells]:
    """Yield the rows that are not empty. A `csv.Error` from here holds the number of its row."""
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True, quotechar='"' if quoted else None)
    number = first - 1
    try:
        for number, cells in enumerate(rows, first):
            if any(map(str.strip, cells)):
                yield number, cells
    except csv.Error:
        raise csv.Error(number + 1) from None


def read_json(text: str, columns: Columns) -> Iterator[Row]:
    """Values keep their types. Each object may have its own names, in its own order."""
    if re.match(r"\s*\[", text):
        records: Iterable[tuple[int, Any]] = enumerate(_within_limit(_parse(text, 1, "]")), 1)
    else:  # files that were joined keep their byte-order marks
        lines = enumerate((line.strip().lstrip("\ufeff") for line in _lines(text)), 1)
        records = ((number, _parse(line, number, "}")) for number, line in _within_limit(n for n in lines if n[1]))
    match = functools.lru_cache(columns.match)
    for number, record in records:
        if not isinstance(record, dict):
            raise FileError('it is not an object, such as {"question": "...", "answer": "..."}', number)
        if not (places := match(tuple(record))):
            raise columns.no_header(list(record), number)
        values = list(record.values())
        yield Row(number, {role: values[place] for role, place in places.items()})


def _parse(text: str, first_line: int, bracket: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").replace("Extra data", f"something follows the closing {bracket}")
        message = f"it is not JSON ({cause} at column {error.colno}): write one object on each line, or one array"
        raise FileError(message, first_line + error.lineno - 1) from None
    except RecursionError:
        raise FileError(f"its JSON is nested more than {MAX_NESTING} deep", first_line) from None
    except ValueError:
        raise FileError("it has a number with too many digits", first_line) from None


def _lines(text: str) -> Iterator[str]:
    return (found[0] for found in re.finditer(r".+\n?|\n", text))  # unlike StringIO, this makes no copy of it all


def _within_limit(rows: Iterable[Any]) -> list[Any]:
    kept = list(itertools.islice(rows, limits.MAX_ROWS + 1))
    check_limit(len(kept), limits.MAX_ROWS, "rows")
    return kept
