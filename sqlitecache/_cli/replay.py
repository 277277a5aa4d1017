"""`replay`: what a log would have saved, and warming a cache from it."""

from typing import TYPE_CHECKING, Any

import click

from .._rules.text import counted, interval, percent
from .common import examples, json_option, now, open_store
from .file_options import destination_options, existing_store, file_options, reading, say_remarks, say_where
from .terminal import print_json, print_table, progress, say

if TYPE_CHECKING:
    from .._admin.log import Log

_ONLY_WITH_INTO = ("model", "prompt_version", "route", "params", "category")
_HEADERS = ("mode", "questions", "exact", "semantic", "negative", "saved", "wrong", "wrong rate", "95% interval")


def _mode(typed: str) -> str | float:
    try:
        return typed if typed in ("verified", "off") else float(typed)
    except ValueError:
        raise click.BadParameter(f"{typed!r} is not verified, off, or a threshold such as 0.9") from None


def _share(typed: str) -> float:
    try:
        return float(typed[:-1]) / 100 if typed.endswith("%") else float(typed)
    except ValueError:
        raise click.BadParameter(f"{typed!r} is not a share, such as 0.02 or 2%") from None


@click.command(
    epilog=examples(
        "replay log.jsonl",
        "replay log.csv --mode verified --max-error 2% --seed 0",
        "replay log.jsonl --task classify --into bot.db",
    )
)
@click.option(
    "--mode",
    "modes",
    type=_mode,
    multiple=True,
    metavar="MODE",
    help="verified, off, or a fixed threshold. Repeatable. Default: verified, 0.88, 0.92 and 0.98.",
)
@click.option("--max-error", type=_share, metavar="SHARE", help="Verified mode's budget for wrong hits. Default: 1%.")
@click.option("--seed", type=int, help="Shuffle the rows with this seed. Default: by their times, else as they are.")
@click.option("--into", metavar="PATH", help="Teach this real cache, with the bot's settings, instead of reporting.")
@click.option("--serve", is_flag=True, help="With --into: make written answers live too, not labels alone.")
@destination_options
@file_options
@json_option
def replay(into: str | None, serve: bool, seed: int | None, as_json: bool, **options: Any) -> None:
    """Try the cache on a log: calls saved, and wrong answers.

    FILE is CSV, TSV, xlsx or JSON Lines with the columns question and answer (task faq) or text and label (task
    classify), and optionally task, language, time, answer_type and scope. It runs through a scratch cache for each
    mode, and no model is called.
    """
    from .._admin.log import ROLES, as_log
    from .._tables.reader import read

    trial = {name: value for name in ("modes", "max_error") if (value := options.pop(name)) not in (None, ())}
    if into is not None and trial:
        raise click.UsageError("--into takes the mode and the budget from the bot: leave out --mode and --max-error")
    if into is None and (serve or any(options[name] is not None for name in _ONLY_WITH_INTO)):
        raise click.UsageError("--serve, --model, --prompt-version, --route, --params and --category need --into")
    with reading(options) as source:
        log = as_log(read(source, ROLES), seed)
        figures = _compare(log, trial, options) if into is None else _warm(log, into, serve, options)
    if as_json:
        print_json(figures)
    else:
        (_print_comparison if into is None else _print_warming)(figures)
        say_remarks(figures)


def _compare(log: "Log", trial: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    from .._admin.replaying import Replay, Trial

    shared = {name: value for name, value in options.items() if name not in _ONLY_WITH_INTO}
    run = Replay(log, Trial(**trial, **shared), now())
    with progress("Replaying", len(run.records)) as advance:
        return run.run(advance)


def _warm(log: "Log", into: str, serve: bool, options: dict[str, Any]) -> dict[str, Any]:
    from .._admin.destination import Destination
    from .._admin.warming import plan_warming

    store = existing_store(into)
    plan = plan_warming(log, store, Destination(**options), now(), serve=serve)
    with progress("Warming", len(plan.items)) as advance:
        return plan.run(open_store(into, create=True), advance)


def _print_comparison(figures: dict[str, Any]) -> None:
    for name, task in figures["tasks"].items():
        languages = task["languages"]
        say(f"Task {name}" + (f" ({next(iter(languages))})" if len(languages) == 1 else ""), bold=True)
        groups = {"all": task["modes"], **languages}
        if len(languages) == 1:
            print_table(_HEADERS, _lines(task["modes"]))
        else:
            lines = ([language, *line] for language, modes in groups.items() for line in _lines(modes))
            print_table(("language", *_HEADERS), lines, left=2)
        _explain(task)
        say()
    if len(figures["tasks"]) > 1:
        say("All tasks", bold=True)
        print_table(_HEADERS, _lines(figures["total"]))
        say()
    say("Wrong: semantic hits that differ from the log's own answer or label.")
    if figures["languages_guessed"]:
        say("Languages were guessed from the questions; a language column names them.")
    if not figures["timed"]:
        say("The clock stood still, so nothing expired. It follows a time column, unless the rows are shuffled.")


def _lines(modes: dict[str, Any]) -> list[list[str]]:
    return [
        [
            mode,
            *(f"{outcome[name]:,}" for name in ("requests", "exact", "semantic", "negative")),
            percent(outcome["saved"]),
            f"{outcome['wrong']:,}",
            percent(outcome["wrong_rate"]),
            interval(outcome["wrong_rate_interval"]),
        ]
        for mode, outcome in modes.items()
    ]


def _explain(task: dict[str, Any]) -> None:
    if task["learning"]:
        say("Verified mode is still learning: it serves nothing until it has seen enough. Try a longer log.")
    elif task["exact_only"] and set(task["modes"]) != {"off"}:
        say("Only exact repeats can hit: the task's semantic tier is off, or it needs --answer-type label or factual.")
    elif "verified" in task["modes"]:
        say(f"Verified mode's budget is {percent(task['max_error'])} wrong.")
    if differing := max(outcome["exact_differing"] for outcome in task["modes"].values()):
        say(f"In {counted(differing, 'exact repeat')}, the log's own answer differs from its earlier one.")


def _print_warming(figures: dict[str, Any]) -> None:
    stored, live = figures["stored"], figures["live"]
    say(f"Learned from {stored:,} of {counted(figures['questions'], 'question')}.")
    if known := figures["questions"] - stored:
        say(f"The cache already knew {known:,}, or one like them.")
    say(f"{counted(live, 'answer')} can be served now.")
    if stored > live:
        say(
            f"{stored - live:,} only teach the semantic tier, being too old or, without --serve, not labels."
            " Reuse of each answer starts once the bot's model has given it again."
        )
    for task in figures["learning"]:
        say(f"Task {task!r} is still learning.")
    say_where(figures)
