"""Read a column of dates in the spellings that people use, and never guess between day and month."""

import contextlib
import functools
import re
import unicodedata
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta, timezone
from typing import Literal

from dateutil import parser

from .limits import FileError

DateOrder = Literal["dmy", "mdy"]

LATEST = datetime(3000, 1, 1, tzinfo=UTC)  # people write 9999-12-31 for "never", which not every platform can hold
_YEAR_LAST = re.compile(r"(\d\d?) ?([./-]) ?(\d\d?) ?\2 ?(\d{4}|\d\d)\b")
_YEAR_FIRST_IN_WORDS = re.compile(r"(\d{4}) ?[年년.] ?(\d\d?) ?[月월.] ?(\d\d?) ?[日일.]?")
_YEAR_FIRST_OR_MONTH_NAME = re.compile(r"^\d{4}|[a-z]{3}", re.IGNORECASE)
_ZONE_BEFORE_OFFSET = re.compile(r"(?:GMT|UTC) ?(?=[+-]\d)")  # dateutil reads GMT+2 as two hours west
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_LONGEST = 80  # characters


def read_dates(written: Mapping[int, str | None], column: str, order: DateOrder | None) -> dict[int, datetime]:
    """Turn each row's date into a moment. One with no zone is in local time, and a day begins at 00:00."""
    plain = {row: unicodedata.normalize("NFKC", text[: _LONGEST + 1]) for row, text in written.items() if text}
    order, moments = order or _order_shown(plain, column), {}
    for row, text in plain.items():
        try:
            moment = _parse(text if len(text) <= _LONGEST else "", order)
            moments[row] = LATEST if moment.year >= LATEST.year else moment.astimezone(UTC)
        except (ValueError, ArithmeticError, OSError):
            examples = "2031-03-24 or 2031-03-24 17:00+01:00"
            raise FileError(f"the {column} {text!r} is not a full date, such as {examples}", row) from None
    return moments


def _order_shown(written: Mapping[int, str], column: str) -> DateOrder:
    """One date such as 24/03/2031 settles the order for its whole column."""
    shown: dict[DateOrder, str] = {}
    unclear = None
    for row, text in written.items():
        if found := _YEAR_LAST.match(text):
            first, second = int(found[1]), int(found[3])
            if (first > 12) != (second > 12):
                shown.setdefault("dmy" if first > 12 else "mdy", f"{text!r} in row {row}")
            elif first != second and first <= 12 and found[2] != ".":  # those who write dots put the day first
                unclear = unclear or (text, row)
    if len(shown) > 1:
        raise FileError(f"the {column} has the day first in {shown['dmy']}, but the month first in {shown['mdy']}")
    if unclear and not shown:
        text, row = unclear
        raise FileError(f"the {column} {text!r} could have the day or month first: pass --date-order dmy or mdy", row)
    return next(iter(shown), "dmy")


@functools.lru_cache
def _parse(text: str, order: DateOrder) -> datetime:
    if _NUMBER.fullmatch(text) and len(text.partition(".")[0]) != len("20310324"):
        return _from_number(float(text))
    if found := _YEAR_LAST.match(text):
        day, month = (found[1], found[3]) if order == "dmy" else (found[3], found[1])
        text = f"{found[4] if len(found[4]) == 4 else '20' + found[4]}-{month:0>2}-{day:0>2}{text[found.end() :]}"
    elif found := _YEAR_FIRST_IN_WORDS.match(text):
        text = f"{found[1]}-{found[2]:0>2}-{found[3]:0>2} {text[found.end() :]}".strip()
    with contextlib.suppress(ValueError):
        return datetime.fromisoformat(text)
    # dateutil fills in what is missing, and swaps a day and a month that do not fit.
    if not _YEAR_FIRST_OR_MONTH_NAME.search(text) or re.match(r"\d{4}\D(1[3-9]|[2-9]\d)\D", text):
        raise ValueError(text)
    one, other = (
        parser.parse(_ZONE_BEFORE_OFFSET.sub("", text), default=default, tzinfos=_zone)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 2))
    )
    if one != other:
        raise ValueError(text)
    return one


def _from_number(number: float) -> datetime:
    if 30_000 <= number < 100_000:  # a spreadsheet's count of days, from 1982 to 2173
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86400))
    for per_second in (1, 1e3, 1e6, 1e9):
        if 1e9 <= number / per_second < 1e10:
            return datetime.fromtimestamp(number / per_second, UTC)
    raise ValueError(number)


def _zone(name: str | None, offset: int | None) -> timezone | None:
    if name and offset is None:  # CST and its like name several zones
        raise ValueError(name)
    return None if offset is None else timezone(timedelta(seconds=offset))
