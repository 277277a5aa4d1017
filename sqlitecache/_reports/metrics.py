"""The figures of `stats` and `alerts` as Prometheus metrics. The only free text in a label is the task's name."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from .._rules.events import HITS
from .._rules.policy import DAY
from .._rules.text import spell_out
from .._stores import Store
from .alerts import RULES, find_alerts
from .statistics import Statistics, Tally, window_start

# A figure's name in `stats`, and its help.
_COUNTERS = {
    "requests": "Requests.",
    "model_calls": "Requests that went to the model.",
    "tokens_saved": "Tokens that hits would have cost.",
    "audits": "Would-be semantic hits that were checked against the model.",
    "audits_wrong": "Audits in which the model answered otherwise.",
    "reviews": "Semantic hits that a person reviewed.",
    "reviews_wrong": "Reviewed hits that were wrong.",
    "complaints": "Answers that were reported wrong.",
    "looked_personal": "Answers that were not shared because they looked like somebody's own.",
    "held_for_details": "Answers that were not shared because of details that few other questions got.",
    "timely": "Answers that were tied to the moment, and so kept until the next quarter hour.",
    "rechecks_differed": "Re-checks of popular exact entries in which the model answered otherwise.",
    "answers_changed": "Topics to which the model stopped giving its old answer.",
    "model_errors": "Model calls that raised.",
    "file_faults": "Failures to read or write the file.",
    "semantic_faults": "Failures of the embedder or the search.",
}
_GAUGES = {
    "entries": ("entries", "Live entries."),
    "learning": ("learning", "1 while the task is still learning what is safe to reuse."),
    "saved_ratio": ("saved", "Share of the last day's requests that needed no model call."),
    "wrong_ratio": ("wrong_rate", "Share of the last day's audits and reviews that were wrong."),
    "wrong_budget_ratio": ("max_error", "The task's max_error."),
}
_PERCENTILES = {"p50": "p50_ms", "p95": "p95_ms"}

Figures = dict[str, dict[str, Any]]
Sample = tuple[tuple[str, ...], float | None]
"""Label values, the task first, and a figure that is left out when it is None."""


@dataclass
class Snapshot(Collector):
    """Metrics that have been read already, in the shape that `generate_latest` takes."""

    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families


def metric_families(store: Store, now: float) -> list[Metric]:
    totals: defaultdict[str, Tally] = defaultdict(Tally)
    for task, event, n in store.totals():
        totals[task].events[event] = n
    last_day = Statistics().with_store(store, now, window_start(now, DAY)).figures()["tasks"]
    firing = {(alert.task, alert.kind) for alert in find_alerts(store, now)}
    alerts = (((task, kind), (task, kind) in firing) for task in totals for kind in RULES)
    return [
        up(True),
        *counters({task: tally.figures() for task, tally in totals.items()}),
        *gauges(last_day),
        _family(GaugeMetricFamily, "alert", "1 while `sqlitecache alerts` reports this.", alerts, "kind"),
    ]


def up(usable: bool) -> Metric:
    return GaugeMetricFamily("sqlitecache_up", "1 if the cache file can be used.", usable)


def counters(tasks: Figures) -> Iterator[Metric]:
    for name, meaning in _COUNTERS.items():
        yield _family(CounterMetricFamily, name, meaning, _each(tasks, name))
    hits = (((task, hit.value), figures[hit]) for task, figures in tasks.items() for hit in HITS)
    yield _family(CounterMetricFamily, "hits", "Requests that needed no model call.", hits, "source")
    misses = (((task, reason), n) for task, figures in tasks.items() for reason, n in figures["misses"].items())
    yield _family(CounterMetricFamily, "misses", "Why requests went to the model.", misses, "reason")


def gauges(tasks: Figures) -> Iterator[Metric]:
    for name, (figure, meaning) in _GAUGES.items():
        yield _family(GaugeMetricFamily, name, meaning, _each(tasks, figure))
    bounds = (
        ((task, side), bound)
        for task, figures in tasks.items()
        for side, bound in zip(("low", "high"), figures["wrong_rate_interval"] or (), strict=False)
    )
    yield _family(GaugeMetricFamily, "wrong_interval_ratio", "The wrong ratio's 95% interval.", bounds, "bound")
    latencies = (
        ((task, name), figures[figure] and figures[figure] / 1000)
        for task, figures in tasks.items()
        for name, figure in _PERCENTILES.items()
    )
    yield _family(GaugeMetricFamily, "latency_seconds", "Latency over the last day.", latencies, "percentile")


def _each(tasks: Figures, figure: str) -> Iterator[Sample]:
    return (((task,), figures[figure]) for task, figures in tasks.items())


def _family(
    kind: type[CounterMetricFamily | GaugeMetricFamily],
    name: str,
    meaning: str,
    samples: Iterable[Sample],
    *labels: str,
) -> Metric:
    family = kind(f"sqlitecache_{name}", meaning, labels=["task", *labels])
    for values, figure in samples:
        if figure is not None:
            family.add_metric([spell_out(value) for value in values], float(figure))
    return family
