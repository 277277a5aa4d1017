"""Decide what is worth waking someone for. Each rule needs enough requests to rule out chance."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from .._rules.events import Event, wilson_interval
from .._rules.policy import DAY, HOUR, TaskRule
from .._rules.text import counted, percent, span
from .._stores import Store
from .statistics import Tally, add_up, budgets, timelines, window_start

BASELINE = 7 * DAY  # before the window: a task's own past
MIN_REQUESTS = 100
MIN_EVENTS = 5  # wrong answers, complaints or faults
MIN_PAST_CHECKS = 20
FALL = 0.8  # of the past hit rate
MIN_CHANGE = 0.05  # in the hit rate
FAULT_SHARE = 0.01


class Alert(NamedTuple):
    task: str
    kind: str
    message: str


class _Evidence(NamedTuple):
    recent: Tally
    past: Tally
    budget: float


def _hit_rate_fell(seen: _Evidence) -> str | None:
    recent, past, _ = seen
    if min(recent.requests, past.requests) < MIN_REQUESTS:
        return None
    before, after = past.hits / past.requests, recent.hits / recent.requests
    clear = _high(recent.hits, recent.requests) < min(FALL * before, _low(past.hits, past.requests))
    if clear and before - after >= MIN_CHANGE:
        return f"the hit rate fell from {percent(before)} to {percent(after)}"
    return None


def _over_budget(seen: _Evidence) -> str | None:
    recent, _, budget = seen
    over = f"over the budget of {percent(budget)}"
    if recent.wrong >= MIN_EVENTS and _low(recent.wrong, recent.checks) > budget:
        rate = percent(recent.wrong / recent.checks)
        return f"{recent.wrong:,} of {recent.checks:,} checked semantic hits were wrong ({rate}), {over}"
    # Few customers complain, so complaints can show that the rate is high but never that it is low.
    complaints = recent.events[Event.COMPLAINT]
    if min(complaints, recent.hits) >= MIN_EVENTS and _low(min(complaints, recent.hits), recent.hits) > budget:
        return f"{counted(complaints, 'answer')} drew a complaint in {counted(recent.hits, 'hit')}, {over}"
    return None


def _both_rose(seen: _Evidence) -> str | None:
    """More hits and more wrong ones together mean that matching has become too loose."""
    recent, past, _ = seen
    if min(recent.requests, past.requests) < MIN_REQUESTS or recent.wrong < MIN_EVENTS or past.checks < MIN_PAST_CHECKS:
        return None
    before, after = past.hits / past.requests, recent.hits / recent.requests
    more_hits = after - before >= MIN_CHANGE and _low(recent.hits, recent.requests) > _high(past.hits, past.requests)
    # One is added to the past's errors, so that a clean but short record does not make any error a rise.
    if more_hits and _low(recent.wrong, recent.checks) > (past.wrong + 1) / past.checks:
        return (
            f"the hit rate rose from {percent(before)} to {percent(after)} and the wrong rate"
            f" from {percent(past.wrong / past.checks)} to {percent(recent.wrong / recent.checks)}"
        )
    return None


def _failing_open(seen: _Evidence) -> str | None:
    file, semantic = seen.recent.events[Event.FILE_FAULT], seen.recent.events[Event.SEMANTIC_FAULT]
    if file + semantic >= max(MIN_EVENTS, FAULT_SHARE * seen.recent.requests):
        return f"requests are bypassing the cache after {file:,} faults of the file and {semantic:,} of the embedder"
    return None


def _answer_changed(seen: _Evidence) -> str | None:
    """The cache has dealt with it, but someone should know whether the change was meant."""
    if changed := seen.recent.events[Event.ANSWER_CHANGED]:
        return f"the model changed its answer to {counted(changed, 'topic')}, and the old entries were ended"
    return None


# The short window catches a sudden change; the long one gathers enough evidence for a quiet task.
RULES: dict[str, tuple[Callable[[_Evidence], str | None], tuple[float, ...]]] = {
    "hit_rate_fell": (_hit_rate_fell, (HOUR, DAY)),
    "over_budget": (_over_budget, (HOUR, DAY, 7 * DAY)),
    "both_rose": (_both_rose, (HOUR, DAY)),
    "failing_open": (_failing_open, (HOUR, DAY)),
    "answer_changed": (_answer_changed, (HOUR, DAY)),
}


def find_alerts(store: Store, now: float, window: float | None = None) -> list[Alert]:
    """Judge every task. `window`, in seconds, replaces the rules' own windows."""
    longest = window or max(length for _, lengths in RULES.values() for length in lengths)
    set_budgets = budgets(store)
    alerts: list[Alert] = []
    for task, periods in timelines(store, window_start(now, longest) - BASELINE).items():
        budget = set_budgets.get(task)
        alerts += _judge(task, periods, TaskRule().max_error if budget is None else budget, now, window)
    return alerts


def _judge(task: str, periods: dict[int, Tally], budget: float, now: float, window: float | None) -> Iterator[Alert]:
    for kind, (rule, lengths) in RULES.items():
        for length in (window,) if window else lengths:
            start = window_start(now, length)
            recent = add_up(tally for period, tally in periods.items() if period >= start)
            past = add_up(tally for period, tally in periods.items() if start - BASELINE <= period < start)
            if finding := rule(_Evidence(recent, past, budget)):
                yield Alert(task, kind, f"In the last {span(length)}, {finding}.")
                break


def _low(events: int, trials: int) -> float:
    return (wilson_interval(events, trials) or [0, 1])[0]


def _high(events: int, trials: int) -> float:
    return (wilson_interval(events, trials) or [0, 1])[1]
