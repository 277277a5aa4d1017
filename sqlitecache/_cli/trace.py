"""`list` and `show`: look at entries, and at where an answer came from."""

from typing import Any

import click

from .._admin.corrections import check_names, select
from .._admin.tracing import answer_of, describe, trace
from .._rules.keys import ResultId
from .._rules.stored import Entry
from .._rules.text import span
from .common import db_option, examples, json_option, now, open_store
from .terminal import print_fields, print_json, print_table, say


@click.command("list", epilog=examples("list --category refunds --limit 50"))
@click.option("--category", help="Only this category.")
@click.option("--task", help="Only this task.")
@click.option("--model", help="Only this model.")
@click.option("--scope", help="Only this scope.")
@click.option("--all", "expired_too", is_flag=True, help="Include expired entries that the file still has.")
@click.option("--limit", type=click.IntRange(1, 10**9), metavar="N", default=20, help="Show this many. Default: 20.")
@db_option
@json_option
def list_entries(expired_too: bool, limit: int, db: str | None, as_json: bool, **names: str | None) -> None:
    """List live entries, the newest first."""
    store, selection, moment = open_store(db), select(**names), now()
    found = store.entries(selection, None if expired_too else moment, limit + 1)
    if not found:
        check_names(store, selection)
    described = [describe(entry, moment) for entry in found[:limit]]
    if as_json:
        print_json({"entries": described, "more": len(found) > limit})
    elif not found:
        say("No entries.")
    else:
        print_table(
            ["id", "task", "category", "hits", "ends in", "question", "answer"],
            [_row(entry, shown, moment) for entry, shown in zip(found, described, strict=False)],
            left=3,
            prose=2,
        )
        if len(found) > limit:
            say(f"These are the newest {limit:,}. --limit shows more.", err=True)


def _row(entry: Entry, described: dict[str, Any], moment: float) -> list[str]:
    left = span(entry.valid_until - moment) if described["live"] else "ended"
    return [entry.id, entry.task, entry.category or "-", f"{entry.hits:,}", left, entry.question, answer_of(described)]


@click.command(epilog=examples("show 3fa81c0e5b7d2946a1c07e55"))
@click.argument("id")
@db_option
@json_option
def show(id: str, db: str | None, as_json: bool) -> None:
    """Show an entry, or trace a served answer back to its entry.

    ID is a result's id, or one from `list` or `explain`.
    """
    result = ResultId.parse(id)
    traced = trace(open_store(db), result, now())
    if as_json:
        print_json(traced)
        return
    if traced["semantic"]:
        hit = traced["served"] or {"question": "(not on record)"}
        say("A semantic hit", bold=True)
        print_fields([("asked", hit["question"]), ("served at", hit.get("at")), ("verdict", hit.get("verdict"))])
        say()
        say("The entry it came from", bold=True)
    if traced["entry"]:
        _print_entry(traced["entry"])
    else:
        say(f"Entry {result.entry_id} has gone, and is no longer served.")
    if hits := traced["semantic_hits"]:
        say()
        say("Lately it also answered", bold=True)
        print_table(
            ["id", "served at", "verdict", "asked"],
            [[hit["id"], hit["at"], hit["verdict"] or "-", hit["question"]] for hit in hits],
            left=3,
            prose=1,
        )


def _print_entry(entry: dict[str, Any]) -> None:
    shown = entry | {"answer": answer_of(entry), "live": "yes" if entry["live"] else "no: it is no longer served"}
    shown |= {"negative": None, "tokens": entry.get("tokens") or None}
    print_fields((name.replace("_", " "), value) for name, value in shown.items())
