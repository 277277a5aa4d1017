"""`stats`: what the cache saved, and how often it was wrong."""

from typing import Any

import click

from .._admin.corrections import check_names, select
from .._reports.statistics import Statistics, window_start
from .._rules.events import HITS
from .._rules.text import counted, interval, latency, miss_reasons, moment, percent
from .common import DURATION, db_option, examples, json_option, now, open_store
from .terminal import print_fields, print_json, print_table, say

Rows = list[tuple[str, dict[str, Any]]]


@click.command(epilog=examples("stats --since 24h", "stats --task faq --by-category"))
@click.option("--since", type=DURATION, help="Count only this far back, such as 24h. Default: all 90 days kept.")
@click.option("--task", help="Show only this task.")
@click.option("--by-category", is_flag=True, help="Add a row for each category.")
@db_option
@json_option
def stats(since: float | None, task: str | None, by_category: bool, db: str | None, as_json: bool) -> None:
    """Show calls saved, wrong answers, latency and why requests missed."""
    store, start, selection = open_store(db), window_start(now(), since), select(task=task)
    figures = Statistics().with_store(store, now(), start).figures(task=selection.task, by_category=by_category)
    if not figures["tasks"]:
        check_names(store, selection)
    if as_json:
        print_json(figures)
    elif not figures["tasks"]:
        say("No requests yet." if since is None else f"No requests since {moment(start)}.")
    else:
        if since is not None:
            say(f"Since {moment(start)}")
            say()
        _print(figures)


def _print(figures: dict[str, Any]) -> None:
    rows: Rows = []
    for task, of_task in figures["tasks"].items():
        rows.append((task, of_task))
        rows += [(f"  {name or '(no category)'}", row) for name, row in of_task.get("categories", {}).items()]
    _print_savings([*rows, ("total", figures["total"])])
    say()
    _print_wrong_answers([*rows, ("total", figures["total"])])
    if missed := [(name, miss_reasons(row["misses"])) for name, row in rows if row["model_calls"]]:
        say()
        say("Why requests missed", bold=True)
        print_fields((name, ", ".join(f"{why} {n:,}" for why, n in reasons)) for name, reasons in missed)
    notes = [note for task, of_task in figures["tasks"].items() for note in _notes(task, of_task)]
    if "no_search" in figures:
        notes.append(f"There are no semantic hits: {figures['no_search']}.")
    if notes:
        say()
        for note in notes:
            say(note)


def _print_savings(rows: Rows) -> None:
    print_table(
        ["task", "requests", *HITS, "model calls", "saved", "entries", "P50", "P95"],
        [
            [
                name,
                *(f"{row[count]:,}" for count in ("requests", *HITS, "model_calls")),
                percent(row["saved"] if row["requests"] else None),
                f"{row['entries']:,}",
                latency(row["p50_ms"]),
                latency(row["p95_ms"]),
            ]
            for name, row in rows
        ],
    )


def _print_wrong_answers(rows: Rows) -> None:
    print_table(
        ["task", "wrong rate", "95% interval", "budget", "audits wrong", "reviews wrong", "complaints", "tokens saved"],
        [
            [
                name,
                percent(row["wrong_rate"]),
                interval(row["wrong_rate_interval"]),
                percent(row["max_error"]),
                *(f"{row[f'{kind}_wrong']:,} of {row[kind]:,}" if row[kind] else "-" for kind in ("audits", "reviews")),
                f"{row['complaints']:,}",
                f"{row['tokens_saved']:,}" if row["tokens_saved"] else "-",
            ]
            for name, row in rows
        ],
    )


def _notes(task: str, figures: dict[str, Any]) -> list[str]:
    notes = []
    if figures["learning"]:
        notes.append(f"{task} is still learning what is safe to reuse. For now it serves exact repeats only.")
    if changed := figures["answers_changed"]:
        notes.append(f"{task}: the model has changed its answer to {counted(changed, 'topic')}. The old one has ended.")
    if scoped := figures["scoped_to_user"]:
        notes.append(f"{task}: {counted(scoped, 'request')} named an end user, and so shared no answers with others.")
    if unshared := figures["looked_personal"] + figures["held_for_details"]:
        notes.append(
            f"{task}: {counted(unshared, 'answer')} looked personal or held rare details, and went to no one else."
            ' Declare answer_type="personal" with a scope, or "factual" or "open" if they suit everyone.'
        )
    if timely := figures["timely"]:
        notes.append(f"{task}: {counted(timely, 'answer')} tied to the moment ended early. A ttl overrides that.")
    if differed := figures["rechecks_differed"]:
        notes.append(f"{task}: {counted(differed, 're-check')} found another answer, and stopped a popular entry.")
    for fault, part in (("file_faults", "cache file"), ("semantic_faults", "semantic tier"), ("model_errors", "model")):
        if figures[fault]:
            notes.append(f"{task}: the {part} failed {counted(figures[fault], 'time')}. The bot's log has the cause.")
    return notes
