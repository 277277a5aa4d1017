"""What `import` and `replay` share: the options for a file of questions, and the account of where its rows went."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, get_args

import click

from .._rules.policy import AnswerType
from .._rules.text import counted
from .._stores import Store
from .common import DURATION, has_cache, open_store
from .terminal import say

if TYPE_CHECKING:
    from .._tables.reader import TableFile

F = TypeVar("F", bound=Callable[..., Any])


def _together(*options: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _renamed(_context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in pair for pair in pairs):
        raise click.BadParameter("write it as ROLE=NAME, such as question=Frage")
    return {role.strip().lower(): name.strip() for role, _, name in (pair.partition("=") for pair in pairs)}


file_options = _together(
    click.argument("path", metavar="FILE", type=click.Path(exists=True, dir_okay=False, path_type=Path)),
    click.option(
        "--column",
        "columns",
        metavar="ROLE=NAME",
        multiple=True,
        callback=_renamed,
        help="Your name for a column, such as question=Frage. With no NAME, the column is ignored. Repeatable.",
    ),
    click.option("--sheet", metavar="NAME", help="The sheet to read, if a workbook has several."),
    click.option("--encoding", metavar="NAME", help="Such as windows-1252. Default: detected."),
    click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="How to read a date like 03/04/2031."),
)
destination_options = _together(
    click.option("--task", help="The task that the rows are for."),
    click.option("--model", help="The bot's model. Needed only if the cache does not show it."),
    click.option("--prompt-version", help="The bot's prompt version, likewise."),
    click.option("--route", help="One of the choices listed when the bot calls a task in several ways."),
    click.option("--params", metavar="JSON", help="The bot's parameters, if it has not stored an answer yet."),
    click.option("--embedder", metavar="NAME", help="A sentence-transformers name or folder."),
    click.option("--ttl", type=DURATION, help="The answers' lifetime, such as 30d. Default: the task's."),
    click.option("--answer-type", type=click.Choice(get_args(AnswerType)), help="For the rows that name none."),
    click.option("--category", help="For the rows that name none."),
)


@contextlib.contextmanager
def reading(options: dict[str, Any]) -> Iterator["TableFile"]:
    """Take the file's options out of `options`, and name the file in any error about it."""
    from .._tables.limits import FileError
    from .._tables.reader import TableFile

    file = TableFile(*map(options.pop, ("path", "columns", "sheet", "encoding", "date_order")))
    try:
        yield file
    except FileError as error:
        raise ValueError(f"{file.path.name}: {error}") from error


def existing_store(db: str | None) -> Store | None:
    """Open the cache if there is one. A new one is made only once the file of questions has passed its checks."""
    return open_store(db) if has_cache(db) else None


def say_where(figures: dict[str, Any]) -> None:
    for route in figures["routes"][:5]:
        say(f"Task {route['task']!r}: {route['description']}{', as the bot calls it' * route['known']}.")
    if more := figures["routes"][5:]:
        say(f"And {counted(len(more), 'more route')}.")
    first, last = (f"{(figures[key] or '')[:16].replace('T', ' ')} UTC" for key in ("first_expiry", "last_expiry"))
    if figures["first_expiry"]:
        say(f"Live until {first}." if first == last else f"The first expires at {first}, and the last at {last}.")


def say_remarks(figures: dict[str, Any]) -> None:
    for skipped in figures["skipped"]:
        rows = ", ".join(map(str, skipped["rows"])) + ", …" * (skipped["count"] > len(skipped["rows"]))
        say(f"Skipped {counted(skipped['count'], 'row')} ({rows}): {skipped['reason']}.")
    for note in figures["notes"]:
        say(f"Note: {note}")
