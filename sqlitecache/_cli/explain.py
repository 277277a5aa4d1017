"""`explain`: what the cache would do with a text, and why."""

from typing import Any

import click

from .._admin import explanation
from .._admin.routes import find_route
from .._admin.tracing import answer_of
from .common import db_option, examples, json_option, now, open_store
from .terminal import print_fields, print_json, print_table, progress, say

_MARKS = {True: "pass", False: "miss", None: "-   "}
_OUTCOMES = {
    "exact": "An exact hit",
    "negative": "A negative hit, which serves the task's fallback",
    "semantic": "A semantic hit",
    "model": "A model call",
    "unknown": "Not an exact hit",
}


@click.command(epilog=examples('explain "How do I get a refund?" --task faq'))
@click.argument("text")
@click.option("--task", required=True, help="The task that the bot would ask under.")
@click.option("--scope", help="The scope that the bot would pass.")
@click.option("--model", help="Needed only if the task uses several.")
@click.option("--prompt-version", help="Needed only if the task uses several.")
@click.option("--params", metavar="JSON", help="Needed only if the task uses several sets.")
@click.option(
    "--route", metavar="NAME", help="One of the ways in which the bot calls the task, as an error lists them."
)
@db_option
@json_option
def explain(text: str, task: str, scope: str | None, db: str | None, as_json: bool, **choice: str | None) -> None:
    """Show what would be served for a text, and why.

    It changes nothing. The model, prompt version, parameters and policy are those that the bot uses.
    """
    store = open_store(db)
    route = find_route(store, task, **choice)
    with progress("Searching"):
        explained = explanation.explain(store, route, text, scope, now())
    if as_json:
        print_json(explained)
    else:
        _print(explained)


def _print(explained: dict[str, Any]) -> None:
    print_fields([("normalised", explained["normalized"]), ("route", explained["route"])])
    say()
    print_fields((check["name"], f"{_MARKS[check['passed']]}  {check['why']}") for check in explained["checks"])
    if explained["nearest"]:
        say()
        print_table(
            ["nearest entries", "live", "cosine", "question", "answer"],
            [
                [
                    near["id"],
                    "yes" if near["live"] else "no",
                    f"{near['cosine']:.3f}",
                    near["question"],
                    answer_of(near),
                ]
                for near in explained["nearest"]
            ],
            left=2,
            prose=2,
        )
    say()
    reason = explained["reason"].rstrip(".")
    say(f"{_OUTCOMES[explained['source']]}: {reason[:1].lower()}{reason[1:]}.", bold=True)
    if entry := explained["entry"]:
        print_fields([("id", explained["id"]), ("stored for", entry["question"]), ("answer", answer_of(entry))])
    for caveat in explained["caveats"]:
        say(f"Note: {caveat}")
