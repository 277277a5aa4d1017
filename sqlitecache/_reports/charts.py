"""Lay out the report's charts. Positions are percentages of the plot, so that the page can stretch them."""

import math
from datetime import UTC, datetime
from typing import NamedTuple

from .._rules.events import HITS, wilson_interval
from .._rules.policy import DAY
from .._rules.text import interval, percent
from .statistics import Tally, add_up

_BAR_SHARE = 0.72  # of its column
_MAX_LABELS = 5
_WEEK = 7 * DAY
_WRONG_SCALES = (0.02, 0.04, 0.1, 0.2, 0.5, 1.0)


class Mark(NamedTuple):
    kind: str  # its class in the page's styles
    x: float
    width: float
    bottom: float
    height: float
    title: str


class Chart(NamedTuple):
    marks: list[Mark]
    x_labels: list[tuple[float, str]]
    y_labels: list[tuple[float, str]]
    budget: float | None = None


class Axis:
    """The periods from `start` to `end`, each `step` seconds long and one column wide."""

    def __init__(self, start: int, end: float, step: int) -> None:
        self.periods = range(start, max(int(end), start) + 1, step)
        self.width = 100 / len(self.periods)

    def centre(self, period: int) -> float:
        return (self.periods.index(period) + 0.5) * self.width

    def name(self, period: int) -> str:
        date = datetime.fromtimestamp(period, UTC)
        return f"{date.day} {date:%b}" if self.periods.step == DAY else f"{date:%a %H:%M}"

    def labels(self) -> list[tuple[float, str]]:
        every = math.ceil(len(self.periods) / _MAX_LABELS)
        return [(self.centre(period), self.name(period)) for period in self.periods[::every]]


def savings_chart(axis: Axis, tallies: dict[int, Tally]) -> Chart:
    marks, width = [], axis.width * _BAR_SHARE
    for period in axis.periods:
        if (tally := tallies.get(period)) and tally.requests:
            title = f"{axis.name(period)}: {tally.hits:,} of {tally.requests:,} requests saved"
            bottom = 0.0
            for kind, n in (*((hit.value, tally.events[hit]) for hit in HITS), ("model", tally.requests - tally.hits)):
                height = 100 * n / tally.requests
                marks.append(Mark(kind, axis.centre(period) - width / 2, width, bottom, height, title))
                bottom += height
    return Chart([mark for mark in marks if mark.height], axis.labels(), _y_labels(1))


def wrong_chart(axis: Axis, tallies: dict[int, Tally], budget: float | None) -> Chart:
    checked = {period: tally for period, tally in tallies.items() if tally.checks and period in axis.periods}
    highest = max([10 * (budget or 0), *(tally.wrong / tally.checks for tally in checked.values())])
    top = next((scale for scale in _WRONG_SCALES if scale >= highest), 1.0)
    marks = []
    # One period has too few audits for a useful interval.
    for period in axis.periods:
        week = add_up(tally for other, tally in checked.items() if period - _WEEK < other <= period)
        if bounds := wilson_interval(week.wrong, week.checks):
            low, high = (100 * min(bound / top, 1) for bound in bounds)
            title = f"The week to {axis.name(period)}: {week.wrong:,} of {week.checks:,} wrong ({interval(bounds)})"
            marks.append(Mark("interval", axis.centre(period) - axis.width / 2, axis.width, low, high - low, title))
    for period, tally in checked.items():
        rate = tally.wrong / tally.checks
        title = f"{axis.name(period)}: {tally.wrong:,} of {tally.checks:,} wrong ({percent(rate)})"
        marks.append(Mark("rate", axis.centre(period), 0, 100 * rate / top, 0, title))
    return Chart(marks, axis.labels(), _y_labels(top), None if budget is None else 100 * budget / top)


def _y_labels(top: float) -> list[tuple[float, str]]:
    return [(100 * share, f"{top * share:.0%}") for share in (0, 0.5, 1)]
