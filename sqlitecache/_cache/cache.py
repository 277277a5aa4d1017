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

from .._rules.embedding import Embedder, check_embedder
from .._rules.events import Event
from .._rules.keys import ResultId
from .._rules.policy import AnswerType, Duration, Policy, check_policies, seconds
from .._rules.requests import Request, Requests
from .._rules.values import Result
from .._store import Store, StoreError
from . import erasing, operations
from .functions import CachedFunction
from .housekeeper import Housekeeper
from .meter import Meter
from .path import RequestPath
from .statistics import Statistics
from .tiers import Tiers

P = ParamSpec("P")

MIN_SIZE = 1_000_000
_PATIENCE = 2.0  # seconds that a request waits for a locked file


class Cache:
    """A cache of model answers in one SQLite file. Threads, event loops and processes may share it.

    `path` defaults to $SQLITECACHE_DB, else ./sqlitecache.db. `policies` maps a task to its `Policy`.
    `embedder` is a sentence-transformers name or folder, or an object with `name` and `embed(texts)`.
    `clock` returns Unix seconds. Past `max_size` bytes, the least used entries are evicted.
    A caller that has waited `max_wait` for another's model call takes over from it.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        policies: Mapping[str, Policy] | None = None,
        embedder: str | os.PathLike[str] | Embedder | None = None,
        clock: Callable[[], float] = time.time,
        max_size: int = operations.DEFAULT_MAX_SIZE,
        max_wait: Duration = 30,
    ) -> None:
        self._requests = Requests(check_policies(policies))
        source, wait = check_embedder(embedder), seconds("max_wait", max_wait)
        if wait is None:
            raise TypeError("max_wait must be a number or a timedelta, not None")
        if not callable(clock):
            raise TypeError("clock must be a function that returns Unix seconds")
        if not isinstance(max_size, int | float) or not max_size >= MIN_SIZE:
            raise ValueError(f"max_size must be at least {MIN_SIZE:,} bytes, not {max_size!r}")
        self._clock, self._max_size = clock, max_size
        self._store, self._meter = Store(path, create=True, patience=_PATIENCE), Meter()
        try:
            self._store.open()
        except StoreError as error:
            self._meter.log_once(Event.FILE_FAULT, error)
        housekeeper = Housekeeper(self._store, self._meter, clock, max_size)
        self._path = RequestPath(
            self._store, Tiers(self._store, self._meter, source, clock), self._meter, housekeeper, clock, wait
        )
        self._close = weakref.finalize(self, housekeeper.stop)

    @property
    def path(self) -> Path:
        return self._store.path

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
        options = self._requests.options(task, model, prompt_version, params, answer_type, category, ttl, valid_until)
        return self._answer(self._requests.request(text, options, scope), call, started)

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
        options = self._requests.options(task, model, prompt_version, params, answer_type, category, ttl, valid_until)
        return await self._aanswer(self._requests.request(text, options, scope), call, started)

    def _answer(self, request: Request, call: Callable[[str], Any], started: float) -> Result:
        outcome = self._path.begin(request, started)
        if isinstance(outcome, Result):
            return outcome
        with outcome:
            reply = call(request.typed)
            if inspect.iscoroutine(reply):
                reply.close()
                raise TypeError("call is async: use `await cache.aget_or_call(...)`")
        return outcome.finish(reply)

    async def _aanswer(self, request: Request, call: Callable[[str], Awaitable[Any]], started: float) -> Result:
        outcome = await self._path.abegin(request, started)
        if isinstance(outcome, Result):
            return outcome
        with outcome:
            pending = call(request.typed)
            if not inspect.isawaitable(pending):
                raise TypeError("call is not async: use `cache.get_or_call(...)`")
            reply = await pending
        return await outcome.afinish(reply)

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

        Its other arguments and its qualified name join `params`. One that holds an object, such as a bound method,
        reuses answers within this process only, unless `name` says which of its kind it is.
        """
        options_with = functools.partial(
            self._requests.options,
            task,
            model,
            prompt_version,
            answer_type=answer_type,
            category=category,
            ttl=ttl,
            valid_until=valid_until,
        )
        self._requests.request("", options_with(params), scope)  # a bad option raises here, not at the first call

        def decorate(function: Callable[P, Any]) -> Callable[P, Any]:
            described = CachedFunction(function, name, params)
            # The usual call passes the text alone, and its options never change.
            usual_options = functools.cache(lambda: options_with(described.split(("",), {})[1]))

            def request_for(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Request:
                if len(args) == 1 and not kwargs:
                    return self._requests.request(args[0], usual_options(), scope)
                text, all_params = described.split(args, kwargs)
                return self._requests.request(text, options_with(all_params), scope)

            def wrapper(*args: P.args, **kwargs: P.kwargs) -> Any:
                started = perf_counter()
                return self._answer(request_for(args, kwargs), lambda _: function(*args, **kwargs), started).value

            async def async_wrapper(*args: P.args, **kwargs: P.kwargs) -> Any:
                started = perf_counter()
                return (
                    await self._aanswer(request_for(args, kwargs), lambda _: function(*args, **kwargs), started)
                ).value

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
        selection = operations.select(category=category, task=task, model=model, id=id)
        return operations.expire(self._store, selection, after, self._clock())

    def report_wrong(self, result_id: str) -> bool:
        """Stop that answer for that question, and count it as evidence. False if the file could not be written."""
        result, now = ResultId.parse(result_id), self._clock()
        try:
            self._meter.flush(self._store, now)
            operations.report_wrong(self._store, result, now)
        except Exception as error:  # noqa: BLE001 - a bot calls this, and a damaged file can hand back anything
            self._meter.log_once(Event.FILE_FAULT, error)
            return False
        return True

    def erase(
        self, *, scope: str | int | None = None, id: str | None = None, matching: str | None = None, all: bool = False
    ) -> int:
        """Remove a customer's words from the file and its log, and return how many entries went. Name one option.

        It rewrites the file. Raises `StoreError` if the bytes may not be gone yet: then call it again.
        """
        target = erasing.target(scope=scope, id=id, matching=matching, all=all)
        self._meter.flush(self._store, self._clock())
        return erasing.erase(self._store, target, self._clock()).entries

    def stats(self) -> dict[str, Any]:
        """Return what `sqlitecache stats --json` shows: figures under "tasks" for each task, and under "total"."""
        statistics, unwritten = Statistics(), Statistics()
        with self._meter.lock:
            self._meter.add_up()
            try:
                statistics.add_unwritten(self._meter)
                with self._store.read() as db:
                    statistics.add_file(db, self._clock())
                return statistics.figures()
            except Exception as error:  # noqa: BLE001 - the figures matter most when the file is failing
                if not self._store.closed:
                    self._meter.log_once(Event.FILE_FAULT, error)
                unwritten.add_unwritten(self._meter)
                return unwritten.figures()

    def warm(self) -> bool:
        """Load the embedder now, rather than in the first request that needs it. False, and logged, if it fails."""
        try:
            self._path.tiers.semantic.warm()
        except Exception as error:  # noqa: BLE001 - a bot must start even when its embedder cannot
            self._meter.log_once(Event.SEMANTIC_FAULT, error)
            return False
        return True

    def prune(self) -> None:
        """Remove what has expired or is over `max_size` now, and give the space back to the file system."""
        self._meter.flush(self._store, self._clock())
        operations.prune(self._store, self._clock(), self._max_size)

    def close(self) -> None:
        """Write the last statistics and close the file. This also happens when the program ends."""
        self._close()
        self._path.driver.release_threads()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
