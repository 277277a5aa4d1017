"""Read an xlsx workbook, each cell as the text that a spreadsheet shows."""

import contextlib
import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

import openpyxl
from openpyxl.utils import range_boundaries
from openpyxl.utils.escape import unescape

from . import limits
from .columns import Cell, Cells, Columns, Row, Unreadable, sheet_rows
from .limits import FileError, check_limit

_MERGED = re.compile(rb'<(?:\w+:)?mergeCell\s+ref="([A-Z]+\d+:[A-Z]+\d+)"')
_FORMAT_PART = re.compile(r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].|([#0][#0,]*(?:\.[#0]+)?)|(.)')
_UNPLAIN_FORMAT = Unreadable("is a number in a format that cannot be copied: format the cell as text")


def read_workbook(data: bytes, columns: Columns, sheet_name: str | None) -> list[Row]:
    try:
        _check_size(data)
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


def _check_size(data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = archive.infolist()
        check_limit(sum(part.file_size for part in parts), limits.MAX_BYTES, "bytes once unpacked")
        total = 0
        for part in parts:
            with archive.open(part) as stream:
                xml = stream.read(part.file_size)  # with no size, it would first unpack all that a false one hides
            elements = xml.count(b"<") - xml.count(b"</")
            total += elements
            check_limit(total, limits.MAX_XML_ELEMENTS, "XML elements (about four to a cell)")
            check_limit(xml.count(b"mergeCell "), limits.MAX_MERGED_RANGES, "merged cells")
            if part.filename.endswith("styles.xml"):
                check_limit(elements, limits.MAX_XML_ELEMENTS_IN_STYLES, "XML elements of styles")
            if part.filename.endswith("workbook.xml"):
                check_limit(len(re.findall(rb"<(?:\w+:)?sheet\s", xml)), limits.MAX_SHEETS, "sheets")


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
    return list(sheet_rows(header, places, _fill_merged(sheet, body, places.values())))


def _rows(sheet: Any) -> Iterator[Cells]:
    sheet.reset_dimensions()  # the size that a file declares is often wrong
    previous = None
    for number, row in enumerate(sheet.iter_rows(max_col=limits.SHEET_COLUMNS), 1):
        check_limit(number, limits.MAX_SHEET_ROWS, "rows in a sheet")
        if row is not previous:  # one empty row stands for all of a gap
            previous, values = row, [cell.value for cell in row]
            if values.count(None) < len(values):
                yield number, ["" if value is None else _text(cell) for cell, value in zip(row, values, strict=True)]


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


def _text(cell: Any) -> Cell:
    value = cell.value
    if cell.data_type == "e":
        return Unreadable(f"is the spreadsheet error {value}")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _number(Decimal(f"{value:.15g}" if isinstance(value, float) else value), cell.number_format)
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ", "seconds").removesuffix(" 00:00:00")
    if isinstance(value, datetime.time):
        return value.isoformat("seconds" if value.second else "minutes")
    return unescape(str(value))


def _number(value: Decimal, number_format: str) -> Cell:
    """Keep the zeros of 08001, and the sign of 5% or $12.50: the bare number would be another answer."""
    parts = _FORMAT_PART.findall(number_format.split(";")[0])
    patterns = [part[3] for part in parts if part[3]]
    if not patterns or "E+" in number_format:
        return f"{value:f}"
    if len(patterns) > 1:  # such as 000-0000
        return _UNPLAIN_FORMAT
    whole, _, fraction = patterns[0].partition(".")
    if whole.endswith(","):  # shown in thousands
        return _UNPLAIN_FORMAT
    scaled = abs(value) * (100 if any(part[4] == "%" for part in parts) else 1)
    rounded = scaled.scaleb(len(fraction)).to_integral_value(ROUND_HALF_UP).scaleb(-len(fraction))
    integer, _, decimals = f"{rounded:{',' if ',' in whole else ''}.{len(fraction)}f}".partition(".")
    digits = f"{integer.zfill(whole.count('0'))}.{decimals.rstrip('0').ljust(fraction.count('0'), '0')}".rstrip(".")
    return "-" * (value < 0) + "".join(digits if part[3] else "".join(part) for part in parts)
