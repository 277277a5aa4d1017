"""`import` and `export`, and the options of every command that reads a file of questions."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, get_args

import click

from .._cache import operations
from .._reports.text import counted
from .._rules.policy import AnswerType
from .._store import Store
from .._store.connections import default_path
from .common import DURATION, db_option, examples, json_option, now, open_store
from .terminal import print_json, progress, say

if TYPE_CHECKING:
    from .._reports.files.reader import Source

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
def reading(options: dict[str, Any]) -> Iterator["Source"]:
    """Take the file's options out of `options`, and name the file in any error about it."""
    from .._reports.files.limits import FileError
    from .._reports.files.reader import Source

    source = Source(*map(options.pop, ("path", "columns", "sheet", "encoding", "date_order")))
    try:
        yield source
    except FileError as error:
        raise ValueError(f"{source.path.name}: {error}") from error


def existing_store(db: str | None) -> Store | None:
    """Open the cache if there is one. A new one is made only once the file of questions has passed its checks."""
    path = Path(default_path() if db is None else db).expanduser()
    return open_store(db) if path.exists() and (path.is_dir() or path.stat().st_size) else None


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


@click.command(
    "import",
    epilog=examples("import faq.xlsx --task faq --ttl 30d", "import faq.csv --task faq --column question=Frage"),
)
@destination_options
@file_options
@click.option(
    "--duplicates",
    type=click.Choice(["refuse", "first", "last"]),
    default="refuse",
    help="Which row wins when one question has two answers. Default: refuse the file.",
)
@click.option("--exact-only", is_flag=True, help="Load no embedder: the answers serve exact repeats only.")
@click.option("--dry-run", is_flag=True, help="Check the file, and change nothing.")
@db_option
@json_option
def import_(db: str | None, duplicates: Any, exact_only: bool, dry_run: bool, as_json: bool, **options: Any) -> None:
    """Load questions and answers from a sheet, all or nothing.

    FILE is CSV, TSV, xlsx or JSON Lines with the columns question and answer, and optionally category, answer_type,
    valid_until and scope. The answers go under the model, prompt version and parameters that the bot uses.
    """
    from .._reports.files.destination import Destination
    from .._reports.files.importing import ROLES, plan_import
    from .._reports.files.reader import read

    with reading(options) as source:
        contents = read(source, ROLES)
        store = existing_store(db)
        plan = plan_import(contents, store, Destination(**options), now(), duplicates)
    if dry_run:
        figures = plan.preview()
    else:
        with progress("Importing", len(plan.rows)) as advance:
            figures = plan.run(store or open_store(db, create=True), advance, exact_only=exact_only)
    if as_json:
        return print_json(figures | {"dry_run": dry_run})
    say(f"{'Would import' if dry_run else 'Imported'} {counted(figures['imported'], 'answer')}.")
    if figures["replaced"]:
        say(f"{figures['replaced']:,} replaced a different answer; other wordings of those questions keep theirs.")
    if figures["scoped"]:
        say(f"{figures['scoped']:,} can be served only inside a scope.")
    if not dry_run and (exact := figures["imported"] - figures["semantic"]):
        say(f"{exact:,} can serve exact repeats only.")
    say_where(figures)
    return say_remarks(figures)


@click.command(epilog=examples("export answers.xlsx --task faq", "export all.jsonl --with-scoped"))
@click.argument("target", metavar="FILE", type=click.Path(dir_okay=False, readable=False, path_type=Path))
@click.option("--task", help="Only this task.")
@click.option("--model", help="Only this model.")
@click.option("--category", help="Only this category.")
@click.option("--with-scoped", is_flag=True, help="Include the answers that belong to one customer, with their scope.")
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@db_option
@json_option
def export(target: Path, with_scoped: bool, force: bool, db: str | None, as_json: bool, **names: Any) -> None:
    """Write the live answers to a file that import reads back.

    FILE ends in .csv, .xlsx or .jsonl, and is readable by its owner only.
    """
    from .._reports.files import exporting

    with progress("Exporting"):
        figures = exporting.export(
            open_store(db), operations.select(**names), target, now(), scoped=with_scoped, overwrite=force
        )
    if as_json:
        return print_json(figures | {"file": str(target)})
    say(f"Exported {counted(figures['exported'], 'answer')} to {target}.")
    if left_out := figures["scoped_left_out"]:
        say(f"Left out {counted(left_out, 'answer')} with a scope; --with-scoped includes them.")
    return None
