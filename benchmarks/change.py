"""Reuse / wrong on banking77 when things change, in seven equal parts of the traffic."""

import functools
import random
from pathlib import Path

from sqlitecache._rules.policy import DAY

from .questions import Question, Remembered, Score, in_parallel, score, scratch_cache, shuffled
from .timing import header, row

PARTS = 7
CHANGE_AT = 3  # the part with which a change begins
SCENARIOS = {
    "nothing": "Nothing changes",
    "week": "Each part is a day, so entries expire",
    "answers": "The model renames 8 of the 77 answers, from part 4",
    "language": "The traffic turns Arabic, from part 4",
    "sorted": "The questions come sorted by topic",
    "erratic": "The model gives 2% of its answers at random",
}


def run(data: Path, _folder: Path) -> None:
    header("Scenario", *map(str, range(1, PARTS + 1)), "All")
    for title, scores in zip(SCENARIOS.values(), in_parallel(play, [(data, name) for name in SCENARIOS]), strict=True):
        row(title, *scores, functools.reduce(Score.plus, scores))


def play(data: Path, scenario: str) -> list[Score]:
    questions = shuffled(data, "banking77", 0)
    size = len(questions) // PARTS
    cut = CHANGE_AT * size
    if scenario == "answers":
        renamed = {label: f"new {label}" for label in sorted({question.reply for question in questions})[::10]}
        replies = [(question.text, renamed.get(question.reply, question.reply)) for question in questions[cut:]]
        questions[cut:] = [Question(text, reply, [reply]) for text, reply in replies]
    elif scenario == "language":
        questions[cut:] = shuffled(data, "arbanking77", 0)[cut:]
    elif scenario == "sorted":
        questions.sort(key=lambda question: question.reply)
    elif scenario == "erratic":
        rng = random.Random(0)
        replies = [(q.text, rng.choice(questions).reply if rng.random() < 0.02 else q.reply) for q in questions]
        questions = [Question(text, reply, [reply]) for text, reply in replies]
    now, scores = 0.0, [Score()] * PARTS
    with scratch_cache(embedder=Remembered(data, "banking77", "arbanking77"), clock=lambda: now) as cache:
        for at, question in enumerate(questions[: PARTS * size]):
            now += DAY / size if scenario == "week" else 0
            scores[at // size] = scores[at // size].plus(score(cache, [question]))
    return scores
