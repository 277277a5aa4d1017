"""Print for people and for programs. Customers' text passes through `safe`, so it never steers the terminal."""

import contextlib
import json
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence

import click
from rich.cells import cell_len, set_cell_size

from .._rules.text import UNSAFE, safe

_UNSAFE_IN_JSON = re.compile(f"(?!\n){UNSAFE.pattern}")
_GAP = "  "
_NARROWEST_TEXT, _WIDEST_TEXT = 16, 70  # cells


def say(text: str = "", *, err: bool = False, bold: bool = False) -> None:
    click.secho(safe(text), err=err, bold=bold or None)


def print_json(value: object) -> None:
    encoded = json.dumps(value, ensure_ascii=not (sys.stdout.encoding or "").lower().startswith("utf"), indent=2)
    click.echo(_UNSAFE_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", encoded))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, left: int = 1, prose: int = 0) -> None:
    """Print aligned columns: `left` names, then figures, then `prose` texts. Only the texts are ever shortened."""
    lines = [list(headers), *([safe(cell) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    fixed = len(headers) - prose
    if prose:
        room = (shutil.get_terminal_size().columns - sum(widths[:fixed]) - len(_GAP) * len(headers)) // prose
        limit = max(room, _NARROWEST_TEXT) if sys.stdout.isatty() else _WIDEST_TEXT
        widths[fixed:] = [min(width, limit) for width in widths[fixed:]]
    for number, line in enumerate(lines):
        cells = (_fit(cell, widths[place], right=left <= place < fixed) for place, cell in enumerate(line))
        say(_GAP.join(cells).rstrip(), bold=not number)


def print_fields(fields: Iterable[tuple[str, object]]) -> None:
    """Print names with their values in full, leaving out those that are None."""
    shown = [(safe(name), str(value)) for name, value in fields if value is not None]
    width = max((cell_len(name) for name, _ in shown), default=0)
    for name, value in shown:
        for number, line in enumerate(value.split("\n")):
            click.echo(click.style(_fit("" if number else name, width, right=False), bold=True) + _GAP + safe(line))


def _fit(cell: str, width: int, *, right: bool) -> str:
    if cell_len(cell) > width:
        return set_cell_size(cell, width - 1) + "…"
    padding = " " * (width - cell_len(cell))
    return padding + cell if right else cell + padding


@contextlib.contextmanager
def progress(label: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Show a bar on standard error, if that is a terminal. Yields a function that takes the steps just done."""
    from rich.console import Console  # slow to import, and most commands have no long work
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task(escape(safe(label)), total=total)
        yield lambda steps: bar.advance(task, steps)
