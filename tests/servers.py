"""Real Redis servers, each on a loopback port of its own."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
import redis

from .helpers import wait_until

PROGRAM = os.environ.get("SQLITECACHE_REDIS_SERVER") or shutil.which("redis-server")
WITHOUT = "The Redis tests are skipped: put Redis 8's redis-server on the PATH, or name it in SQLITECACHE_REDIS_SERVER."


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    """`admin` is a client that may do anything. It comes in by a Unix socket, whatever the port asks for."""

    def __init__(self, *options, sentinel=None):
        if not PROGRAM:
            pytest.skip(WITHOUT)
        self.folder, self.port, self._options = Path(tempfile.mkdtemp()), free_port(), list(map(str, options))
        self.url, self.socket = f"redis://127.0.0.1:{self.port}/0", self.folder / "socket"
        self.admin = redis.Redis(unix_socket_path=str(self.socket), retry=None, protocol=2)
        self._command = [PROGRAM, "--save", ""]
        if sentinel:
            (self.folder / "sentinel.conf").write_text(sentinel)
            self._command = [PROGRAM, self.folder / "sentinel.conf", "--sentinel"]
        self.start()

    def start(self):
        place = ["--bind", "127.0.0.1", "--port", str(self.port), "--unixsocket", self.socket, "--dir", self.folder]
        self.process = subprocess.Popen([*self._command, *place, *self._options], stdout=subprocess.DEVNULL)
        wait_until(self._answers)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        self.kill()
        self.admin.close()
        shutil.rmtree(self.folder)

    def has_vector_sets(self):
        with contextlib.suppress(redis.ResponseError):
            return self.admin.execute_command("VCARD", "none") == 0
        return False

    def _answers(self):
        assert self.process.poll() is None, "the server did not start"
        with contextlib.suppress(redis.ConnectionError):
            return self.admin.ping()


@contextlib.contextmanager
def cluster():
    """Yield a client for three new nodes."""
    with contextlib.ExitStack() as stack:
        buses = [free_port() for _ in range(3)]
        started = (Server("--cluster-enabled", "yes", "--cluster-port", bus) for bus in buses)
        nodes = [stack.enter_context(contextlib.closing(node)) for node in started]
        for n, node in enumerate(nodes):
            node.admin.execute_command("CLUSTER ADDSLOTSRANGE", 16384 * n // 3, 16384 * (n + 1) // 3 - 1)
            node.admin.execute_command("CLUSTER MEET", "127.0.0.1", nodes[0].port, buses[0])
        wait_until(lambda: all(n.admin.execute_command("CLUSTER INFO")["cluster_state"] == "ok" for n in nodes))
        yield stack.enter_context(redis.RedisCluster("127.0.0.1", nodes[0].port))
