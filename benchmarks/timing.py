"""Time calls one by one, and print Markdown tables."""

import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from time import perf_counter
from typing import Any

Times = list[float]


def time_each(call: Callable[[Any], Any], inputs: Iterable[Any]) -> Times:
    times = []
    for item in inputs:
        started = perf_counter()
        call(item)
        times.append(perf_counter() - started)
    return times


def in_turns(
    timers: Mapping[str, Callable[[Sequence[Any]], Times]], inputs: Sequence[Any], turn: int
) -> dict[str, Times]:
    """Let the contenders take turns on the same inputs, so that a slow spell of the machine hits them all."""
    times: dict[str, Times] = {name: [] for name in timers}
    for start in range(0, len(inputs), turn):
        for name, timer in timers.items():
            times[name] += timer(inputs[start : start + turn])
    return times


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def spread(times: Times) -> str:
    """Return the median, P95 and P99."""
    cuts = statistics.quantiles(times, n=100, method="inclusive")
    return " / ".join(duration(cuts[percent - 1]) for percent in (50, 95, 99))


def ratio(ours: Times, theirs: Times) -> str:
    return f"{statistics.median(theirs) / statistics.median(ours):.1f}x"


def header(*columns: str) -> None:
    print()
    row(*columns)
    print("|---" * len(columns) + "|")


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def peak_memory() -> str:
    """Read from Linux, since `getrusage` also counts what the parent held when it forked."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return f"{int(status['VmHWM'].split()[0]) / 1024:.0f} MB"
