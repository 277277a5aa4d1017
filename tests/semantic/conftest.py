import functools

import pytest

from sqlitecache._rules.embedding import DEFAULT_MODEL
from sqlitecache._semantic.onnx_model import OnnxEmbedder


class Remembering:
    """The real embedder, loaded once and never asked twice."""

    def __init__(self):
        model = OnnxEmbedder.load(DEFAULT_MODEL)
        self.name, self.can_read = model.name, model.can_read
        self._vector = functools.cache(lambda text: model.embed([text])[0])

    def embed(self, texts):
        return [self._vector(text) for text in texts]


@pytest.fixture(scope="session")
def real():
    return Remembering()


@pytest.fixture
def open_real(open_cache, real):
    return functools.partial(open_cache, embedder=real)
