"""Write rows to a file that the reader gives back as they were, and in which no text becomes a formula."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from .._rules.text import UNSAFE
from .._rules.values import storable
from .columns import tidy
from .limits import LAST_SHEET_ROW
from .reader import JSON_SUFFIXES

Fields = dict[str, Any]

COLUMNS = (
    *("question", "answer", "category", "answer_type", "valid_until", "scope"),
    *("task", "model", "prompt_version", "params_digest", "normalize"),
)
_FORMULA = re.compile("[-+=@－＋＝＠]")
# What a terminal would obey or a sheet cannot hold, and xlsx's own escape, such as _x000D_.
_UNWRITABLE = re.compile(f"(?![\n\t]){UNSAFE.pattern}|[\ufeff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{{4}}_|x005F_)")
_XLSX_CELL_CHARS = 32_767


def writer_for(target: Path) -> Callable[[IO[bytes], Iterable[Fields]], None]:
    writers = {".csv": _write_csv, ".xlsx": _write_xlsx, **dict.fromkeys(JSON_SUFFIXES[:2], _write_json_lines)}
    if target.suffix.lower() not in writers:
        raise ValueError(f"the name of the file gives its format, so {target.name!r} must end in .csv, .xlsx or .jsonl")
    return writers[target.suffix.lower()]


def _json(value: object) -> str:
    return storable(_UNWRITABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False)))


def _write_json_lines(file: IO[bytes], rows: Iterable[Fields]) -> None:
    file.writelines(f"{_json(fields)}\n".encode() for fields in rows)


def _sheet(rows: Iterable[Fields]) -> Iterator[list[str]]:
    """A cell that a sheet would run, or not give back as it is, is written as JSON and named in `json_cells`."""
    yield [*COLUMNS, "json_cells"]
    for fields in rows:
        cells = {name: "" if value is None else value for name, value in fields.items()}
        cells["normalize"] = _json(fields["normalize"])
        quoted = [name for name, value in cells.items() if not _is_plain(value)]
        yield [*(_json(value) if name in quoted else value for name, value in cells.items()), " ".join(quoted)]


def _is_plain(value: object) -> bool:
    return isinstance(value, str) and value == tidy(value) and not (_FORMULA.match(value) or _UNWRITABLE.search(value))


def _write_csv(file: IO[bytes], rows: Iterable[Fields]) -> None:
    # Excel needs the byte-order mark. The quotes keep it from starting a cell at a semicolon.
    with io.TextIOWrapper(file, "utf-8-sig", newline="") as text:
        csv.writer(text, quoting=csv.QUOTE_ALL).writerows(_sheet(rows))


def _write_xlsx(file: IO[bytes], rows: Iterable[Fields]) -> None:
    from openpyxl import Workbook  # slow to import
    from openpyxl.cell import WriteOnlyCell

    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet("answers")
    sheet.freeze_panes = "A2"
    sheet.column_dimensions["A"].width = sheet.column_dimensions["B"].width = 60
    try:
        for number, texts in enumerate(_sheet(rows), 1):
            if number > LAST_SHEET_ROW or max(map(len, texts)) > _XLSX_CELL_CHARS:
                raise ValueError(f"xlsx has no room for the entry for {texts[0][:40]!r}: export to .csv or .jsonl")
            cells = [WriteOnlyCell(sheet, text or None) for text in texts]
            for cell in cells:
                cell.data_type, cell.number_format = "s", "@"  # else #N/A is an error, and an edited 08001 a number
            sheet.append(cells)
    finally:
        workbook.save(file)  # this also removes openpyxl's own temporary file
