"""Whole processes: the first semantic lookup, `stats` on a month of traffic, and bulk work."""

import json
import random
import subprocess
import sys
import time
from pathlib import Path

from sqlitecache import Cache, Policy
from sqlitecache._rules.embedding import DEFAULT_MODEL

from .questions import rows, texts
from .timing import duration, header, row

REQUESTS, MONTH = 800_000, 30 * 86400
_REPORT_MEMORY = "from benchmarks.timing import peak_memory; print(peak_memory())"
_OURS = """
from sqlitecache import Cache
with Cache({path!r}) as cache:
    cache.get_or_call({text!r}, lambda _: "label", task="classify", model="stand-in")
    assert not cache.stats()["total"]["semantic_faults"]
"""
_THEIRS = f"""
from sentence_transformers import SentenceTransformer
SentenceTransformer({DEFAULT_MODEL!r}, local_files_only=True).encode("hello")
"""


def run(data: Path, folder: Path) -> None:
    header("Process", "Time", "Peak memory")
    scripts = [_OURS.format(path=str(folder / "cold.db"), text=text) for text in texts(data, "banking77")[:4]]
    ours, theirs = (
        sorted(_python("-c", f"{s}\n{_REPORT_MEMORY}") for s in each)[1] for each in (scripts, [_THEIRS] * 4)
    )
    row("To the first semantic lookup", duration(ours[0]), ours[1])
    row("Loading sentence-transformers", f"{duration(theirs[0])} ({theirs[0] / ours[0]:.1f}x)", theirs[1])

    _live_a_month(folder / "month.db", texts(data, "banking77"))
    times = sorted(_python("-m", "sqlitecache", "stats", "--db", folder / "month.db")[0] for _ in range(5))
    row(f"`stats` on {REQUESTS:,} requests", duration(times[2]), "")

    log = folder / "log.jsonl"
    log.write_text(
        "".join(
            json.dumps({"question": r["text"], "answer": r["label"]}) + "\n" for r in rows(data, "banking77")[:3000]
        )
    )
    imported = _python(
        "-m", "sqlitecache", "import", log, "--task", "classify", "--model", "stand-in", "--db", folder / "cold.db"
    )
    row("`import` of 3,000 questions", duration(imported[0]), "")
    row(
        "`replay` of 3,000 questions, in four modes",
        duration(_python("-m", "sqlitecache", "replay", log, "--task", "classify")[0]),
        "",
    )


def _python(*arguments: str | Path) -> tuple[float, str]:
    started = time.perf_counter()
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True)
    return time.perf_counter() - started, done.stdout.strip()


def _live_a_month(path: Path, questions: list[str]) -> None:
    now, rng = time.time() - MONTH, random.Random(0)
    policies = {task: Policy(semantic="off") for task in ("classify", "faq", "summarize")}
    with Cache(path, policies=policies, clock=lambda: now) as cache:
        for number in range(REQUESTS):
            now += MONTH / REQUESTS
            text, task = questions[int(len(questions) ** rng.random()) - 1], rng.choice(list(policies))
            cache.get_or_call(text, str.upper, task=task, model="stand-in", category=f"topic-{number % 12}")
