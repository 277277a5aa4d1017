"""Read the table of questions in an xlsx workbook."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

import openpyxl
from openpyxl.cell.read_only import EMPTY_CELL
from openpyxl.utils import range_boundaries
from openpyxl.utils.escape import unescape

from . import limits
from .columns import Cell, Cells, Columns, Row, Unreadable, sheet_rows
from .limits import FileError, check_limit

_MERGED = re.compile(rb'<(?:\w+:)?mergeCell\s+ref="([A-Z]+\d+:[A-Z]+\d+)"')
_COLUMNS = 100  # those further right are not read
# What a number format shows as it stands: quoted or escaped text, a currency, a symbol; or a colour or padding.
_LITERAL = r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|([^\w"\\\[#?@*/.,])|\[[A-Za-z]+\]|[_*].'
_DIGITS = r"General|@|(?P<whole>[#0]+(?:,[#0]+)?)(?:\.(?P<decimals>[#0]+))?"
_PLAIN_FORMAT = re.compile(f"(?P<before>(?:{_LITERAL})*)(?:{_DIGITS})(?P<after>(?:{_LITERAL})*)")


def read_workbook(data: bytes, sheet_name: str | None, columns: Columns) -> list[Row]:
    try:
        _check_size(data)
        with warnings.catch_warnings(action="ignore"):  # it warns of features that it would drop on saving
            workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
            return _read_one_sheet(_candidates(workbook.worksheets, sheet_name), columns)
    except FileError:
        raise
    except Exception as error:  # openpyxl raises whatever its parsers do
        raise FileError(f"it is damaged, or not an xlsx workbook ({str(error)[:100]}): save it again") from error


def _check_size(data: bytes) -> None:
    """Refuse a workbook that is too large before any of it is parsed, which is slow."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    check_limit(sum(part.file_size for part in archive.infolist()), limits.MAX_BYTES, "bytes once unpacked")
    for part in archive.infolist():
        if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # the others unpack without bound
            raise zipfile.BadZipFile("a part is packed in a way that xlsx does not allow")
        part.file_size += 1  # zipfile stops here, so one byte more shows whether a false size hides anything
        if len(xml := archive.open(part).read(part.file_size)) == part.file_size:
            raise zipfile.BadZipFile("a part is larger than it claims")
        rows = xml.count(b"<row") + xml.count(b":row ")
        check_limit(rows - limits.HEADER_ROWS, limits.MAX_ROWS, "rows, formatted empty ones included")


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
    for number, row in enumerate(sheet.iter_rows(max_col=_COLUMNS), 1):
        check_limit(number, limits.LAST_SHEET_ROW, "rows in a sheet")
        if row is not previous:  # one empty row stands for all of a gap
            previous, cells = row, ["" if cell is EMPTY_CELL else _cell_text(cell) for cell in row]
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


def _cell_text(cell: Any) -> Cell:
    value = cell.value
    if cell.data_type == "e":
        return Unreadable(f"is the spreadsheet error {value}")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _number_text(Decimal(f"{value:.15g}" if isinstance(value, float) else value), cell)
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ", "seconds").removesuffix(" 00:00:00")
    if isinstance(value, datetime.time):
        return value.isoformat("seconds" if value.second else "minutes")
    return "" if value is None else unescape(str(value))


def _number_text(value: Decimal, cell: Any) -> Cell:
    """Keep the zeros of 08001, and the sign of 5% or $12.50: the bare number would be another answer."""
    if not (plain := _PLAIN_FORMAT.fullmatch(cell.number_format.split(";")[0])):
        return Unreadable(f"in cell {cell.coordinate} has a number format that cannot be copied: type it as text")
    before, after = (re.findall(_LITERAL, plain[side]) for side in ("before", "after"))
    size = abs(value) * 100 ** [symbol for *_, symbol in before + after].count("%")
    digits = f"{size:f}"
    if whole := plain["whole"]:
        places = plain["decimals"] or ""
        rounded = size.scaleb(len(places)).to_integral_value(ROUND_HALF_UP).scaleb(-len(places))
        integer, _, decimals = f"{rounded:{',' if ',' in whole else ''}.{len(places)}f}".partition(".")
        digits = f"{integer.zfill(whole.count('0'))}.{decimals.rstrip('0').ljust(places.count('0'), '0')}".rstrip(".")
    return "-" * (value < 0) + "".join(map("".join, [*before, digits, *after]))
