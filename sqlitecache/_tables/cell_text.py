"""A workbook's cell as the text that a spreadsheet shows. Plain formats are copied, and all others refused."""

import datetime
import re
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from openpyxl.styles.numbers import BUILTIN_FORMATS, BUILTIN_FORMATS_MAX_SIZE
from openpyxl.utils.escape import unescape

from .columns import Cell, Unreadable

_SECTION = re.compile(r'(?:^|;)((?:"[^"]*"|\\.|[^;])*)')  # for positive numbers, negative ones, zero and text
# What is shown as it stands (quoted or escaped text, a currency, a symbol), or else a colour or padding.
_LITERAL = re.compile(r'"([^"]*)"|\\(.)|\[\$([^\]-]*+)[^\]]*\]|([^\w"\\\[#?@*/.,])|\[[A-Za-z]+\d*\]|[_*].')
_VALUE = r"(?P<whole>[#0]+(?:,[#0]+)*)(?:\.(?P<decimals>[#0]+))?|(?i:general)|@|0\.0+E\+00"
_PLAIN = re.compile(
    rf"(?P<before>(?:{_LITERAL.pattern})*+)(?:(?P<value>{_VALUE})|\?*)(?P<after>(?:{_LITERAL.pattern})*+)"
)


def cell_text(cell: Any) -> Cell:
    """Keep the zeros of 08001, and the unit of 5% or 5 days: the bare value would be another answer."""
    value = cell.value
    if cell.data_type == "f":
        advice = "open the file in a spreadsheet and save it"
        return Unreadable(f"is a formula with no saved value in cell {cell.coordinate}: {advice}")
    if cell.data_type == "e":
        return Unreadable(f"is the spreadsheet error {value} in cell {cell.coordinate}")
    if value is None or value == "" or isinstance(value, bool):
        return "" if value is None else str(value).upper()
    sections = _SECTION.findall(cell.number_format)
    if isinstance(value, str):
        bare = unescape(value)
        shown = _copy(sections[-1], bare) if "@" in _LITERAL.sub("", sections[-1]) else bare
    elif isinstance(value, int | float):
        number = Decimal(f"{value:.15g}" if isinstance(value, float) else value)
        bare, shown = f"{number:f}", None if _is_regional(cell) else _number(sections, number)
    else:
        bare, shown = _moment(sections[0], value)
    why = f"has a format that cannot be copied in cell {cell.coordinate}: type it as text"
    return shown or Unreadable(why, bare)


def _is_regional(cell: Any) -> bool:
    """Some formats, such as Japanese dates, are saved as a number alone. openpyxl takes those for General."""
    format_id: int = cell.style_array.numFmtId
    return format_id < BUILTIN_FORMATS_MAX_SIZE and format_id not in BUILTIN_FORMATS


def _number(sections: list[str], value: Decimal) -> str | None:
    own = sections[1:2] if value < 0 else sections[2:3] if value == 0 else []
    usual = _copy(sections[0], abs(value))
    shown = _copy(own[0], abs(value)) if own and own != ["@"] else usual
    if not (usual and shown):
        return None
    return f"-{shown}" if value < 0 and shown == usual else shown  # red alone would not survive as a sign


def _copy(section: str, value: Decimal | str) -> str | None:
    if not (plain := _PLAIN.fullmatch(section)):
        return None
    before, after = (_LITERAL.findall(plain[side]) for side in ("before", "after"))
    if isinstance(value, Decimal):
        percent_signs = [symbol for *_, symbol in before + after].count("%")
        value = _digits(value.scaleb(2 * percent_signs), plain["whole"], plain["decimals"] or "")
    shown = "".join(map("".join, [*before, value if plain["value"] else "", *after]))
    return shown if plain["value"] else shown.strip()


def _digits(value: Decimal, whole: str | None, places: str) -> str:
    if not whole:
        return f"{value:f}"
    rounded = value.scaleb(len(places)).to_integral_value(ROUND_HALF_UP).scaleb(-len(places))
    integer, _, decimals = f"{rounded:{',' if ',' in whole else ''}.{len(places)}f}".partition(".")
    return f"{integer.zfill(whole.count('0'))}.{decimals.rstrip('0').ljust(places.count('0'), '0')}".rstrip(".")


def _moment(section: str, value: datetime.date | datetime.time | datetime.timedelta) -> tuple[str, str | None]:
    """Return the ISO form, and the same again if the sheet shows just that: no part hidden, and no words added."""
    if isinstance(value, datetime.timedelta):
        return str(value), None
    if isinstance(value, datetime.time):
        bare, needed = value.isoformat("seconds" if value.second else "minutes"), "h"
    else:
        bare = str(value).partition(".")[0].removesuffix(" 00:00:00")
        needed = "dmyh" if " " in bare else "dmy"
    words = any(char.isalnum() for literal in _LITERAL.findall(section) for char in "".join(literal))
    return bare, bare if not words and set(needed) <= set(_LITERAL.sub("", section).lower()) else None
