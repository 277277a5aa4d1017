"""The one reader of files of questions: CSV, TSV, xlsx and JSON Lines, as people save them."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, cast

from .._rules.limits import MAX_TEXT_CHARS, TooLargeError
from .._rules.normalize import normalize
from .._rules.policy import AnswerType, check_answer_type
from .._rules.values import Answer, is_empty, to_json
from . import limits
from .columns import Columns, Row, tidy
from .dates import DateOrder, read_dates
from .limits import FileError, check_limit
from .text_files import STARTS_AS_JSON, decode, read_delimited, read_json

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
NO_PARAMS = "none"
ROUTE_ROLES = ("task", "model", "prompt_version", "params_digest")
# What every command reads.
COMMON_ROLES = (
    *("question", "answer", "label", "category", "answer_type", "valid_until", "scope", "normalize", "json_cells"),
    *ROUTE_ROLES,
)
_ZIP, _OLD_OFFICE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_TIME_OF_DAY = re.compile(r"\d\d?(?:[:.h]\d\d(?!\d|\.\d{4})| ?[ap]\.?m)", re.IGNORECASE)


@dataclass(frozen=True)
class TableFile:
    """A file, and what the operator said about how to read it."""

    path: Path
    columns: Mapping[str, str] = field(default_factory=dict)  # a role, and its name here; "" to ignore the column
    sheet: str | None = None
    encoding: str | None = None
    date_order: DateOrder | None = None


@dataclass(slots=True)
class Record:
    """One row. A field is None where its cell is empty or the file has no such column."""

    row: int
    question: str
    value: Any  # the answer, else the label
    label: str | None  # as it is compared
    only_label: bool
    category: str | None
    answer_type: AnswerType | None
    scope: str | None
    task: str | None
    language: str | None
    model: str | None
    prompt_version: str | None
    params_digest: str | None
    normalize: bool
    valid_until: datetime | None = None
    time: datetime | None = None

    @property
    def lacks(self) -> str | None:
        """What the row has none of, of the two things that it must have."""
        return "question" if not self.question else "answer" if is_empty(self.value) else None

    def answer(self, answer_type: AnswerType | None = None, category: str | None = None) -> Answer:
        """The arguments stand in for empty cells."""
        return Answer(
            self.value,
            answer_type=self.answer_type or answer_type,
            category=self.category or category,
            valid_until=self.valid_until,
        )


@dataclass
class Contents:
    records: list[Record]
    unused_columns: list[str]
    notes: list[str]


def read(file: TableFile, roles: Iterable[str]) -> Contents:
    """Read the columns with these roles from the whole file, or raise `FileError`."""
    columns, notes = Columns(roles, file.columns), list[str]()
    check_limit(file.path.stat().st_size, limits.MAX_BYTES, "bytes")
    with file.path.open("rb") as stream:
        data = stream.read(limits.MAX_BYTES + 1)
    check_limit(len(data), limits.MAX_BYTES, "bytes")  # a pipe has no size beforehand
    if data.startswith(_OLD_OFFICE):
        raise FileError("it is an xls file or has a password: save it as xlsx or CSV, with no password")
    if data.startswith(_ZIP):
        from .workbook import read_workbook  # slow to import

        rows: Iterable[Row] = read_workbook(data, file.sheet, columns)
    else:
        text, notes = decode(data, file.encoding)
        is_json = file.path.suffix.lower() in JSON_SUFFIXES or STARTS_AS_JSON.match(text)
        rows = (read_json if is_json else read_delimited)(text, columns)
    return Contents(_records(rows, file.date_order), columns.unused, notes)


def _records(rows: Iterable[Row], order: DateOrder | None) -> list[Record]:
    records, deadlines, times = [], {}, {}
    for row in rows:
        records.append(_record(row))
        deadlines[row.number], times[row.number] = _name(row, "valid_until"), _time(row)
    check_limit(len(records), limits.MAX_ROWS, "rows")
    if not records:
        raise FileError("it has no rows of questions")
    valid_until, time = read_dates(deadlines, "valid_until", order), read_dates(times, "time", order)
    for record in records:
        record.valid_until, record.time = valid_until.get(record.row), time.get(record.row)
    return records


def _record(row: Row) -> Record:
    question, only_label = _exact(row, "question") or "", "answer" not in row.cells and "label" in row.cells
    if len(question) > MAX_TEXT_CHARS:
        raise FileError(f"the question is longer than {MAX_TEXT_CHARS:,} characters", row.number)
    answer_type = normalize(_name(row, "answer_type") or "") or None
    value, label = (_json_value(row, role) for role in ("label" if only_label else "answer", "label"))
    try:
        check_answer_type(answer_type)
    except ValueError as error:
        raise FileError(str(error), row.number) from None
    route = {role: _exact(row, role) for role in ("model", "prompt_version", "params_digest")}
    if digest := route["params_digest"]:  # in an export's row, what is blank is known to be blank
        route |= {"prompt_version": route["prompt_version"] or "", "params_digest": digest.replace(NO_PARAMS, "")}
    return Record(
        row.number,
        question,
        value,
        None if is_empty(label) else normalize(label) if isinstance(label, str) else to_json(label),
        only_label,
        answer_type=cast(AnswerType | None, answer_type),
        normalize=(_name(row, "normalize") or "").lower() != "false",
        **{role: _name(row, role) for role in ("category", "task", "language")},
        scope=_exact(row, "scope"),
        **route,
    )


def _json_value(row: Row, role: str) -> Any:
    try:
        to_json(value := row.cells.get(role))
    except TooLargeError as error:
        raise FileError(str(error), row.number) from None
    except TypeError:
        raise FileError(f"the {role} has NaN or Infinity in it, which JSON does not allow", row.number) from None
    return value


def _exact(row: Row, role: str) -> Any:
    value = row.cells.get(role)
    if isinstance(value, dict | list):
        raise FileError(f"the {role} must be text, not a JSON list or object", row.number)
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    return str(value) if str(value).strip() else None


def _name(row: Row, role: str) -> Any:
    return (text := _exact(row, role)) and tidy(text).replace("\xa0", " ")  # else `expire --category` would miss it


def _time(row: Row) -> str | None:
    date: str | None = _name(row, "date")
    time: str | None = _name(row, "time")
    return f"{date} {time}" if date and time and _TIME_OF_DAY.match(time) else time or date
