"""Load the embedder on first need, and turn texts into checked unit vectors."""

import contextlib
import math
import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from .._rules.embedding import Embedder, EmbedderBusyError
from .._rules.values import storable

Vector = NDArray[np.float32]

MAX_CHARS = 4000  # longer than any question, and past the window of small embedders
RETRY_SECONDS = 60
_SHORTER_THAN_ANY_WINDOW = 200  # characters
_REMEMBERED = 4096


class Vectors:
    """An embedder's output, checked and remembered."""

    def __init__(self, embedder: Embedder) -> None:
        self.name = embedder.name
        self.first_format_name: str | None = getattr(embedder, "first_format_name", None)
        self._embedder = embedder
        self._recent: OrderedDict[str, Vector] = OrderedDict()

    def of(self, texts: Sequence[str]) -> list[Vector]:
        """Return a unit vector for each text, or zeros where the embedder has nothing to say."""
        found = {text: vector for text in texts if (vector := self._recent.get(text)) is not None}
        if missing := [text for text in dict.fromkeys(texts) if text not in found]:
            found.update(zip(missing, self.afresh(missing), strict=True))
            self._recent.update((text, found[text]) for text in missing if len(text) <= MAX_CHARS)
            while len(self._recent) > _REMEMBERED:
                self._recent.popitem(last=False)
        return [found[text] for text in texts]

    def remember(self, texts: Sequence[str]) -> None:
        """Embed in one batch the normalised texts that are about to be looked up."""
        self.of([text for text in texts if len(text) <= MAX_CHARS])

    def afresh(self, texts: Sequence[str]) -> list[Vector]:
        matrix = np.asarray(self._embedder.embed([storable(text[:MAX_CHARS]) for text in texts]), dtype=np.float32)
        if matrix.ndim != 2 or len(matrix) != len(texts) or not np.isfinite(matrix).all():
            raise ValueError(f"embedder {self.name!r} must return one row of finite numbers for each text")
        return [row / (np.linalg.norm(row) or np.float32(1)) for row in matrix]

    def of_question(self, text: str) -> Vector | None:
        """Return the text's vector, or None when the embedder cannot read all of it."""
        if not text.strip() or len(text) > MAX_CHARS or not self._can_read(storable(text)):
            return None
        (vector,) = self.of([text])
        return vector if vector.any() else None

    def _can_read(self, text: str) -> bool:
        if can_read := getattr(self._embedder, "can_read", None):
            return bool(can_read(text))
        if len(text) < _SHORTER_THAN_ANY_WINDOW:
            return True
        # Embedders truncate silently. One that ignores words added at the end did not read that far.
        whole, longer = self.afresh([text, f"{text} and one more question"])
        return not np.allclose(whole, longer, atol=1e-6)


class LazyEmbedder:
    def __init__(self, model: str | Embedder, clock: Callable[[], float]) -> None:
        self._model = model
        self._clock = clock
        self._vectors = None if isinstance(model, str) else Vectors(model)
        self._loading = threading.Lock()
        self._failure = ""
        self._failed_at = -math.inf

    @property
    def loaded(self) -> bool:
        return self._vectors is not None

    def get(self, *, wait: bool = False) -> Vectors:
        """Return the loaded embedder.

        Unless told to wait, never queue behind a load, repeat one that just failed, or stay for a download.
        """
        if self._vectors:
            return self._vectors
        if not self._loading.acquire(blocking=wait):
            if self._failure:
                raise RuntimeError(self._failure)
            raise EmbedderBusyError
        with contextlib.ExitStack() as loading:
            loading.callback(self._loading.release)
            if not wait and abs(self._clock() - self._failed_at) < RETRY_SECONDS:
                raise RuntimeError(self._failure)
            from .onnx_model import OnnxEmbedder  # slow to import, and unused with a caller's own embedder

            if wait or OnnxEmbedder.is_prepared(str(self._model)):
                return self._vectors or self._load(OnnxEmbedder.load)
            arguments = (OnnxEmbedder.load, loading.pop_all())
            threading.Thread(target=self._load_aside, args=arguments, name="sqlitecache-embedder", daemon=True).start()
        raise RuntimeError(self._failure) if self._failure else EmbedderBusyError

    def _load(self, load: Callable[[str], Embedder]) -> Vectors:
        try:
            self._vectors = Vectors(load(str(self._model)))
        except Exception as error:
            self._failure, self._failed_at = str(error), self._clock()
            raise
        return self._vectors

    def _load_aside(self, load: Callable[[str], Embedder], loading: contextlib.ExitStack) -> None:
        with loading, contextlib.suppress(Exception):  # the next request reports the failure
            self._load(load)
