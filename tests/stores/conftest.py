import contextlib
import threading

import pytest
from redis.connection import AbstractConnection

from sqlitecache import Cache

from ..fakes import WordEmbedder
from ..helpers import BY_THRESHOLD
from ..servers import Server


@pytest.fixture
def machine(clock, monkeypatch):
    """Open a cache as one more machine would. Its housekeeper takes a turn every 50 ms."""
    monkeypatch.setattr("sqlitecache._engine.housekeeper._TICK", 0.05)
    usual = {"clock": clock, "embedder": WordEmbedder(), "policies": BY_THRESHOLD}
    with contextlib.ExitStack() as caches:
        yield lambda place, **options: caches.enter_context(Cache(place, **usual | options))


@pytest.fixture
def own_server():
    """Start a server that the test may break."""
    with contextlib.ExitStack() as servers:
        yield lambda *options, **more: servers.enter_context(contextlib.closing(Server(*options, **more)))


@pytest.fixture
def senders(monkeypatch):
    """The thread of each command that has been sent to a server."""
    threads, send = [], AbstractConnection.send_packed_command

    def noted(*arguments, **options):
        threads.append(threading.get_ident())
        return send(*arguments, **options)

    monkeypatch.setattr(AbstractConnection, "send_packed_command", noted)
    return threads
