"""A workbook's cell as the text that a spreadsheet shows."""

import datetime
import re
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from openpyxl.utils.escape import unescape

from .columns import Cell, Unreadable

_FORMAT_PART = re.compile(r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].|([#0][#0,]*(?:\.[#0]+)?)|(.)')
_UNPLAIN_FORMAT = Unreadable("is a number in a format that cannot be copied: format the cell as text")


def cell_text(cell: Any) -> Cell:
    value = cell.value
    if value is None:
        return ""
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
