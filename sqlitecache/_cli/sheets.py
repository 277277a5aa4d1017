"""`import` and `export`."""

from pathlib import Path
from typing import Any

import click

from .._admin import corrections
from .._rules.text import counted
from .common import db_option, examples, json_option, now, open_store
from .file_options import destination_options, existing_store, file_options, reading, say_remarks, say_where
from .terminal import print_json, progress, say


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
    from .._admin.destination import Destination
    from .._admin.importing import ROLES, plan_import
    from .._tables.reader import read

    with reading(options) as source:
        contents = read(source, ROLES)
        store = existing_store(db)
        plan = plan_import(contents, store, Destination(**options), now(), duplicates)
    if dry_run:
        figures = plan.preview()
    else:
        with progress("Importing", len(plan.rows)) as advance:
            figures = plan.run(open_store(db, create=True), advance, exact_only=exact_only)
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
    from .._admin import exporting

    with progress("Exporting"):
        figures = exporting.export(
            open_store(db), corrections.select(**names), target, now(), scoped=with_scoped, overwrite=force
        )
    if as_json:
        return print_json(figures | {"file": str(target)})
    say(f"Exported {counted(figures['exported'], 'answer')} to {target}.")
    if left_out := figures["scoped_left_out"]:
        say(f"Left out {counted(left_out, 'answer')} with a scope; --with-scoped includes them.")
    return None
