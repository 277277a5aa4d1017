"""Read JSON Lines, or one JSON array of objects. Values keep their types."""

import json
import re
from collections.abc import Iterator
from typing import Any

from .columns import Columns, Row
from .limits import MAX_COLUMNS, FileError

_STARTS_AS_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')
_ARRAY = re.compile(r"\s*\[")
_MAX_LAYOUTS = 1000


def looks_like_json(text: str) -> bool:
    return bool(_STARTS_AS_JSON.match(text))


def read_json(text: str, columns: Columns) -> Iterator[Row]:
    layouts: dict[tuple[str, ...], dict[str, int]] = {}
    for number, record in _records(text):
        if not isinstance(record, dict):
            raise FileError('it is not an object, such as {"question": "...", "answer": "..."}', number)
        names, values = tuple(record), list(record.values())
        if names not in layouts:
            if len(layouts) >= _MAX_LAYOUTS:
                layouts.clear()
            layouts[names] = _layout(names, columns, number)
        yield Row(number, {role: values[place] for role, place in layouts[names].items()})


def _layout(names: tuple[str, ...], columns: Columns, number: int) -> dict[str, int]:
    if len(names) > MAX_COLUMNS:
        raise FileError(f"it has more than {MAX_COLUMNS:,} keys", number)
    try:
        places = columns.match(names)
    except FileError as error:
        raise FileError(str(error), number) from None
    if not places:
        raise FileError(str(columns.no_header(names)), number)
    return places


def _records(text: str) -> Iterator[tuple[int, Any]]:
    if _ARRAY.match(text):
        yield from enumerate(_parse(text, 1), 1)
        return
    for number, line in enumerate(text.split("\n"), 1):
        if line := line.strip().lstrip("\ufeff"):  # files that were joined keep their byte-order marks
            yield number, _parse(line, number)


def _parse(text: str, number: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        raise FileError(f"it is not JSON with one object on each line ({cause})", number + error.lineno - 1) from None
    except RecursionError:
        raise FileError("its JSON is nested too deeply", number) from None
    except ValueError:
        raise FileError("it has a number with too many digits", number) from None
