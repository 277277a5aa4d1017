"""A small multilingual bot with a stand-in model: each tier, a stampede, learning, `stats` and `expire`."""

import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import shop

from sqlitecache import Answer, Cache

REPLIES = {
    "退款": Answer("退款会在五个工作日内退回原支付方式。", category="refunds"),
    "refund": Answer("Refunds reach your card within five working days.", category="refunds"),
    "open": Answer("We are open from nine to six.", category="hours"),
    "order": Answer("Your order left the warehouse today.", answer_type="personal"),
}


def stand_in_model(text: str) -> Answer | str:
    time.sleep(0.3)
    return next((reply for word, reply in REPLIES.items() if word in text.lower().replace(" ", "")), "UNANSWERABLE")


def ask(cache: Cache, *texts: str) -> None:
    for text in texts:
        result = cache.get_or_call(text, stand_in_model, task="faq", model="stand-in")
        print(f"  {result.source:9}{text}\n           → {result.value}\n           {result.reason}")


def stampede(cache: Cache, callers: int) -> None:
    def source(_: int) -> str:
        return cache.get_or_call("When are you open?", stand_in_model, task="faq", model="stand-in").source

    with ThreadPoolExecutor(callers) as threads:
        sources = list(threads.map(source, range(callers)))
    print("  " + ", ".join(f"{sources.count(kind)} {kind}" for kind in sorted(set(sources))))


def learn(cache: Cache, total: int, step: int) -> None:
    questions = shop.questions()
    for start in range(0, total, step):
        hits = []
        for text, intent in questions[start : start + step]:
            result = cache.get_or_call(text, lambda _, intent=intent: intent, task="classify", model="stand-in")
            if result.source == "semantic":
                hits.append(result.value == intent)
        reused = len(hits) / step
        print(f"  questions {start + 1:3} to {start + step:3}: {reused:4.0%} reused, {hits.count(False)} wrong")


def command(path: Path, *arguments: str) -> None:
    print(f"\n$ sqlitecache {' '.join(arguments)}", flush=True)
    subprocess.run([sys.executable, "-m", "sqlitecache", *arguments, "--db", path], check=True)


def main() -> None:
    print("The model is a stand-in, and the questions were written for this project.")
    print("Loading the embedder. The first run downloads and converts it, which takes a minute or so.", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "demo.db")
        with Cache(path) as cache:
            if not cache.warm():
                sys.exit("The demo needs the embedder.")
            print("\nExact tier: typing makes no difference")
            ask(cache, "怎么退款", "怎么 退款 ？", "How do refunds work?", "how do REFUNDS work")
            print("\nNegative tier: what the model cannot answer is not asked again for a while")
            ask(cache, "asdf ghjk", "ASDF GHJK!")
            print("\nA personal answer is never reused without a scope")
            ask(cache, "Where is my order?", "Where is my order?")
            print("\nStampede: 200 customers ask one new question at once")
            stampede(cache, 200)
            print("\nSemantic tier: every question is new, and the cache learns which answers it can reuse")
            learn(cache, total=800, step=100)
        command(path, "stats")
        with Cache(path) as cache:
            command(path, "expire", "--category", "refunds")
            print("\nThe running bot asks the model again")
            ask(cache, "怎么退款")


if __name__ == "__main__":
    main()
