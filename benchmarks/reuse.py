"""Reuse / wrong on each set, from an empty cache, pooled over shuffles."""

import functools
from pathlib import Path

from sqlitecache import Policy

from .questions import SETS, Remembered, Score, in_parallel, score, scratch_cache, shuffled, wordings
from .timing import header, row

FREE_TEXT = "banking77, free text"
COLUMNS = {
    "Verified, default": (Policy(), (0, 1, 2)),
    "Threshold": (Policy(semantic="threshold"), (0,)),
    "`max_error` 0.5%": (Policy(max_error=0.005), (0,)),
    "2%": (Policy(max_error=0.02), (0,)),
    "5%": (Policy(max_error=0.05), (0,)),
}


def run(data: Path, _folder: Path) -> None:
    Remembered(data, *SETS)
    header("Set", *COLUMNS)
    for name in (*SETS, FREE_TEXT):
        jobs = [(data, name, column, seed) for column, (_, seeds) in COLUMNS.items() for seed in seeds]
        scores = list(zip(jobs, in_parallel(score_once, jobs), strict=True))
        row(name, *(functools.reduce(Score.plus, (s for job, s in scores if job[2] == column)) for column in COLUMNS))


def score_once(data: Path, name: str, column: str, seed: int) -> Score:
    name, task, replies = ("banking77", "faq", wordings(data)) if name == FREE_TEXT else (name, "classify", None)
    with scratch_cache(embedder=Remembered(data, name), policies={task: COLUMNS[column][0]}) as cache:
        return score(cache, shuffled(data, name, seed, replies), task)
