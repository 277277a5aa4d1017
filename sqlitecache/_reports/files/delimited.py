"""Read CSV and its cousins."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator

from .columns import Cells, Columns, Row, sheet_rows
from .limits import HEADER_ROWS, MAX_BYTES, MAX_ROWS, FileError, check_limit

_SEPARATORS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=([^"\n ])', re.IGNORECASE)
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_HEAD = 1_000_000  # characters


def read_delimited(text: str, columns: Columns) -> Iterator[Row]:
    """The separator is the one under which the header appears, so the commas in answers never sway it."""
    csv.field_size_limit(MAX_BYTES)
    declared = _SEPARATOR_LINE.match(text)
    for separator in declared[1] if declared else _SEPARATORS:
        head = csv.reader(_lines(text[:_HEAD]), delimiter=separator, skipinitialspace=True)
        rows = itertools.islice(enumerate(head, 1), 1 if declared else 0, HEADER_ROWS)
        if found := columns.find_header(rows):
            header, places = found
            body = _body(text, head.line_num, separator, header)
            return sheet_rows(header, places, _checked(body, len(header[1]), separator))
    raise columns.no_header()


def _lines(text: str, skip: int = 0) -> Iterator[str]:
    return itertools.islice((line[0] for line in _LINE.finditer(text)), skip, None)


def _body(text: str, skip: int, separator: str, header: Cells) -> list[Cells]:
    rows: list[Cells] = []
    number = header[0]
    reader = csv.reader(_lines(text, skip), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for number, cells in enumerate(reader, header[0] + 1):
            if any(map(str.strip, cells)):
                rows.append((number, cells))
                check_limit(len(rows), MAX_ROWS, "rows")
    except csv.Error:
        if separator == "\t":  # many programs write tab-separated text with no quoting at all
            lines = enumerate(_lines(text, skip), header[0] + 1)
            rows = [(at, line.removesuffix("\n").split("\t")) for at, line in lines if line.strip()]
            if all(len(cells) == len(header[1]) for _, cells in rows):
                return rows
        raise FileError(
            'a quotation mark is not closed, or text follows the closing one; inside quotes, write " as ""', number + 1
        ) from None
    return rows


def _checked(rows: list[Cells], named: int, separator: str) -> Iterator[Cells]:
    """Refuse a row that a stray separator has shifted: its answer would be cut short."""
    widths = Counter(len(cells) for _, cells in rows)
    usual = max([named, *(width for width, n in widths.items() if 2 * n > len(rows))])
    for number, cells in rows:
        if len(cells) > usual or any(str(cell).strip() for cell in cells[named:]):
            raise FileError(
                f"it has {len(cells)} cells and the header {named}; put quotes around a text with {separator!r} in it",
                number,
            )
        yield number, cells
