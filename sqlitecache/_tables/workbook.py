"""Read the table of questions in an xlsx workbook."""

import contextlib
import io
import re
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import openpyxl
from openpyxl.cell.read_only import EMPTY_CELL
from openpyxl.utils import range_boundaries

from . import limits
from .archive import check_archive
from .cell_text import cell_text
from .columns import Cell, Cells, Columns, Row, sheet_rows
from .limits import FileError, check_limit

_MERGED = re.compile(rb'<(?:\w+:)?mergeCell\s+ref="([A-Z]+\d+:[A-Z]+\d+)"')


def read_workbook(data: bytes, sheet_name: str | None, columns: Columns) -> list[Row]:
    try:
        check_archive(data)
        # It warns of features that it would drop on saving.
        with (
            warnings.catch_warnings(action="ignore"),
            contextlib.closing(
                openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
            ) as workbook,
        ):
            return _read_one_sheet(_candidates(workbook.worksheets, sheet_name), columns)
    except FileError:
        raise
    except Exception as error:  # openpyxl raises whatever its parsers do
        raise FileError(
            f"it is damaged, or not an xlsx workbook ({str(error)[:100]}): save it again as xlsx"
        ) from error


def _candidates(sheets: list[Any], name: str | None) -> list[Any]:
    if name is None:
        return [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    if named := [sheet for sheet in sheets if sheet.title.casefold() == name.casefold()]:
        return named
    raise FileError(f"it has no sheet {name!r}; its sheets are {', '.join(repr(sheet.title) for sheet in sheets)}")


def _read_one_sheet(sheets: list[Any], columns: Columns) -> list[Row]:
    tables = []
    for sheet in sheets:
        body = _rows(sheet)
        if found := columns.find_header(body):
            tables.append((sheet, *found, body))
    if not tables:
        raise columns.no_header()
    if len(tables) > 1:
        titles = ", ".join(repr(table[0].title) for table in tables)
        raise FileError(f"several sheets have questions ({titles}): pick one with --sheet")
    sheet, header, places, body = tables[0]
    return list(sheet_rows(header, places, _within_limit(_fill_merged(sheet, body, places.values()))))


def _rows(sheet: Any) -> Iterator[Cells]:
    sheet.reset_dimensions()  # the size that a file declares is often wrong
    previous = None
    for number, row in enumerate(sheet.iter_rows(max_col=limits.SHEET_COLUMNS), 1):
        check_limit(number, limits.LAST_SHEET_ROW, "rows in a sheet")
        if row is not previous:  # one empty row stands for all of a gap
            previous, cells = row, ["" if cell is EMPTY_CELL else cell_text(cell) for cell in row]
            if any(cells):
                yield number, cells


def _fill_merged(sheet: Any, rows: Iterable[Cells], places: Iterable[int]) -> Iterator[Cells]:
    """A category or an answer that is merged down over several rows belongs to each of them."""
    with sheet._get_source() as source:  # a workbook that is streamed has no other way to its merged cells
        ranges: list[Any] = [range_boundaries(ref.decode()) for ref in _MERGED.findall(source.read())]
    last_rows = {(top, left - 1): bottom for left, top, _, bottom in ranges}
    carried: dict[int, tuple[int, Cell]] = dict.fromkeys(places, (0, ""))
    for number, cells in rows:
        filled = list(cells)
        for place, (last_row, value) in carried.items():
            if number <= last_row:
                filled[place] = value
            elif (number, place) in last_rows:
                carried[place] = last_rows[number, place], cells[place]
        yield number, filled


def _within_limit(rows: Iterable[Cells]) -> Iterator[Cells]:
    """One long text can stand in any number of cells, so the file's size does not bound theirs."""
    chars = 0
    for number, cells in rows:
        chars += sum(map(len, cells))
        check_limit(chars, limits.MAX_CHARS_IN_CELLS, "characters in its cells")
        yield number, cells
