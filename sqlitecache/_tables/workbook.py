"""Read the table of questions in an xlsx workbook."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any

import openpyxl
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.utils import range_boundaries
from openpyxl.worksheet._reader import FORMULA_TAG, VALUE_TAG, WorkSheetParser

from . import limits
from .cell_text import cell_text
from .columns import Cell, Cells, Columns, Row, sheet_rows
from .limits import FileError, check_limit

_MERGED = re.compile(rb'<(?:\w+:)?mergeCell\s+ref="([A-Z]+\d+:[A-Z]+\d+)"')
_NEVER_CALCULATED = re.compile(rb'fullCalcOnLoad="(?:1|true)"')
_COLUMNS = 100  # those further right are not read


class _SheetParser(WorkSheetParser):
    """openpyxl's own parser, which alone can tell a formula with no saved value from an empty cell."""

    def __init__(self, sheet: Any, calculated: bool) -> None:
        book = sheet.parent
        formats = book._date_formats, book._timedelta_formats
        super().__init__(sheet._get_source(), sheet._shared_strings, True, book.epoch, *formats)
        self._calculated = calculated

    def parse_cell(self, element: Any) -> Any:
        cell: Any = super().parse_cell(element)
        if element.find(FORMULA_TAG) is not None and element.get("t") != "inlineStr":
            saved = element.findtext(VALUE_TAG)
            is_empty_text = saved == "" and element.get("t") == "str"
            # A program that cannot calculate saves 0 or nothing, and asks the next one to do it.
            if not (saved or is_empty_text) or (saved in ("", "0") and not self._calculated):
                cell["data_type"] = "f"
        return cell


def read_workbook(data: bytes, sheet_name: str | None, columns: Columns) -> list[Row]:
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        _check_size(archive)
        with warnings.catch_warnings(action="ignore"):  # it warns of features that it would drop on saving
            workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
            return _read_one_sheet(_candidates(workbook.worksheets, sheet_name), columns, _was_calculated(archive))
    except FileError:
        raise
    except Exception as error:  # openpyxl raises whatever its parsers do
        raise FileError(f"it is damaged, or not an xlsx workbook ({str(error)[:100]}): save it again") from error


def _check_size(archive: zipfile.ZipFile) -> None:
    """Refuse a workbook that is too large before any of it is parsed, which is slow."""
    check_limit(sum(part.file_size for part in archive.infolist()), limits.MAX_BYTES, "bytes once unpacked")
    for part in archive.infolist():
        if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # the others unpack without bound
            raise zipfile.BadZipFile("a part is packed in a way that xlsx does not allow")
        part.file_size += 1  # zipfile stops here, so one byte more shows whether a false size hides anything
        if len(xml := archive.open(part).read(part.file_size)) == part.file_size:
            raise zipfile.BadZipFile("a part is larger than it claims")
        rows = xml.count(b"<row") + xml.count(b":row ")
        check_limit(rows - limits.HEADER_ROWS, limits.MAX_ROWS, "rows, formatted empty ones included")


def _was_calculated(archive: zipfile.ZipFile) -> bool:
    parts = (archive.read(name) for name in archive.namelist() if name.endswith("workbook.xml"))
    return not any(map(_NEVER_CALCULATED.search, parts))


def _candidates(sheets: list[Any], name: str | None) -> list[Any]:
    if name is None:
        return [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    if named := [sheet for sheet in sheets if sheet.title.casefold() == name.casefold()]:
        return named
    raise FileError(f"it has no sheet {name!r}; its sheets are {', '.join(repr(sheet.title) for sheet in sheets)}")


def _read_one_sheet(sheets: list[Any], columns: Columns, calculated: bool) -> list[Row]:
    tables = []
    for sheet in sheets:
        body = _rows(sheet, calculated)
        if found := columns.find_header(body):
            tables.append((sheet, *found, body))
    if not tables:
        raise columns.no_header()
    if len(tables) > 1:
        titles = ", ".join(repr(table[0].title) for table in tables)
        raise FileError(f"several sheets have questions ({titles}): pick one with --sheet")
    sheet, header, places, body = tables[0]
    return list(sheet_rows(header, places, _fill_merged(sheet, body, places.values())))


def _rows(sheet: Any, calculated: bool) -> Iterator[Cells]:
    for number, row in _SheetParser(sheet, calculated).parse():
        check_limit(number, limits.LAST_SHEET_ROW, "rows in a sheet")
        cells: list[Cell] = [""] * _COLUMNS
        for cell in row:
            if cell["column"] <= _COLUMNS:
                cells[cell["column"] - 1] = cell_text(ReadOnlyCell(sheet, **cell))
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
