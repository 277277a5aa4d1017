"""Read CSV and its cousins."""

import csv
import functools
import io
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from . import limits
from .columns import Cells, Columns, Row, sheet_rows
from .decoding import Text
from .limits import FileError, check_limit

_SEPARATORS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=([^"\n ])', re.IGNORECASE)


class _QuotingError(FileError):
    pass


def read_delimited(text: Text, columns: Columns) -> Iterator[Row]:
    """The separator is the one under which the header appears, so the commas in answers never sway it."""
    csv.field_size_limit(limits.MAX_LINE_CHARS)
    declared = _SEPARATOR_LINE.match(text.head)
    for separator in declared[1] if declared else _SEPARATORS:
        head = csv.reader(io.StringIO(text.head), delimiter=separator, skipinitialspace=True)
        rows = itertools.islice(enumerate(head, 1), 1 if declared else 0, None)
        if found := columns.find_header(rows):
            header, places = found
            return sheet_rows(header, places, _body(text, head.line_num, separator, header))
    for _ in text.lines():  # a line that is too long to read is the likelier cause
        pass
    raise columns.no_header()


def _body(text: Text, skip: int, separator: str, header: Cells) -> Iterator[Cells]:
    """Go through the rows twice: the first time keeps nothing, so too many are refused cheaply."""
    first, named = header[0] + 1, len(header[1])

    def rows(split: Callable[[Iterable[str], int], Iterator[Cells]]) -> Iterator[Cells]:
        return split(itertools.islice(text.lines(), skip, None), first)

    quoted = functools.partial(_quoted, separator)
    try:
        widths = _widths(rows(quoted))
    except _QuotingError:
        # Many programs write tab-separated text with no quoting at all.
        if separator != "\t" or _widths(rows(_unquoted)).keys() != {named}:
            raise
        yield from rows(_unquoted)
        return
    # A stray separator shifts a row, and its answer would be cut short.
    usual = max([named, *(width for width, n in widths.items() if 2 * n > widths.total())])
    for number, cells in rows(quoted):
        if len(cells) > usual or any(str(cell).strip() for cell in cells[named:]):
            raise FileError(
                f"it has {len(cells)} cells and the header {named}; put quotes around a text with {separator!r} in it",
                number,
            )
        yield number, cells


def _quoted(separator: str, lines: Iterable[str], first: int) -> Iterator[Cells]:
    number = first - 1
    try:
        for number, cells in enumerate(
            csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), first
        ):
            if any(map(str.strip, cells)):
                yield number, cells
    except csv.Error:
        raise _QuotingError(
            'a quotation mark is not closed, or text follows the closing one; inside quotes, write " as ""', number + 1
        ) from None


def _unquoted(lines: Iterable[str], first: int) -> Iterator[Cells]:
    return ((number, line.removesuffix("\n").split("\t")) for number, line in enumerate(lines, first) if line.strip())


def _widths(rows: Iterable[Cells]) -> Counter[int]:
    widths = Counter(len(cells) for _, cells in itertools.islice(rows, limits.MAX_ROWS + 1))
    check_limit(widths.total(), limits.MAX_ROWS, "rows")
    check_limit(max(widths, default=0), limits.MAX_COLUMNS, "columns")
    return widths
