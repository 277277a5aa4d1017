import contextlib
import os

import pytest
from hypothesis import settings

from sqlitecache import Cache

from . import servers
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


@pytest.fixture(scope="session")
def shared_redis():
    """Yield a place and a client. With SQLITECACHE_TEST_CLUSTER set, both are a client for three nodes."""
    if os.environ.get("SQLITECACHE_TEST_CLUSTER"):
        with servers.cluster() as client:
            yield client, client
    else:
        with contextlib.closing(servers.Server()) as server:
            yield server.url, server.admin


@pytest.fixture
def redis_place(shared_redis):
    place, admin = shared_redis
    admin.flushall()
    return place


@pytest.fixture(scope="session")
def vector_sets():
    with contextlib.closing(servers.Server()) as server:
        if not server.has_vector_sets():
            pytest.skip("this server has no vector sets")


def pytest_terminal_summary(terminalreporter):
    if not servers.PROGRAM:
        terminalreporter.write_line(servers.WITHOUT)
