"""Fit the starting point of the risk model, and write it to sqlitecache/_semantic/prior.py.

    python -m benchmarks.fit_prior DATA [--without massive]

Each set goes through an empty cache, on shuffles that no published figure uses, and every vote is noted with
whether it was wrong. Weights are fitted to each set: the prior is their mean, and its spread how they disagree.
Run it twice after changing a feature, since the prior decides which questions become examples.
"""

import argparse
from pathlib import Path

import numpy as np

from sqlitecache._rules.keys import fingerprint, slot_of
from sqlitecache._rules.values import to_json
from sqlitecache._semantic import prior
from sqlitecache._semantic.risk import FOCUS, MIN_RISK

from .questions import SETS, Remembered, in_parallel, score, scratch_cache, shuffled

SEEDS = (100, 101, 102, 103)
SORTED = SEEDS[-2:]  # these runs take a sample, topic by topic
SAMPLE = 4000
CLEAR = 0.05  # the risk below which a vote counts as typical
# Each pair is for the intercept, then for each standardised weight.
PULL = (1, 40)  # of one set's weights towards the mean
UNSEEN_DEVIATION = (0.3, 0.06)  # room for tasks unlike any set


def votes(data: Path, name: str, seed: int) -> np.ndarray:
    """Return a row for each vote: its features, then 1 if it was wrong."""
    questions, noted = shuffled(data, name, seed), []
    if seed in SORTED:
        topics = {question.reply: at for at, question in enumerate(questions)}
        questions = sorted(questions[:SAMPLE], key=lambda question: topics[question.reply])
    labels = {question.text: question.reply for question in questions}
    with scratch_cache(embedder=Remembered(data, name)) as cache:
        similar = cache.engine.lazy.similar()
        audit = similar.audit

        def note(verdict):
            if verdict.forecast:
                right = slot_of(fingerprint(verdict.question.pool.id, to_json(labels[verdict.question.request.typed])))
                noted.append([*(verdict.forecast.features[1:] + prior.CENTRES), verdict.groups[0] != right])
            return audit(verdict)

        similar.audit = note
        print(name, seed, score(cache, questions), flush=True)
    return np.array(noted)


def risks(design: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return MIN_RISK + (1 - MIN_RISK) / (1 + np.exp(-design @ weights))


def fit(design: np.ndarray, wrong: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Logistic regression, pulled towards `start`, that weighs votes as the learner does."""
    weights, pull = start.copy(), each(PULL, len(start))
    for _ in range(40):
        risk = risks(design, weights)
        weight, slopes = np.minimum(1, FOCUS / risk), design * (1 - MIN_RISK / risk)[:, None]
        curvature = (slopes.T * (weight * risk * (1 - risk))) @ slopes + np.diag(pull)
        weights += 0.3 * np.linalg.solve(curvature, slopes.T @ (weight * (wrong - risk)) - pull * (weights - start))
    return weights


def each(pair: tuple[float, float], size: int) -> np.ndarray:
    return np.r_[pair[0], [pair[1]] * (size - 1)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--without", help="leave out the sets with this in their name, to score them as unseen")
    args = parser.parse_args()
    names = [name for name in SETS if not (args.without and args.without in name)]
    runs = in_parallel(votes, [(args.data, name, seed) for name in names for seed in SEEDS])
    write(*estimate([np.vstack(runs[at : at + len(SEEDS)]) for at in range(0, len(runs), len(SEEDS))]))


def estimate(sets: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the features' centres, each set's weights, and the deviation left for other tasks."""

    def design(votes: np.ndarray, typical: np.ndarray) -> np.ndarray:
        return np.c_[np.ones(len(votes)), ((votes - typical.mean(axis=0)) / typical.std(axis=0))[:, :-1]]

    every = np.vstack(sets)
    start = each((-3.0, 0.0), every.shape[1])
    clear = every[risks(design(every, every), fit(design(every, every), every[:, -1], start)) < CLEAR]
    weights = fit(design(every, clear), every[:, -1], start)[None]
    for _ in range(2):
        weights = np.array([fit(design(own, clear), own[:, -1], weights.mean(axis=0)) for own in sets])
    units = np.r_[1, clear.std(axis=0)[:-1]]
    return clear.mean(axis=0)[:-1], weights / units, each(UNSEEN_DEVIATION, len(units)) / units


def write(centres: np.ndarray, weights: np.ndarray, unseen: np.ndarray) -> None:
    def row(numbers: np.ndarray) -> str:
        return f"({', '.join(f'{number:.3f}' for number in numbers)})"

    mean = weights.mean(axis=0)
    lines = [
        '"""Where the risk model starts, before a task has taught it. `benchmarks/fit_prior.py` writes this."""',
        "",
        "# ruff: noqa: E501",
        "# fmt: off",
        f"CENTRES = {row(centres)}",
        f"WEIGHTS = {row(mean)}",
        "# How the weights differ between tasks: a row for each fitted set, and room for tasks unlike them all.",
        "DEVIATIONS = (",
        *(f"    {row(numbers)}," for numbers in (weights - mean) / np.sqrt(len(weights))),
        ")",
        f"UNSEEN_DEVIATION = {row(unseen)}",
    ]
    Path(prior.__file__).write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
