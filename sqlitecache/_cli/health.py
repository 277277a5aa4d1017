"""`check`, `backup` and `copy`."""

import contextlib
from pathlib import Path

import click

from .._rules.stored import Health
from .._stores import StoreError, store_at
from .common import PATIENCE, db_option, examples, json_option, now, open_store
from .terminal import print_json, progress, say


@click.command(epilog=examples("check --db bot.db"))
@db_option
@json_option
def check(db: str | None, as_json: bool) -> None:
    """Check the file, its answers and its vectors for damage.

    It is safe beside a running bot. The exit code is 1 if anything is wrong.
    """
    try:
        found = open_store(db).check()
    except StoreError as error:
        if not as_json:
            raise
        found = Health([str(error)])
    if as_json:
        print_json({"ok": not found.problems, **found._asdict()})
    elif found.problems:
        for problem in found.problems:
            say(f"Problem: {problem}")
    else:
        vectors = (
            "vectors not checked, as sqlite-vec is missing" if found.vectors is None else f"{found.vectors:,} vectors"
        )
        say(f"The cache is sound: {found.entries:,} entries, {vectors}.")
    if found.problems:
        raise click.exceptions.Exit(1)


@click.command(epilog=examples("backup backups/bot-monday.db --db bot.db"))
@click.argument("target", type=click.Path(readable=False, path_type=Path))
@click.option("--force", is_flag=True, help="Replace TARGET if it exists.")
@db_option
@json_option
def backup(target: Path, force: bool, db: str | None, as_json: bool) -> None:
    """Copy the cache to TARGET, even while a bot is using it.

    The copy is one snapshot, readable by its owner only. To restore it, move it to the cache's path.
    """
    target = target.expanduser().absolute()
    open_store(db).back_up(target, overwrite=force)
    size = target.stat().st_size
    if as_json:
        print_json({"path": str(target), "bytes": size})
    else:
        say(f"Copied the cache to {target} ({size:,} bytes).")


@click.command(epilog=examples("copy redis://cache.internal:6379/0 --db bot.db"))
@click.argument("url")
@db_option
@json_option
def copy(url: str, db: str | None, as_json: bool) -> None:
    """Copy the file to a new cache on Redis, with what it has learned.

    Live answers, examples, complaints and expired categories go along; statistics do not. The file is left as it is.
    """
    source = open_store(db)
    with contextlib.closing(store_at(url, create=True, patience=PATIENCE)) as target, progress("Copying"):
        target.fill(source.contents(now()), now())
        _, entries, vectors = target.check()
    if as_json:
        print_json({"path": target.path, "entries": entries, "vectors": vectors})
    else:
        say(f"Copied {entries:,} entries and {vectors:,} vectors to {target.path}.")
        if target.no_search:
            say(f"Note: {target.no_search}.")
