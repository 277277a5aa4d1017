"""Run the request path's steps in a thread, or in an event loop without blocking it."""

import asyncio
import contextlib
import contextvars
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

from .._rules.forks import ForkAware

T = TypeVar("T")

_WORKERS = 32


class Wait(NamedTuple):
    """Wait until a future is done, or for so many seconds."""

    future: Future[Any]
    seconds: float


Steps = Generator[Wait | Callable[[], Any], Any, T]
"""Yields waits, and blocking work whose result is sent back."""


def pause(seconds: float) -> Wait:
    return Wait(Future(), seconds)


def run(steps: Steps[T]) -> T:
    with contextlib.closing(steps):
        reply = None
        while True:
            try:
                step = steps.send(reply)
            except StopIteration as end:
                return end.value  # type: ignore[no-any-return]
            if isinstance(step, Wait):
                with contextlib.suppress(TimeoutError):
                    step.future.result(step.seconds)
            else:
                reply = step()


class AsyncDriver(ForkAware):
    """Has threads of its own, since the loop's may all be busy with the bot's model calls."""

    def start_afresh(self) -> None:
        """An executor that is dropped finishes its work and ends its threads. A new one starts none until asked."""
        self._workers = ThreadPoolExecutor(_WORKERS, "sqlitecache-async")

    async def run(self, steps: Steps[T]) -> T:
        with contextlib.closing(steps):
            reply = None
            while True:
                try:
                    step = steps.send(reply)
                except StopIteration as end:
                    return end.value  # type: ignore[no-any-return]
                if isinstance(step, Wait):
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(asyncio.wrap_future(step.future), step.seconds)
                else:
                    reply = await self.offload(step)

    async def offload(self, work: Callable[[], T]) -> T:
        """Run blocking work to its end, even if the caller is cancelled: an answer that was paid for is kept."""
        return await asyncio.shield(asyncio.wrap_future(self._workers.submit(contextvars.copy_context().run, work)))
