"""The report: one HTML page with no script, and nothing to fetch."""

from importlib import resources

import jinja2

from .._rules import text
from .._rules.policy import DAY, HOUR
from .._stores import Store
from .._stores.interface import KEEP_HOURLY_STATISTICS
from .alerts import find_alerts
from .charts import Axis, savings_chart, wrong_chart
from .statistics import Statistics, timelines, window_start

_ROWS = 10
_SOON = 2 * DAY
_MAX_CHARS = 160


def render(store: Store, name: str, now: float, length: float) -> str:
    """Return the page for the last `length` seconds."""
    start = window_start(now, length)
    figures = Statistics().with_store(store, now, start).figures()
    first = min((period for periods in timelines(store, start).values() for period in periods), default=int(now))
    step = HOUR if now - first <= KEEP_HOURLY_STATISTICS else DAY
    axis, by_task = Axis(first - first % step, now, step), timelines(store, start, step)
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
        alerts=find_alerts(store, now),
        **store.highlights(start, now, now + _SOON, _ROWS)._asdict(),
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
