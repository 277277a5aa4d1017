"""Stand-ins for an SDK's HTTP client. They change `send` alone, so its proxy, pool and timeouts stay as they are."""

import contextlib
from collections.abc import AsyncIterator, Iterator
from functools import partial
from typing import Any

import httpx2

from ..._engine.miss import Miss
from .exchange import Exchange
from .gateway import Gateway


class StandIn:
    def __init__(self, client: Any, gateway: Gateway) -> None:
        # Wrapping a wrapped client replaces its options rather than caching twice.
        self._inner: Any = client._inner if isinstance(client, StandIn) else client
        self._gateway = gateway

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._inner)  # the SDKs check the class of their HTTP client

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)


class CachingClient(StandIn):
    def send(self, request: httpx2.Request, *, stream: bool = False, **options: Any) -> Any:
        exchange = self._gateway.admit(request)
        if isinstance(exchange, httpx2.Response):
            return exchange
        if not isinstance(exchange, Exchange):
            return self._inner.send(exchange, stream=stream, **options)
        if not isinstance(outcome := exchange.begin(), Miss):
            return outcome
        with exchange.calling(outcome):
            upstream = self._inner.send(exchange.request, stream=exchange.streamed, **options)
            if exchange.streamed and upstream.is_success:
                return exchange.relayed(outcome, upstream, _Stream(exchange, outcome, upstream))
            upstream.read()
        return exchange.conclude(outcome, upstream)


class AsyncCachingClient(StandIn):
    async def send(self, request: httpx2.Request, *, stream: bool = False, **options: Any) -> Any:
        exchange = self._gateway.admit(request)
        if isinstance(exchange, httpx2.Response):
            return exchange
        if not isinstance(exchange, Exchange):
            return await self._inner.send(exchange, stream=stream, **options)
        if not isinstance(outcome := await exchange.abegin(), Miss):
            return outcome
        with exchange.calling(outcome):
            upstream = await self._inner.send(exchange.request, stream=exchange.streamed, **options)
            if exchange.streamed and upstream.is_success:
                return exchange.relayed(outcome, upstream, _Stream(exchange, outcome, upstream))
            await upstream.aread()
        return await exchange.driver.offload(partial(exchange.conclude, outcome, upstream))


class _Stream(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    """The body of a streamed miss. If its reader walks away, a waiter takes over."""

    def __init__(self, exchange: Exchange, miss: Miss, upstream: httpx2.Response) -> None:
        self._exchange, self._miss, self._upstream = exchange, miss, upstream
        self._relay = exchange.relay()
        miss.note_idle(True)

    def __iter__(self) -> Iterator[bytes]:
        chunks = self._upstream.iter_bytes()
        with self._reading():
            for chunk in chunks:
                with self._idling():
                    yield self._relay.feed(chunk)
                if self._relay.ended:
                    break
        yield self._conclude()
        yield from chunks  # a body that is read to its end leaves its connection fit for reuse

    async def __aiter__(self) -> AsyncIterator[bytes]:
        chunks = self._upstream.aiter_bytes()
        with self._reading():
            async for chunk in chunks:
                with self._idling():
                    yield self._relay.feed(chunk)
                if self._relay.ended:
                    break
        yield await self._exchange.driver.offload(self._conclude)
        async for chunk in chunks:
            yield chunk

    def close(self) -> None:
        self._miss.fail()
        self._upstream.close()

    async def aclose(self) -> None:
        self._miss.fail()
        await self._upstream.aclose()

    def _conclude(self) -> bytes:
        return self._exchange.conclude_stream(self._miss, self._relay)

    @contextlib.contextmanager
    def _idling(self) -> Iterator[None]:
        self._miss.note_idle(True)
        yield
        self._miss.note_idle(False)

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        self._miss.note_idle(False)
        try:
            yield
        except BaseException as error:
            # The waiters have seen none of the stream, so one of them can start afresh.
            self._miss.fail(error, share=False)
            raise
