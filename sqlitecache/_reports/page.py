"""The report: one HTML page with no script, and nothing to fetch."""

from importlib import resources

import jinja2

from .._cache.statistics import read_statistics, timelines, window_start
from .._rules import text
from .._rules.policy import DAY, HOUR
from .._store import Connection, highlights
from .._store.upkeep import KEEP_HOURLY_STATISTICS
from .alerts import find_alerts
from .charts import Axis, savings_chart, wrong_chart

_ROWS = 10
_SOON = 2 * DAY
_MAX_CHARS = 160


def render(db: Connection, name: str, now: float, length: float) -> str:
    """Return the page for the last `length` seconds."""
    start = window_start(now, length)
    figures = read_statistics(db, now, start).figures()
    first = min((period for periods in timelines(db, start).values() for period in periods), default=int(now))
    step = HOUR if now - first <= KEEP_HOURLY_STATISTICS else DAY
    axis, by_task = Axis(first - first % step, now, step), timelines(db, start, step)
    tasks = [
        {
            "name": task,
            "figures": of_task,
            "savings": savings_chart(axis, by_task.get(task, {})),
            "wrong": wrong_chart(axis, by_task.get(task, {}), of_task["max_error"]),
        }
        for task, of_task in sorted(figures["tasks"].items(), key=lambda pair: -pair[1]["requests"])
    ]
    return _template().render(
        name=name,
        start=first,
        now=now,
        soon=_SOON,
        total=figures["total"],
        tasks=tasks,
        alerts=find_alerts(db, now),
        questions=highlights.top_questions(db, start, _ROWS),
        misses=highlights.top_misses(db, start, _ROWS),
        expiring=highlights.expiring(db, now, now + _SOON, _ROWS),
    )


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"words": _words, "number": "{:,}".format, "share": "{:.4f}%".format}
    source = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    return environment.from_string(source, {"text": text})


def _words(words: str) -> str:
    # Direction marks are part of ordinary right-to-left typing, and harmless once the text is isolated.
    plain = words.translate(dict.fromkeys((0x061C, 0x200E, 0x200F)))
    return text.safe(plain if len(plain) <= _MAX_CHARS else f"{plain[:_MAX_CHARS]}…")
