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
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? *", re.IGNORECASE)
_DOTTED_TIME = re.compile(r"(?<=[ T,])\d\d?\.\d\d(?:\.\d\d)?(?![\d.])")
_CLOCK = re.compile(
    r"(?:\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?|\d\d?h(?:\d\d)?|\d\d?(?= ?[ap]\.?m)|(?<=\dT)\d{4,6})(?: ?[ap]\.?m\.?)?"
    r"(?: ?(?:\+\d\d?|-1[0-2]|-0?\d)(?::?\d\d)?)?",  # no zone is further west, so 09:00-17:00 is not taken for one
    re.IGNORECASE,
)
_MONTH = r"\D*(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\D*"
_DAY = re.compile(
    rf"(?:\d{{8}}|\d{{4}}\D(?:0?\d|1[0-2])\D\d\d?|\D*\d+{_MONTH}\d+|{_MONTH}\d\d?\D+\d+)[^\d+-]*", re.IGNORECASE
)
_ZONE_BEFORE_OFFSET = re.compile(r"(?:GMT|UTC) ?(?=[+-]\d)")  # dateutil reads GMT+2 as two hours west
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_LONGEST = 80  # characters


def read_dates(written: Mapping[int, str | None], column: str, order: DateOrder | None) -> dict[int, datetime]:
    """Turn each row's date into a moment. One with no zone is in local time, and a day begins at 00:00."""
    plain = {row: _plain(text) for row, text in written.items() if text}
    order, moments = order or _order_shown(plain, column), {}
    for row, text in plain.items():
        try:
            moment = _parse(text, order)
            moments[row] = LATEST if moment.year >= LATEST.year else moment.astimezone(UTC)
        except (ValueError, ArithmeticError, OSError):
            text, examples = str(written[row])[:_LONGEST], "2031-03-24 or 2031-03-24 17:00+01:00"
            raise FileError(f"the {column} {text!r} is not a full date, such as {examples}", row) from None
    return moments


def _plain(text: str) -> str:
    words = unicodedata.normalize("NFKC", text).split() if len(text) <= _LONGEST else []
    return _WEEKDAY.sub("", " ".join(word for word in words if word != "-"))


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
    text = _DOTTED_TIME.sub(lambda time: time[0].replace(".", ":"), _ZONE_BEFORE_OFFSET.sub("", text))
    # The parsers fill in what is missing and make something of any spare number, so they get one day and one time.
    if not _DAY.fullmatch(_CLOCK.sub(" ", text, count=1).strip()):
        raise ValueError(text)
    with contextlib.suppress(ValueError):  # the usual form in a log, and far quicker
        return datetime.fromisoformat(text)
    moment = parser.parse(re.sub(r",(?=\d{4}(?: |$))", " ", text), default=datetime.min, tzinfos=_zone)
    if moment.year == datetime.min.year:
        raise ValueError(text)
    return moment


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
