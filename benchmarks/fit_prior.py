"""Fit the starting point of the risk model, and write it to sqlitecache/_semantic/prior.py.

    python -m benchmarks.fit_prior DATA [--without massive]

Each set goes through an empty cache, on shuffles that no published figure uses, and every vote is noted with
whether it was wrong. The weights are fitted to all votes at once; their spread is how much the sets disagree.
Run it twice after changing a feature, since the prior decides which questions become examples.
"""

import argparse
from pathlib import Path

import numpy as np

from sqlitecache._rules.keys import fingerprint, slot_of
from sqlitecache._rules.values import to_json
from sqlitecache._semantic import prior
from sqlitecache._semantic.risk import FOCUS

from .questions import SETS, Remembered, in_parallel, score, scratch_cache, shuffled

SEEDS = (100, 101)
CLEAR = 0.05  # the risk below which a vote counts as typical
UNSEEN_SPREAD = (0.3, 0.06)  # added for tasks unlike any set: to the intercept, and to each standardised weight


def votes(data: Path, name: str, seed: int) -> np.ndarray:
    """Return a row for each vote: its features, then 1 if it was wrong."""
    questions, noted = shuffled(data, name, seed), []
    labels = {question.text: question.reply for question in questions}
    with scratch_cache(embedder=Remembered(data, name)) as cache:
        tier = cache._path.tiers.semantic
        decide = tier.serve_or_audit

        def note(verdict):
            if (search := verdict.search) and search.forecast:
                right = slot_of(fingerprint(search.pool, to_json(labels[search.request.typed])))
                noted.append([*(search.forecast.features[1:] + prior.CENTRES), search.candidates[0] != right])
            return decide(verdict)

        tier.serve_or_audit = note
        print(name, seed, score(cache, questions), flush=True)
    return np.array(noted)


def risks(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-weights[0] - features @ weights[1:]))


def fit(features: np.ndarray, wrong: np.ndarray, start: np.ndarray, pull: float) -> np.ndarray:
    """Logistic regression, pulled towards `start`, that weighs votes as the learner does."""
    design, weights = np.c_[np.ones(len(features)), features], start.copy()
    for _ in range(40):
        risk = risks(features, weights)
        weight = np.minimum(1, FOCUS / risk) ** 2
        curvature = (design.T * (weight * risk * (1 - risk))) @ design + pull * np.eye(len(weights))
        weights += 0.5 * np.linalg.solve(curvature, design.T @ (weight * (wrong - risk)) - pull * (weights - start))
    return weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--without", help="leave out the sets with this in their name, to score them as unseen")
    args = parser.parse_args()
    names = [name for name in SETS if not (args.without and args.without in name)]
    runs = in_parallel(votes, [(args.data, name, seed) for name in names for seed in SEEDS])
    write(*estimate([np.vstack(runs[at : at + len(SEEDS)]) for at in range(0, len(runs), len(SEEDS))]))


def estimate(sets: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    everything = np.vstack(sets)
    features, wrong = everything[:, :-1], everything[:, -1]
    start = np.r_[-3.0, np.zeros(features.shape[1])]
    standard = (features - features.mean(axis=0)) / features.std(axis=0)
    clear = features[risks(standard, fit(standard, wrong, start, 20)) < CLEAR]
    centres, scales = clear.mean(axis=0), clear.std(axis=0)
    weights = fit((features - centres) / scales, wrong, start, 5)
    shifts = np.array([fit((own[:, :-1] - centres) / scales, own[:, -1], weights, 5) - weights for own in sets])
    unseen = np.r_[UNSEEN_SPREAD[0], [UNSEEN_SPREAD[1]] * len(scales)]
    units = np.r_[1, scales]
    return centres, weights / units, (shifts.T @ shifts / len(sets) + np.diag(unseen**2)) / np.outer(units, units)


def write(centres: np.ndarray, weights: np.ndarray, spread: np.ndarray) -> None:
    def row(numbers: np.ndarray) -> str:
        return f"({', '.join(f'{number:.3f}' for number in numbers)})"

    lines = [
        '"""Where the risk model starts, before a task has taught it. `benchmarks/fit_prior.py` writes this."""',
        "",
        "# fmt: off",
        f"CENTRES = {row(centres)}",
        f"WEIGHTS = {row(weights)}",
        "# The covariance of the weights between tasks is this matrix times its transpose.",
        "SPREAD_ROOT = (",
        *(f"    {row(numbers)}," for numbers in np.linalg.cholesky(spread)),
        ")",
    ]
    Path(prior.__file__).write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
