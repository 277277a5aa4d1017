"""Labelled questions from a data folder, and how to put them through a cache."""

import contextlib
import json
import multiprocessing
import random
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sqlitecache import Cache
from sqlitecache._rules.embedding import DEFAULT_MODEL
from sqlitecache._rules.keys import fingerprint
from sqlitecache._rules.normalize import normalize
from sqlitecache._semantic.onnx_model import OnnxEmbedder, models_folder

SETS = ("banking77", "arbanking77", "massive_zh", "massive_es", "massive_th", "hint3_curekart")


class Question(NamedTuple):
    text: str
    reply: str  # what the stand-in model says this time
    right: Sequence[str]  # every wording of the right answer


class Score(NamedTuple):
    questions: int = 0
    served: int = 0
    wrong: int = 0

    def plus(self, other: "Score") -> "Score":
        return Score(*map(sum, zip(self, other, strict=True)))

    def __str__(self) -> str:
        return f"{self.served / self.questions:.1%} / {self.wrong / max(self.served, 1):.2%}"


def rows(data: Path, name: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (data / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()]


def texts(data: Path, name: str) -> list[str]:
    """Return a set's questions, one for each key."""
    return list({normalize(row["text"]): row["text"] for row in rows(data, name)}.values())


def wordings(data: Path) -> dict[str, list[str]]:
    """Return several wordings of a reply to each banking77 label."""
    return {row["label"]: row["answers"] for row in rows(data, "banking77_answers")}


def shuffled(data: Path, name: str, seed: int, replies: Mapping[str, list[str]] | None = None) -> list[Question]:
    labelled, rng = rows(data, name), random.Random(seed)
    rights = [
        (row["text"], (replies or {}).get(row["label"], [row["label"]])) for row in rng.sample(labelled, len(labelled))
    ]
    return [Question(text, rng.choice(right), right) for text, right in rights]


def score(cache: Cache, questions: Sequence[Question], task: str = "classify") -> Score:
    """Count the semantic hits, and those that are not what the model would have said."""
    served = wrong = 0
    for question in questions:
        result = cache.get_or_call(question.text, lambda _, reply=question.reply: reply, task=task, model="stand-in")
        served += result.source == "semantic"
        wrong += result.source == "semantic" and result.value not in question.right
    return Score(len(questions), served, wrong)


def in_parallel(function: Callable[..., Any], jobs: Sequence[tuple[Any, ...]]) -> list[Any]:
    with multiprocessing.get_context("spawn").Pool() as pool:
        return pool.starmap(function, jobs, chunksize=1)


@contextlib.contextmanager
def scratch_cache(**options: Any) -> Iterator[Cache]:
    with tempfile.TemporaryDirectory() as folder, Cache(Path(folder, "scratch.db"), **options) as cache:
        yield cache


class Remembered:
    """The default embedder, with the vectors of these sets worked out once and kept beside the model."""

    def __init__(self, data: Path, *names: str) -> None:
        self._model = OnnxEmbedder.load(DEFAULT_MODEL)
        self.name, self.can_read = self._model.name, self._model.can_read
        self._vectors: dict[str, Any] = {}
        for name in names:
            normalised = [normalize(text) for text in texts(data, name)]
            saved = models_folder() / f"{self.name}-{fingerprint(normalised).hex()[:12]}.npy"
            if not saved.exists():
                np.save(saved, self.embed(normalised))
            self._vectors.update(zip(normalised, np.load(saved), strict=True))

    def embed(self, texts: list[str]) -> list[Any]:
        for text in texts:
            if text not in self._vectors:  # one at a time, as in a bot: a batch changes int8 results slightly
                self._vectors[text] = self._model.embed([text])[0]
        return [self._vectors[text] for text in texts]
