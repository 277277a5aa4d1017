"""`expire`, `wrong` and `erase`: stop answers from going out."""

import sys

import click

from .._admin import corrections
from .._admin.corrections import check_names
from .._admin.tracing import answer_of, describe
from .._rules.events import Event
from .._rules.keys import ResultId
from .._rules.stored import Selection
from .._rules.text import counted, iso, moment
from .common import DURATION, db_option, examples, json_option, now, open_store
from .terminal import print_fields, print_json, progress, say

_dry_run_option = click.option("--dry-run", is_flag=True, help="Count, and change nothing.")


@click.command(epilog=examples("expire --category refunds", "expire --category shipping --in 4h"))
@click.option("--category", help="The entries of this category.")
@click.option("--task", help="The entries of this task.")
@click.option("--model", help="The entries of this model.")
@click.option("--id", help="One entry. A result's id works too.")
@click.option("--in", "after", type=DURATION, default="0", help="End them after this long, such as 4h. Default: now.")
@_dry_run_option
@db_option
@json_option
def expire(after: float, dry_run: bool, db: str | None, as_json: bool, **names: str | None) -> None:
    """End entries now, or give them a new deadline.

    An entry must match every option. A running bot obeys on its next lookup, and does not store as fresh the answer to
    a model call that was under way. An entry that has ended is never revived, and a negative, personal or
    timely one is never prolonged.
    """
    selection, started = corrections.select(**names), now()
    if selection == Selection():
        raise click.UsageError("say what to expire with --category, --task, --model or --id")
    store = open_store(db, changing=not dry_run)
    if not (touched := corrections.expire(store, selection, after, started, dry_run=dry_run)):
        check_names(store, selection)
    deadline, how_many = started + after, counted(touched, "entry", "entries")
    if as_json:
        print_json({"entries": touched, "valid_until": iso(deadline), "dry_run": dry_run})
    elif after:
        say(f"{how_many} {'would' if dry_run else 'will'} end at {moment(deadline)}.")
    else:
        say(f"{'Would expire' if dry_run else 'Expired'} {how_many}.")


@click.command(epilog=examples("wrong 3fa81c0e5b7d2946a1c07e55-1b9e44d07c2a6f83"))
@click.argument("id")
@click.option("--withdraw", is_flag=True, help="Take the complaint back.")
@db_option
@json_option
def wrong(id: str, withdraw: bool, db: str | None, as_json: bool) -> None:
    """Report a served answer as wrong.

    For 30 days that answer is not served to that question, and the complaint counts against the entry it came from.
    """
    result, store = ResultId.parse(id), open_store(db, changing=True)
    if withdraw:
        withdrawn = store.withdraw(result)
        if as_json:
            print_json({"id": str(result), "withdrawn": withdrawn})
        else:
            say("Withdrawn: that answer may be stored again." if withdrawn else "There is no such complaint.")
        return
    origin = store.trace(result).origin
    entry, new = origin and describe(origin, now()), corrections.judge(store, result, Event.COMPLAINT, now())
    if as_json:
        print_json({"id": str(result), "new": new, "entry": entry})
        return
    say(f"{'Reported' if new else 'Reported before'}: that answer will not be served to that question again.")
    if not entry:
        say("The cache has no entry under that id. It has gone, or the id is mistyped.")
        return
    print_fields([("entry", entry["id"]), ("stored for", entry["question"]), ("answer", answer_of(entry))])
    if result.is_semantic and entry["live"]:
        say(f"The entry still answers its own question. If that is wrong too: sqlitecache wrong {result.entry_id}")


@click.command(epilog=examples("erase --scope customer-4711", 'erase --matching "ana@example.com" --dry-run'))
@click.option("--scope", help="Everything in this scope, also where it lies inside another.")
@click.option("--id", help="The question of a result or an entry, and the entry that answered it.")
@click.option("--matching", metavar="TEXT", help="Whatever has TEXT in its question, answer, scope or category.")
@click.option("--all", "everything", is_flag=True, help="Every entry and all that was learned. Statistics stay.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask before --all.")
@_dry_run_option
@db_option
@json_option
def erase(everything: bool, yes: bool, dry_run: bool, db: str | None, as_json: bool, **whose: str | None) -> None:
    """Remove a customer's words from the file for good.

    It covers entries, vectors, evidence and samples, and rewrites the file so that the bytes are gone from it and from
    its log. A running bot keeps answering meanwhile. Backups, exports and reports are not touched.
    """
    if sum(value is not None for value in whose.values()) + everything != 1:
        raise click.UsageError("say what to erase with exactly one of --scope, --id, --matching and --all")
    store = open_store(db, changing=not dry_run)
    if everything and not (yes or dry_run) and sys.stdin.isatty():
        click.confirm("Erase every entry, and all that the cache has learned?", abort=True, err=True)
    with progress("Erasing"):
        erased = corrections.erase(store, now(), **whose, all=everything, dry_run=dry_run)
    if as_json:
        print_json(erased._asdict() | {"dry_run": dry_run})
    else:
        say(
            f"{'Would erase' if dry_run else 'Erased'} {counted(erased.entries, 'entry', 'entries')},"
            f" {counted(erased.examples, 'example')} and {counted(erased.samples, 'sample')} of semantic hits."
        )
        if store.remote and not dry_run:
            say("Redis's snapshots and append-only files still hold them: run BGREWRITEAOF and BGSAVE on each server.")
