import contextlib

import pytest
from hypothesis import settings

from sqlitecache import Cache

from .fakes import Clock, Model, WordEmbedder

settings.register_profile("quick", derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def model():
    return Model()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cache.db"


@pytest.fixture
def open_cache(path, clock):
    """Open caches on one file, with a quick embedder. Pass `embedder=None` for the real one."""
    with contextlib.ExitStack() as caches:
        yield lambda **options: caches.enter_context(
            Cache(path, **{"clock": clock, "embedder": WordEmbedder(), **options})
        )


@pytest.fixture
def cache(open_cache):
    return open_cache()
