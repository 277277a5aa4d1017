"""The way to the server. Every call is one script, so it is atomic, and Sentinel and Cluster clients can route it."""

import hashlib
import itertools
import random
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib import resources
from pathlib import Path
from typing import Any, TypeVar

import orjson
import redis.exceptions as faults
from redis.client import NEVER_DECODE

from ..._rules.forks import ForkAware, notice_fork
from ..._rules.stored import Entry
from ..interface import CacheFileError, Store, StoreError
from . import layout
from .address import address_of
from .transaction import Command, Transaction

T = TypeVar("T")

BATCH = 200  # things handled in one script, during which Redis serves nobody else
PAGE = 1000  # keys looked at in one script
_SHARE_OF_PATIENCE = 0.25  # for one reply
_LONGEST_BACKOFF = 0.02  # seconds
_NO_SEARCH = "this server has no vector sets (Redis 8 has), so only exact repeats can hit"
_FAULTS = (faults.RedisError, faults.RedisClusterException, OSError)
_BYTES: dict[str, Any] = {NEVER_DECODE: True}  # whatever a ready client was told


class _Script:
    def __init__(self, name: str, flags: str) -> None:
        parts = (resources.files(__package__).joinpath(f"{part}.lua").read_text("utf-8") for part in ("prelude", name))
        self.text = "\n".join([f"#!lua{flags}", *parts]).encode()
        self.digest = hashlib.sha1(self.text, usedforsecurity=False).hexdigest().encode()


# A full server still serves hits and takes corrections. It refuses new answers, and does so before any change.
_FIND, _STEPS = (_Script(name, " flags=allow-oom") for name in ("find", "steps"))
_GROWING_STEPS = _Script("steps", "")


class Server(ForkAware, Store):
    """Faults are raised as `StoreError`.

    Once the server has failed to answer, the calls of requests fail at once, until some other call has got through.
    The housekeeper makes one every second.
    """

    remote = True

    def __init__(self, given: Any, prefix: str | None, create: bool, patience: float) -> None:
        self._given, self._patience = given, patience
        self._client, self._prefix, self.path = address_of(given, prefix, patience * _SHARE_OF_PATIENCE)
        self._control = f"{{{self._prefix}}}:{layout.CONTROL}".encode()
        self._version, self.epoch = 0 if create else -1, 0
        self._down: str | None = None
        self.closed = False
        super().__init__()

    def start_afresh(self) -> None:
        self._noting = threading.Lock()
        self._learning = threading.Lock()
        self._idle: list[Any] = []  # connections for `look_up`

    @property
    def can_search(self) -> bool:
        return not self.no_search

    def exists(self) -> bool:
        try:
            return bool(self._client.execute_command("EXISTS", self._control))
        except _FAULTS as error:
            raise self._translated(error) from error

    def reopened(self, patience: float) -> Store:
        return type(self)(self._given, self._prefix, False, patience)

    def open(self) -> None:
        self.no_search = None if self.run([("can_search",)])[0] else _NO_SEARCH

    def close(self) -> None:
        self.closed = True
        self._disconnect()

    def back_up(self, target: Path, *, overwrite: bool) -> None:
        raise ValueError("Redis makes its own backups: use BGSAVE, or `redis-cli --rdb FILE`")

    def look_up(self, *arguments: str) -> Any:
        version, epoch, found = orjson.loads(
            self._look_up_directly(arguments) or self._call(_FIND, arguments, hurried=True)
        )
        if version > self._version:
            self._note(version, epoch)
        return found

    def run(self, commands: Iterable[Command], *, hurried: bool = False, growing: bool = False) -> Any:
        """Run commands as one step, and return their results. A request's calls are `hurried`."""
        words = [word for command in commands for word in (len(command), *command)]
        version, epoch, results = self._call(_GROWING_STEPS if growing else _STEPS, words, hurried=hurried)
        self._note(int(version), int(epoch))
        return results

    def change(self, work: Callable[[Transaction], T], *, hurried: bool = False, growing: bool = False) -> T:
        """Run `work` on what is stored, and again if anything that it read has changed before its writes arrive."""
        give_up_at = time.monotonic() + self._patience
        for attempt in itertools.count():
            transaction = Transaction(lambda commands: self.run(commands, hurried=hurried))
            result = work(transaction)
            commands = transaction.commands()
            if not commands or self.run(commands, hurried=hurried, growing=growing) is not None:
                return result
            if time.monotonic() > give_up_at:
                break
            time.sleep(random.uniform(0, min(attempt / 1000, _LONGEST_BACKOFF)))
        raise StoreError(f"{self.path}: other writers kept getting there first")

    def keys(self, kind: str) -> Iterator[list[str]]:
        """Yield the keys of one kind, in batches. No list of them is kept, since Redis could evict it."""
        cursor, seen = None, set[bytes]()
        while cursor != b"0":
            ((cursor, page),) = self.run([("scan", cursor or 0, f"{kind}:*", PAGE)])
            fresh = set(page) - seen
            seen |= fresh
            yield from batches([key.decode().partition("}:")[2] for key in fresh])

    def fields(self, key: str, pattern: str = "*") -> dict[str, bytes]:
        cursor, found = None, dict[str, bytes]()
        while cursor != b"0":
            ((cursor, page),) = self.run([("HSCAN", key, cursor or 0, "MATCH", pattern, "COUNT", PAGE)])
            found.update(zip(map(bytes.decode, page[::2]), page[1::2], strict=True))
        return found

    def load_entry(self, head: bytes, words: bytes | None = None, *use: bytes | None) -> Entry:
        """Make an entry of the fields that were read, in the order of `layout.ENTRY_FIELDS`."""
        entry = layout.make_entry(layout.load(head), layout.load(words, ["", "", None]), self.epoch)
        return entry._replace(hits=int(use[0] or 0), used_at=float(use[1] or 0)) if use else entry

    def _look_up_directly(self, arguments: Sequence[str]) -> bytes | None:
        """Skip the client's pool, which takes as long as the round trip. None leaves it to the usual way."""
        if self._client is self._given or self._down or self.closed:
            return None
        notice_fork()
        idle, pool = self._idle, self._client.connection_pool
        try:
            connection = idle.pop()
        except IndexError:
            connection = pool.connection_class(**pool.connection_kwargs)
        try:
            connection.send_command(b"EVALSHA", _FIND.digest, b"1", self._control, self._version, *arguments)
            reply: bytes = connection.read_response(disable_decoding=True)
        except _FAULTS as error:
            connection.disconnect()
            if isinstance(error, faults.TimeoutError):  # one wait is enough
                raise self._translated(error) from error
            return None
        idle.append(connection)
        return reply

    def _call(self, script: _Script, arguments: Sequence[Any], *, hurried: bool) -> Any:
        notice_fork()
        if self.closed:
            raise StoreError(f"{self.path}: the cache is closed")
        if hurried and (down := self._down):
            raise StoreError(down)
        execute, words = self._client.execute_command, (1, self._control, self._version, *arguments)
        try:
            try:
                reply = execute("EVALSHA", script.digest, *words, **_BYTES)
            except faults.NoScriptError:
                reply = execute("EVAL", script.text, *words, **_BYTES)
        except _FAULTS as error:
            raise self._translated(error) from error
        self._down = None
        return reply

    def _note(self, version: int, epoch: int) -> None:
        with self._noting:
            self.epoch, self._version = max(self.epoch, epoch), max(self._version, version)

    def _translated(self, error: Exception) -> Exception:
        kind, _, rest = str(error).partition(" ")
        if kind == "NOCACHE":
            return CacheFileError(f"there is no cache at {self.path}: check the database's number and the prefix")
        if kind == "FORMAT":
            return CacheFileError(f"{self.path} was written by a newer release (format {rest}): upgrade sqlitecache")
        if "with args beginning" in (cause := str(error)):  # an unknown command is quoted, and it may be a login
            cause = cause.partition(", with args beginning")[0]
        if isinstance(error, faults.MovedError):
            cause = f"in this Cluster the cache is on {error.host}:{error.port}"
        message = f"{self.path}: {cause}"
        if isinstance(error, faults.ReadOnlyError) or not isinstance(error, faults.ResponseError | faults.DataError):
            self._down = message
            self._disconnect()  # after a failover, the name may lead to another server
        return StoreError(message)

    def _disconnect(self) -> None:
        if self._client is not self._given:
            self._client.connection_pool.disconnect(inuse_connections=False)
            self._idle = []  # each closes itself once no thread is using it


def batches(items: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(items)
    while batch := list(itertools.islice(rest, BATCH)):
        yield batch
