"""A week of mixed traffic, beside a plain hash cache and a 0.88 threshold.

Of the requests, 45% are intents in English, Arabic, Spanish and Chinese, 30% English questions with free-text
answers, 15% written replies and 5% order lookups, neither of which is stored, and 5% junk that has no answer.
Half of the questions are drawn by Zipf's law and half evenly, and 40% are retyped in case, spacing or end marks.
"""

import random
import string
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from sqlitecache import Policy
from sqlitecache._rules.policy import DAY, rule_for

from .questions import Question, Remembered, in_parallel, scratch_cache, shuffled, wordings
from .timing import header, row

REQUESTS, WEEK = 21_000, 7 * DAY
INTENTS = {"banking77": 5, "arbanking77": 2, "massive_es": 1, "massive_zh": 1}
MIX = {"classify": 45, "faq": 30, "reply": 15, "order": 5, "junk": 5}
TIERS = ("exact", "semantic", "negative")
_RETYPINGS = (
    str.lower,
    str.capitalize,
    "{} ".format,
    "{}??".format,
    lambda text: text.rstrip("?.!").replace(" ", "  ", 1),
)


def run(data: Path, _folder: Path) -> None:
    header("Cache", "Calls saved", *(tier.capitalize() for tier in TIERS), "Wrong answers", "Of semantic hits")
    outcomes = [_through_a_hash(data), *in_parallel(_through_the_cache, [(data, "threshold"), (data, "verified")])]
    for name, counts in zip(("Plain hash, same lifetimes", "Threshold 0.88", "Verified"), outcomes, strict=True):
        shares = [
            f"{n / REQUESTS:.1%}" for n in (sum(counts[tier] for tier in TIERS), *(counts[tier] for tier in TIERS))
        ]
        row(name, *shares, counts["wrong"], f"{counts['wrong'] / counts['semantic']:.2%}" if counts["semantic"] else "")


def _week(data: Path) -> Iterator[tuple[float, str, Question]]:
    rng = random.Random(0)
    intents = [shuffled(data, name, 0) for name in INTENTS]
    faq = shuffled(data, "banking77", 1, wordings(data))
    noise = ("".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 9))) for _ in range(1000))
    junk = [Question(text, "UNANSWERABLE", ["UNANSWERABLE"]) for text in noise]
    for number, kind in enumerate(rng.choices(list(MIX), list(MIX.values()), k=REQUESTS)):
        pool = (
            rng.choices(intents, list(INTENTS.values()))[0] if kind == "classify" else junk if kind == "junk" else faq
        )
        question = pool[int(len(pool) ** rng.random()) - 1] if rng.random() < 0.5 else rng.choice(pool)
        text = rng.choice(_RETYPINGS)(question.text) if rng.random() < 0.4 else question.text
        yield (
            number * WEEK / REQUESTS,
            "faq" if kind == "junk" else kind,
            Question(text, rng.choice(question.right), question.right),
        )


def _through_a_hash(data: Path) -> Counter[str]:
    counts, deadlines = Counter[str](), {}
    for now, task, question in _week(data):
        if deadlines.get((task, question.text), 0) > now:
            counts["exact"] += 1
        elif task in ("classify", "faq") and question.reply != "UNANSWERABLE":
            deadlines[task, question.text] = now + rule_for(task, None).ttl
    return counts


def _through_the_cache(data: Path, mode: str) -> Counter[str]:
    counts, now = Counter[str](), 0.0
    policy = Policy(semantic=mode, threshold=0.88 if mode == "threshold" else None)
    policies = {"classify": policy, "faq": policy, "order": Policy(answer_type="personal")}
    with scratch_cache(embedder=Remembered(data, *INTENTS), policies=policies, clock=lambda: now) as cache:
        for moment, task, question in _week(data):
            now = moment
            result = cache.get_or_call(question.text, lambda _, q=question: q.reply, task=task, model="stand-in")
            counts[result.source] += 1
            counts["wrong"] += not result.negative and result.value not in question.right
    return counts
