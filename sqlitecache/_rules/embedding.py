"""What the cache asks of an embedder."""

import os
from typing import Any, Protocol

DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class EmbedderBusyError(Exception):
    """The embedder is still being loaded."""


class Embedder(Protocol):
    """Turns texts into vectors. It may be called from several threads at once."""

    @property
    def name(self) -> str:
        """Vectors are compared only with those made under the same name."""

    def embed(self, texts: list[str], /) -> Any:
        """Return an array with one row for each text."""


def check_embedder(embedder: str | os.PathLike[str] | Embedder | None) -> str | Embedder:
    if embedder is None:
        return DEFAULT_MODEL
    if isinstance(embedder, str | os.PathLike):
        if not os.fspath(embedder).strip():
            raise ValueError("embedder must not be empty")
        return os.fspath(embedder)
    if not isinstance(getattr(embedder, "name", None), str) or not callable(getattr(embedder, "embed", None)):
        raise TypeError("embedder must be a model's name or folder, or an object with `name` and `embed(texts)`")
    return embedder
