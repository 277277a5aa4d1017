"""Fit the judgement of whose an answer is to the default embedder, write its weights, and score it.

    python -m benchmarks.fit_ownership [DATA]

Run it after changing the examples, or how an answer is cut into passages. With DATA it also counts the false alarms
on general replies. No scored row is one that the judging model was fitted to.
"""

import argparse
import random
import zlib
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sqlitecache._rules.details import foreign_details
from sqlitecache._semantic.embedder import Vectors
from sqlitecache._semantic.ownership import Ownership
from sqlitecache._semantic.ownership_model import examples, fit, save

from .questions import Remembered, rows, shuffled, wordings

CASES = Path(__file__).parents[1] / "tests" / "cases"
FOLDS = 10
SAMPLE = 3000
OUTCOMES = ("personal", "timely", "held", "shared")

Row = dict[str, Any]


def judged(ownership: Ownership, answers: Iterable[Row]) -> Counter[tuple[str, str]]:
    """Count the answers by their kind and by the strictest thing that would be done with them."""
    counts: Counter[tuple[str, str]] = Counter()
    for row in answers:
        found = ownership.judge(row["question"], row["answer"])
        outcome = "personal" if found.personal else "held" if found.details else "timely" if found.timely else "shared"
        counts[row.get("kind", "general"), outcome] += 1
    return counts


def cross_validated(vectors: Vectors) -> Counter[tuple[str, str]]:
    answers, ownership = examples("answers"), Ownership(vectors)
    counts: Counter[tuple[str, str]] = Counter()
    for fold in range(FOLDS):
        unseen = {row["question"] for row in answers if zlib.adler32(row["question"].encode()) % FOLDS == fold}
        ownership._model = fit(vectors, [row for row in answers if row["question"] not in unseen], examples("names"))
        counts += judged(ownership, (row for row in answers if row["question"] in unseen))
    return counts


def general_replies(data: Path) -> dict[str, list[Row]]:
    banking = shuffled(data, "banking77", 1, wordings(data))[:SAMPLE]
    bitext = random.Random(1).sample(rows(data, "bitext_replies"), SAMPLE // 5)
    return {
        "banking77": [{"question": question.text, "answer": question.reply} for question in banking],
        "bitext": [{"question": row["text"], "answer": row["answer"]} for row in bitext],
    }


def show(name: str, counts: Counter[tuple[str, str]]) -> None:
    for kind in dict.fromkeys(kind for kind, _ in sorted(counts, reverse=True)):
        figures = [counts[kind, outcome] for outcome in OUTCOMES]
        print(f"| {name} | {kind} | {sum(figures)} | {' | '.join(map(str, figures))} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, nargs="?")
    data = parser.parse_args().data
    vectors = Vectors(Remembered(CASES))
    save(fit(vectors, examples("answers"), examples("names")))

    print(f"| Set | Kind | Answers | {' | '.join(map(str.title, OUTCOMES))} |\n|{'---|' * (3 + len(OUTCOMES))}")
    ownership = Ownership(vectors)
    cases = {name: rows(CASES, name) for name in ("whose_held_out", "whose_answer")}
    for name, answers in (cases | (general_replies(data) if data else {})).items():
        show(name, judged(ownership, answers))
    show("examples, cross-validated", cross_validated(vectors))
    personal = [row for row in examples("answers") if row["kind"] == "personal"]
    caught = sum(bool(foreign_details(row["question"], row["answer"])) for row in personal)
    print(f"\nDetails alone catch {caught} of the {len(personal)} personal examples.")


if __name__ == "__main__":
    main()
