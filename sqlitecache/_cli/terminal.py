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
_NARROWEST_TEXT, _WIDEST_TEXT = 16, 70  # cells


def say(text: str = "", *, err: bool = False, bold: bool = False) -> None:
    click.secho(safe(text), err=err, bold=bold or None)


def print_json(value: object) -> None:
    encoded = json.dumps(value, ensure_ascii=not (sys.stdout.encoding or "").lower().startswith("utf"), indent=2)
    click.echo(_UNSAFE_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", encoded))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, left: int = 1, prose: int = 0) -> None:
    """Print aligned columns: `left` names, then figures, then `prose` texts. Only the texts are ever shortened."""
    from rich.console import Console  # slow to import, and --json needs none of it
    from rich.table import Table
    from rich.text import Text

    lines = [[Text(safe(cell)) for cell in row] for row in (headers, *rows)]  # as Text, a cell is never markup
    fixed = len(headers) - prose
    taken = sum(max(line[place].cell_len for line in lines) for place in range(fixed)) + 2 * len(headers)
    room = max((shutil.get_terminal_size().columns - taken) // max(prose, 1), _NARROWEST_TEXT)
    table = Table(box=None, pad_edge=False)
    for place, header in enumerate(lines[0]):
        widest = None if place < fixed else room if sys.stdout.isatty() else _WIDEST_TEXT
        table.add_column(header, justify="right" if left <= place < fixed else "left", no_wrap=True, max_width=widest)
    for line in lines[1:]:
        table.add_row(*line)
    for number, parts in enumerate(Console(width=sys.maxsize).render_lines(table, pad=False)):
        say("".join(part.text for part in parts).rstrip(), bold=not number)


def print_fields(fields: Iterable[tuple[str, object]]) -> None:
    """Print names with their values in full, leaving out those that are None."""
    shown = [(safe(name), str(value)) for name, value in fields if value is not None]
    width = max((cell_len(name) for name, _ in shown), default=0)
    for name, value in shown:
        for number, line in enumerate(value.split("\n")):
            click.echo(f"{click.style(set_cell_size('' if number else name, width), bold=True)}  {safe(line)}")


@contextlib.contextmanager
def progress(label: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Show a bar on standard error, if that is a terminal. Yields a function that takes the steps just done."""
    from rich.console import Console  # slow to import, and most commands have no long work
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task(escape(safe(label)), total=total)
        yield lambda steps: bar.advance(task, steps)
