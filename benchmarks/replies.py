"""A language model's own long replies: how many are reused, and how soon a changed fact in them is noticed."""

import json
import random
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from sqlitecache import Cache, Result
from sqlitecache._rules.policy import DAY

from .questions import Question, Remembered, Score, in_parallel, rows, score, scratch_cache
from .timing import header, row

CHANGES = Path(__file__).parents[1] / "tests/cases/changed_answers.jsonl"
TOPICS = 6
ASKERS = 100  # of the topic, after its change


def run(data: Path, _folder: Path) -> None:
    header("Shuffle", "Reuse / wrong")
    for seed, result in enumerate(in_parallel(reuse, [(data, seed) for seed in range(3)])):
        row(seed, result)
    changes = [tuple(json.loads(line).values()) for line in CHANGES.read_text("utf-8").splitlines()]
    jobs = [(data, *change, long, seed) for seed, change in enumerate(changes) for long in (False, True)]
    results = in_parallel(change_a_fact, jobs)
    header(f"The old fact, and how many of the next {ASKERS} askers got it", "As the whole reply", "In a long reply")
    for (before, _), alone, inside in zip(changes, results[::2], results[1::2], strict=True):
        row(before, alone, inside)


def reuse(data: Path, seed: int) -> Score:
    labelled, right = rows(data, "bitext_replies"), dict[str, list[str]]()
    for each in labelled:
        right.setdefault(each["label"], []).append(each["answer"])
    random.Random(seed).shuffle(labelled)
    with scratch_cache(embedder=Remembered(data, "bitext_replies")) as cache:
        return score(cache, [Question(each["text"], each["answer"], right[each["label"]]) for each in labelled], "faq")


def change_a_fact(data: Path, before: str, after: str, long: bool, seed: int) -> str:
    """Warm a few banking topics, whose replies are borrowed from the long ones, and change a fact in the first."""
    rng, questions, replies = random.Random(seed), rows(data, "banking77"), rows(data, "bitext_replies")
    replies = [each for each in replies if not each["own"]]
    common = [label for label, n in Counter(each["label"] for each in replies).items() if n >= ASKERS]
    topics = rng.sample([label for label, _ in Counter(each["label"] for each in questions).most_common(20)], TOPICS)
    borrowed = rng.sample(common, TOPICS)
    pools = {
        topic: [each["answer"] for each in replies if each["label"] == label]
        for topic, label in zip(topics, borrowed, strict=True)
    }

    def reply(topic: str, fact: str) -> str:
        text = rng.choice(pools[topic]) if long else pools[topic][0]
        if topic != topics[0]:
            return text
        return text.replace(". ", f". {fact} ", 1) + ("" if ". " in text else f" {fact}") if long else fact

    asked = [each for each in rng.sample(questions, len(questions)) if each["label"] in topics]
    later = [each for each in asked if each["label"] == topics[0]][-ASKERS:]
    with scratch_cache(embedder=Remembered(data, "banking77")) as cache:
        ask = _asking(cache)
        for each in asked:
            if each not in later:
                ask(each["text"], reply(each["label"], before))
        old = sum(before in ask(each["text"], reply(topics[0], after)).value for each in later)
        return f"{old}{'' if cache.stats()['total']['answers_changed'] else ', with no alert'}"


def _asking(cache: Cache) -> Callable[[str, str], Result]:
    return lambda text, reply: cache.get_or_call(
        text, lambda _: reply, task="faq", model="stand-in", answer_type="factual", ttl=DAY
    )
