"""Read JSON Lines, or one JSON array of objects. Values keep their types."""

import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

from .._rules.limits import MAX_NESTING
from . import limits
from .columns import Columns, Row
from .decoding import Text
from .limits import FileError, check_limit

_STARTS_AS_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')
_ARRAY = re.compile(r"\s*\[\s*")
_AFTER_ITEM = re.compile(r"\s*(?:,\s*(?=\S)|(?=\]))")
_DECODER = json.JSONDecoder()
_MAX_LAYOUTS = 1000


def looks_like_json(text: Text) -> bool:
    return bool(_STARTS_AS_JSON.match(text.head))


def read_json(text: Text, columns: Columns) -> Iterator[Row]:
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
    try:
        places = columns.match(names)
    except FileError as error:
        raise FileError(str(error), number) from None
    if not places:
        raise FileError(str(columns.no_header(names)), number)
    return places


def _records(text: Text) -> Iterator[tuple[int, Any]]:
    """Count the rows first, which keeps nothing, so that too many are refused cheaply."""
    start = _ARRAY.match(text.head)
    rows = _items(text, start.end()) if start else _lines(text)
    check_limit(sum(1 for _ in itertools.islice(rows, limits.MAX_ROWS + 1)), limits.MAX_ROWS, "rows")
    return _items(text, start.end()) if start else ((number, _parse(line, number)) for number, line in _lines(text))


def _lines(text: Text) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(text.lines(), 1):
        if line := line.strip().lstrip("\ufeff"):  # files that were joined keep their byte-order marks
            yield number, line


def _parse(line: str, number: int) -> Any:
    try:
        return json.loads(line)
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        raise FileError(f"it is not JSON with one object on each line ({cause})", number) from None
    except (RecursionError, ValueError) as error:
        raise _too_much(error, number) from None


def _items(text: Text, at: int) -> Iterator[tuple[int, Any]]:
    """Yield the items of an array that starts at `at`, with little more than one of them in memory."""
    pieces = text.pieces()
    window, number = next(pieces), 1
    while not window.startswith("]", at):
        try:
            item, end = _DECODER.raw_decode(window, at)
            if not (after := _AFTER_ITEM.match(window, end)):
                raise json.JSONDecodeError("Expecting ',' or ']'", window, end)
        except json.JSONDecodeError as error:  # perhaps only because the window ends inside the item
            piece, cause = next(pieces, ""), error.msg.removesuffix(" at")
            if len(window) - at > limits.MAX_LINE_CHARS:
                size = f"{limits.MAX_LINE_CHARS:,} characters"
                raise FileError(f"it is over the limit of {size} in a row, or is not JSON ({cause})", number) from None
            if not piece:
                raise FileError(f"it is not JSON ({cause})", number) from None
            window, at = (window[at:] + piece).lstrip(), 0
        except (RecursionError, ValueError) as error:
            raise _too_much(error, number) from None
        else:
            yield number, item
            at, number = after.end(), number + 1
    if any(piece.strip() for piece in itertools.chain([window[at + 1 :]], pieces)):
        raise FileError("it is not JSON with one object on each line, nor one array: something follows the closing ]")


def _too_much(error: Exception, number: int) -> FileError:
    if isinstance(error, RecursionError):
        return FileError(f"its JSON is nested more than {MAX_NESTING} deep", number)
    return FileError("it has a number with too many digits", number)
