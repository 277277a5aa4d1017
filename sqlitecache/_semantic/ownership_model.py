"""Score passages by their likeness to labelled examples: kernel ridge regression on an embedder's vectors."""

import functools
import json
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._rules.details import foreign_details
from .._rules.normalize import normalize
from .embedder import Vectors
from .passages import passages
from .wording import length, read

Matrix = NDArray[Any]

WEIGHTS = Path(__file__).with_name("ownership_weights.npz")
"""The fit for the default embedder. `benchmarks/fit_ownership.py` writes it."""

# Pairs that mean the same and share no word.
PROBES = (
    "Where is my parcel?", "Track a shipment",
    "I forgot the password", "Cannot log in",
    "How much does it cost?", "Tell me your prices",
    "When do you open?", "Business hours",
    "Reimburse this purchase", "We want our money back",
    "Feeling ill, need medicine", "Sick and seeking treatment",
)  # fmt: skip
_MIN_PAIRED = 8  # of the probes
_SAME_MODEL = 0.97  # a cosine: int8 results differ slightly between processors
_SAMPLE = 4  # another embedder may be slow or paid for, so it is given one example in this many
_MIN_AUC = 0.75
_FOLDS = 5
_RIDGE = 0.1
_FALSE_ALARMS = 0.19  # on the general examples, which were written to be hard
_INT8 = 127


class Scores(NamedTuple):
    particular: Matrix  # above 0 if a passage is personal or timely
    personal: Matrix  # which of the two: from 1 for personal to -1 for timely


class Model(NamedTuple):
    probes: Matrix
    centre: Matrix
    questions: Matrix
    question_of: Matrix  # for each passage
    passages: Matrix
    traits: Matrix
    weights: Matrix  # a column for each of the `Scores`
    cut: Matrix
    phrases: Matrix
    phrase_weights: Matrix
    auc: Matrix  # in cross-validation

    def place(self, vectors: Any) -> Matrix:
        """Centre vectors on the examples, since some embedders put all texts close together."""
        return _unit(np.array(vectors) - self.centre)

    def score(self, question: Matrix, found: Matrix, traits: Matrix) -> Scores:
        asked = (self.questions @ question)[self.question_of]
        particular, personal = (_kernel(asked, found @ self.passages.T, traits @ self.traits.T) @ self.weights).T
        return Scores(particular - self.cut, personal)

    def naming(self, phrases: Matrix) -> Matrix:
        """Return a score for each phrase, from 1 if it names a person to -1 if it does not."""
        scores: Matrix = _likeness(phrases @ self.phrases.T) @ self.phrase_weights
        return scores


def model_for(vectors: Vectors) -> Model | None:
    """Return the model for an embedder, or None if it cannot tell the kinds of answer apart."""
    probes = np.array(vectors.afresh(PROBES))
    cosines = probes @ probes.T - 2 * np.eye(len(probes))
    if (cosines.argmax(axis=1) == np.arange(len(probes)) ^ 1).sum() < _MIN_PAIRED:
        return None
    default = shipped()
    if probes.shape == default.probes.shape and (probes * default.probes).sum(axis=1).min() >= _SAME_MODEL:
        return default
    answers = [row for row in examples("answers") if _hash(row) // _FOLDS % _SAMPLE == 0]
    model = fit(vectors, answers, examples("names")[::_SAMPLE])
    return model if model.auc >= _MIN_AUC else None


def examples(name: str) -> list[dict[str, Any]]:
    lines = Path(__file__).with_name(f"ownership_{name}.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]


def traits_of(question: str, passage: str, cosine: float) -> list[float]:
    """Return what the vectors do not show of a passage, each on a scale of about 1."""
    return [
        cosine,
        0.5 * bool(foreign_details(question, passage)),
        0.5 * (length(read(passage).words) < 4),
        passage.endswith(("?", "？", "؟")),
        min(1, max(0, length(read(question).words) - 15) / 20),  # it may be a text to work on
    ]


def fit(vectors: Vectors, answers: list[dict[str, Any]], names: list[dict[str, Any]]) -> Model:
    rows, texts = zip(
        *((row, passage) for row in answers for passage in passages(row["question"], row["answer"])), strict=True
    )
    asked, question_of = np.unique([normalize(row["question"]) for row in rows], return_inverse=True)
    raw = [np.array(vectors.afresh(part)) for part in (asked.tolist(), texts, [row["phrase"] for row in names])]
    centre = np.vstack(raw).mean(axis=0)
    questions, found, phrases = (_unit(_packed(_unit(part - centre))) for part in raw)
    cosines = (questions[question_of] * found).sum(axis=1)
    traits = np.array([traits_of(row["question"], *pair) for row, *pair in zip(rows, texts, cosines, strict=True)])
    kernel = _kernel(questions[question_of] @ questions[question_of].T, found @ found.T, traits @ traits.T)

    kinds = np.array([row["kind"] for row in rows])
    particular, folds = kinds != "general", np.array([_hash(row) % _FOLDS for row in rows])
    weights = np.c_[_ridge(kernel, particular), _ridge(kernel, kinds == "personal", among=particular)]
    unseen = np.zeros(len(rows))
    for fold in range(_FOLDS):
        unseen[folds == fold] = kernel[folds == fold] @ _ridge(kernel, particular, among=folds != fold)
    return Model(
        probes=np.array(vectors.afresh(PROBES)),
        centre=centre,
        questions=questions,
        question_of=question_of,
        passages=found,
        traits=traits,
        weights=weights,
        cut=np.array(np.quantile(unseen[~particular], 1 - _FALSE_ALARMS)),
        phrases=phrases,
        phrase_weights=_ridge(_likeness(phrases @ phrases.T), np.array([row["named"] for row in names])),
        auc=np.array((unseen[particular, None] > unseen[~particular]).mean()),
    )


_PACKED = ("questions", "passages", "phrases")


def save(model: Model) -> None:
    arrays = {name: _packed(array) if name in _PACKED else array for name, array in model._asdict().items()}
    np.savez_compressed(WEIGHTS, allow_pickle=False, **arrays)


@functools.cache
def shipped() -> Model:
    with np.load(WEIGHTS) as arrays:
        return Model(**{name: _unit(array) if name in _PACKED else array for name, array in arrays.items()})


def _kernel(questions: Matrix, found: Matrix, traits: Matrix) -> Matrix:
    """Two examples are alike by their passages, by their questions, and most of all by both."""
    kernel: Matrix = (1 + _likeness(found)) * (1 + _likeness(questions)) + traits / 2
    return kernel


def _likeness(cosines: Matrix) -> Matrix:
    likeness: Matrix = np.exp(cosines - 1)
    return likeness


def _ridge(kernel: Matrix, truth: Matrix, among: Matrix | None = None) -> Matrix:
    at = np.arange(len(truth)) if among is None else np.flatnonzero(among)
    weights = np.zeros(len(truth))
    weights[at] = np.linalg.solve(kernel[np.ix_(at, at)] + _RIDGE * np.eye(len(at)), 2.0 * truth[at] - 1)
    return weights


def _hash(row: dict[str, Any]) -> int:
    """The same for all answers to one question, so that they are held out together."""
    return zlib.crc32(row["question"].encode())


def _unit(rows: Matrix) -> Matrix:
    rows = rows.astype(np.float32)
    unit: Matrix = rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-9)
    return unit


def _packed(rows: Matrix) -> Matrix:
    packed: Matrix = np.rint(_INT8 * rows / np.maximum(abs(rows).max(axis=1, keepdims=True), 1e-9)).astype(np.int8)
    return packed
