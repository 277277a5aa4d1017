"""Score semantic reuse through a wrapped OpenAI client, beside the same questions put to the cache directly.

    python benchmarks/wrapped_score.py banking77.jsonl

Each line of the file is {"text": ..., "label": ...}. Every question goes once through an empty cache, and the
stand-in model answers with its label, under a new id and usage each time. Reuse is semantic hits over questions;
wrong is semantic hits with another label, over semantic hits. Both are pooled over the shuffles.
"""

import argparse
import json
import random
import tempfile
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

import httpx2
import openai

from sqlitecache import Cache, result_of, wrap

Ask = Callable[[str, str], tuple[str, str]]
"""Given a question and what the model would say, returns the source and the answer that was served."""


def directly(cache: Cache) -> Ask:
    def ask(text: str, label: str) -> tuple[str, str]:
        result = cache.get_or_call(text, lambda _: label, task="classify", model="stand-in")
        return result.source, result.value

    return ask


def wrapped(cache: Cache) -> Ask:
    next_label = ""

    def provider(request: httpx2.Request) -> httpx2.Response:
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": next_label}}
        usage = {"total_tokens": len(request.content)}
        return httpx2.Response(200, json={"id": uuid.uuid4().hex, "choices": [choice], "usage": usage})

    http = httpx2.Client(transport=httpx2.MockTransport(provider))
    client = wrap(openai.OpenAI(api_key="none", http_client=http), cache, task="classify")

    def ask(text: str, label: str) -> tuple[str, str]:
        nonlocal next_label
        next_label = label
        reply = client.chat.completions.create(
            model="stand-in",
            messages=[{"role": "system", "content": "Name the intent."}, {"role": "user", "content": text}],
        )
        return result_of(reply).source, reply.choices[0].message.content or ""

    return ask


def semantic_hits(rows: list[dict[str, str]], way: Callable[[Cache], Ask], seed: int) -> Iterator[bool]:
    """Yield whether each semantic hit was right."""
    with tempfile.TemporaryDirectory() as folder, Cache(Path(folder, "score.db")) as cache:
        ask = way(cache)
        for row in random.Random(seed).sample(rows, len(rows)):
            source, answer = ask(row["text"], row["label"])
            if source == "semantic":
                yield answer == row["label"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("questions", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2], help="one shuffle each")
    args = parser.parse_args()
    rows = [json.loads(line) for line in args.questions.read_text(encoding="utf-8").splitlines()]
    for way in (directly, wrapped):
        hits = [right for seed in args.seeds for right in semantic_hits(rows, way, seed)]
        reuse, wrong = len(hits) / (len(rows) * len(args.seeds)), hits.count(False) / max(len(hits), 1)
        print(f"{args.questions.stem} {way.__name__}: reuse {reuse:.1%}, wrong {wrong:.2%} of {len(hits)} served")


if __name__ == "__main__":
    main()
