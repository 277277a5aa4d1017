"""`review`: a person judges a random sample of semantic hits."""

import itertools
import math
import sys
from collections import Counter
from collections.abc import Iterator

import click

from .._admin import corrections
from .._admin.corrections import check_names
from .._admin.tracing import answer_of, unreviewed
from .._rules.events import Event
from .._rules.keys import ResultId
from .._rules.text import counted
from .common import DURATION, db_option, examples, json_option, now, open_store
from .terminal import print_fields, print_json, say

_KEYS = {"r": "right", "y": "right", "w": "wrong", "n": "wrong", "s": "skip", "q": "quit"}


@click.command(epilog=examples("review --task faq --limit 10"))
@click.option("--task", help="Only this task's hits.")
@click.option("--since", type=DURATION, help="Only hits from this far back, such as 24h.")
@click.option("--limit", type=click.IntRange(1, 10**9), metavar="N", default=20, help="Show this many. Default: 20.")
@db_option
@json_option
def review(task: str | None, since: float | None, limit: int, db: str | None, as_json: bool) -> None:
    """Judge a random sample of semantic hits, one key each.

    Press r for right, w for wrong, s to skip and q to stop. Verdicts count in the wrong rate and teach the cache, and
    a wrong answer is not served to that question again. With --json it prints the sample and asks nothing.
    """
    store, selection = open_store(db, changing=not as_json), corrections.select(task=task)
    start = -math.inf if since is None else now() - since
    sample = list(itertools.islice(unreviewed(store, selection.task, start, now()), limit))
    if not sample:
        check_names(store, selection)
    if as_json:
        print_json({"hits": sample})
        return
    verdicts: Counter[str] = Counter()
    keys = _keys()
    for place, hit in enumerate(sample, 1):
        entry = hit["entry"]
        say(f"{place} of {len(sample)}  {entry['task']}  {hit['id']}", bold=True)
        print_fields([("asked", hit["question"]), ("stored for", entry["question"]), ("answer", answer_of(entry))])
        if (verdict := _ask(keys)) == "quit":
            break
        if verdict != "skip":
            corrections.judge(store, ResultId.parse(hit["id"]), Event(f"review_{verdict}"), now())
            verdicts[verdict] += 1
    summary = f"Reviewed {counted(verdicts.total(), 'hit')}: {verdicts['right']} right, {verdicts['wrong']} wrong."
    say(summary if sample else "No semantic hits are waiting for a review.")


def _ask(keys: Iterator[str]) -> str:
    click.echo("[r]ight  [w]rong  [s]kip  [q]uit: ", nl=False)
    verdict = next((_KEYS[key] for key in keys if key in _KEYS), "quit")
    click.echo(f"{verdict}\n")
    return verdict


def _keys() -> Iterator[str]:
    """Yield the keys pressed or piped in. A whole word, such as "wrong", counts as its first letter alone."""
    if sys.stdin.isatty():  # click.getchar would turn to the terminal even when the keys are piped in
        yield from map(str.lower, iter(click.getchar, ""))
    for word in (word for line in sys.stdin for word in line.lower().split()):
        yield from word[0] if word in (*_KEYS.values(), "yes") else word
