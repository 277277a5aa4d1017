"""The public face of the cache."""

import functools
import inspect
import os
import time
import weakref
from collections.abc import Awaitable, Callable, Mapping
from datetime import datetime
from pathlib import Path
from time import perf_counter
from typing import Any, ParamSpec, Self

from ._admin import corrections
from ._engine.housekeeper import DEFAULT_MAX_SIZE, MIN_SIZE
from ._engine.path import Engine
from ._reports.statistics import Statistics
from ._rules.embedding import Embedder, check_embedder
from ._rules.events import Event
from ._rules.forks import notice_fork
from ._rules.functions import CachedFunction
from ._rules.keys import ResultId
from ._rules.policy import AnswerType, Duration, Policy, check_policies, seconds
from ._rules.requests import GivenOptions, Request
from ._rules.values import Result
from ._stores import Place, StoreError, store_at

P = ParamSpec("P")

_options = functools.partial(tuple.__new__, GivenOptions)  # twice as quick as calling the class
_PATIENCE = 2.0  # seconds that a request waits for a locked file


class Cache:
    """A cache of model answers in one SQLite file. Threads, event loops and processes may share it.

    `path` defaults to $SQLITECACHE_DB, else ./sqlitecache.db. To share a cache between machines, pass a Redis URL or
    client instead, and a `prefix` for its keys if the server holds several. `policies` maps a task to its `Policy`.
    `embedder` is a sentence-transformers name or folder, or an object with `name` and `embed(texts)`.
    `clock` returns Unix seconds. Past `max_size` bytes, the least used entries are evicted.
    A caller that has waited `max_wait` for another's model call takes over from it.
    """

    def __init__(
        self,
        path: Place | None = None,
        *,
        policies: Mapping[str, Policy] | None = None,
        embedder: str | os.PathLike[str] | Embedder | None = None,
        clock: Callable[[], float] = time.time,
        max_size: int = DEFAULT_MAX_SIZE,
        max_wait: Duration = 30,
        prefix: str | None = None,
    ) -> None:
        policies, embedder, wait = check_policies(policies), check_embedder(embedder), seconds("max_wait", max_wait)
        if wait is None:
            raise TypeError("max_wait must be a number or a timedelta, not None")
        if not callable(clock):
            raise TypeError("clock must be a function that returns Unix seconds")
        if not isinstance(max_size, int | float) or not max_size >= MIN_SIZE:
            raise ValueError(f"max_size must be at least {MIN_SIZE:,} bytes, not {max_size!r}")
        store = store_at(path, create=True, patience=_PATIENCE, prefix=prefix)
        self.engine = Engine(store, embedder, clock, policies, max_wait=wait)
        try:
            self.engine.store.open()
        except StoreError as error:
            self.engine.meter.log_once(Event.FILE_FAULT, error)
        self.engine.housekeeper.start(max_size)
        self._close = weakref.finalize(self, self.engine.housekeeper.stop)

    @property
    def path(self) -> Path | str:
        """The file, or the Redis server's name without its password."""
        return self.engine.store.path

    def get_or_call(
        self,
        text: str,
        call: Callable[[str], Any],
        *,
        task: str,
        model: str,
        prompt_version: str | int | None = None,
        params: Mapping[str, object] | None = None,
        answer_type: AnswerType | None = None,
        category: str | None = None,
        ttl: Duration | None = None,
        valid_until: datetime | None = None,
        scope: str | int | None = None,
    ) -> Result:
        """Return a stored answer to `text` if one is safe to serve, else `call(text)`, and store that.

        `call` returns a JSON value or an `Answer`; what it raises reaches the caller and is never cached.
        Answers are reused only within one task, model, prompt version, set of `params` and scope.
        """
        started = perf_counter()
        options = _options((task, model, prompt_version, answer_type, category, ttl, valid_until, params))
        return self.engine.answer(self.engine.request(text, options, scope), call, started)

    async def aget_or_call(
        self,
        text: str,
        call: Callable[[str], Awaitable[Any]],
        *,
        task: str,
        model: str,
        prompt_version: str | int | None = None,
        params: Mapping[str, object] | None = None,
        answer_type: AnswerType | None = None,
        category: str | None = None,
        ttl: Duration | None = None,
        valid_until: datetime | None = None,
        scope: str | int | None = None,
    ) -> Result:
        """`get_or_call` with an async `call`. It never blocks the event loop on the embedder or the file."""
        started = perf_counter()
        options = _options((task, model, prompt_version, answer_type, category, ttl, valid_until, params))
        return await self.engine.aanswer(self.engine.request(text, options, scope), call, started)

    def cached(
        self,
        *,
        task: str,
        model: str,
        prompt_version: str | int | None = None,
        params: Mapping[str, object] | None = None,
        answer_type: AnswerType | None = None,
        category: str | None = None,
        ttl: Duration | None = None,
        valid_until: datetime | None = None,
        scope: str | int | None = None,
        name: str | None = None,
    ) -> Callable[[Callable[P, Any]], Callable[P, Any]]:
        """Cache a `def` or `async def` whose first argument is the text. It then returns the bare value.

        Its other arguments, its file, its name and its code join `params`. One that holds an object, such as a bound
        method, reuses answers within this process only, unless `name` says which of its kind it is.
        """
        options = GivenOptions(task, model, prompt_version, answer_type, category, ttl, valid_until, params)
        self.engine.request("", options, scope)  # a bad option raises here, not at the first call

        def decorate(function: Callable[P, Any]) -> Callable[P, Any]:
            described = CachedFunction(function, name)
            # The usual call passes the text alone. It still holds `params` itself, so that a later change shows.
            usual = functools.cache(lambda: options._replace(params=described.split(("",), {}, params)[1]))

            def request_for(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Request:
                if len(args) == 1 and not kwargs:
                    return self.engine.request(args[0], usual(), scope)
                text, all_params = described.split(args, kwargs, params)
                return self.engine.request(text, options._replace(params=all_params), scope)

            def wrapper(*args: P.args, **kwargs: P.kwargs) -> Any:
                started, request = perf_counter(), request_for(args, kwargs)
                return self.engine.answer(request, lambda _: function(*args, **kwargs), started).value

            async def async_wrapper(*args: P.args, **kwargs: P.kwargs) -> Any:
                started, request = perf_counter(), request_for(args, kwargs)
                return (await self.engine.aanswer(request, lambda _: function(*args, **kwargs), started)).value

            return functools.wraps(function)(async_wrapper if inspect.iscoroutinefunction(function) else wrapper)

        return decorate

    def expire(
        self,
        *,
        category: str | None = None,
        task: str | None = None,
        model: str | None = None,
        id: str | None = None,
        after: Duration = 0,
    ) -> int:
        """End the matching live entries `after` from now, sooner or later than they would have, and return how many.

        Raises `StoreError` if the file cannot be written.
        """
        selection = corrections.select(category=category, task=task, model=model, id=id)
        return corrections.expire(self.engine.store, selection, after, self.engine.clock())

    def report_wrong(self, result_id: str) -> bool:
        """Stop that answer for that question for 30 days, and count it as evidence. False if that cannot be written."""
        result = ResultId.parse(result_id)
        try:
            self.engine.meter.flush()
            corrections.judge(self.engine.store, result, Event.COMPLAINT, self.engine.clock())
        except Exception as error:  # noqa: BLE001 - a bot calls this, and a damaged file can hand back anything
            self.engine.meter.log_once(Event.FILE_FAULT, error)
            return False
        return True

    def withdraw_complaint(self, result_id: str) -> bool:
        """Take back a `report_wrong`, so that the answer may be stored again. False if there was no such complaint."""
        return self.engine.store.withdraw(ResultId.parse(result_id))

    def erase(
        self, *, scope: str | int | None = None, id: str | None = None, matching: str | None = None, all: bool = False
    ) -> int:
        """Remove a customer's words from the file and its log, and return how many entries went. Name one option.

        It rewrites the file. Raises `StoreError` if the bytes may not be gone yet: then call it again.
        """
        self.engine.meter.flush()
        store, now = self.engine.store, self.engine.clock()
        return corrections.erase(store, now, scope=scope, id=id, matching=matching, all=all).entries

    def stats(self) -> dict[str, Any]:
        """Return what `sqlitecache stats --json` shows: figures under "tasks" for each task, and under "total"."""
        notice_fork()
        store, meter = self.engine.store, self.engine.meter
        with meter.lock:
            try:
                return Statistics(meter.add_up()).with_store(store, self.engine.clock()).figures()
            except Exception as error:  # noqa: BLE001 - the figures matter most when the file is failing
                if not store.closed:
                    meter.log_once(Event.FILE_FAULT, error)
                return Statistics(meter.add_up()).figures()

    def warm(self) -> bool:
        """Load the embedder now, rather than in the first request that needs it. False, and logged, if it fails."""
        try:
            self.engine.lazy.warm()
        except Exception as error:  # noqa: BLE001 - a bot must start even when its embedder cannot
            self.engine.meter.log_once(Event.SEMANTIC_FAULT, error)
            return False
        return True

    def prune(self) -> None:
        """Remove what has expired or is over `max_size` now, and give the space back to the file system."""
        self.engine.meter.flush()
        self.engine.store.prune(self.engine.clock(), self.engine.housekeeper.max_size)

    def close(self) -> None:
        """Write the last statistics and close the file. This also happens when the program ends."""
        self._close()
        self.engine.driver.start_afresh()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
