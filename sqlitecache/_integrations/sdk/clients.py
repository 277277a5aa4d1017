"""Twins of an SDK's HTTP client, which share its proxy, pool, cookies and hooks.

The cache sits at the last step before the network, so that it sees a request as auth objects and hooks have left it.
"""

import contextlib
import functools
from collections.abc import AsyncIterator, Iterator
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import httpx2

from ..._engine.miss import Miss
from .credentials import Cookies
from .exchange import Exchange
from .gateway import Gateway

_cookies: WeakKeyDictionary[Any, Cookies] = WeakKeyDictionary()


def caching(client: Any, gateway: Gateway, *, is_async: bool) -> Any:
    """Return a twin of an HTTP client that sends through the gateway."""
    original = _original(client)  # wrapping a wrapped client replaces its options rather than caching twice
    twin: Any = object.__new__(_twin_class(_AsyncTwin if is_async else _SyncTwin, original.__class__))
    twin.__dict__, twin._original, twin._gateway = vars(original), original, gateway
    return twin


def cookies_of(client: Any) -> Cookies:
    return _cookies.setdefault(_original(client), Cookies())


def _original(client: Any) -> Any:
    return client._original if isinstance(client, _Twin) else client


@functools.cache
def _twin_class(twin: type, original: type) -> type:
    return type(original.__name__, (twin, original), {})


class _Twin:
    __slots__ = ("_gateway", "_original")  # all other attributes are the original's
    _gateway: Gateway
    _original: Any

    def __del__(self) -> None:
        """Leave the connections open for the original."""

    def build_request(self, *args: Any, **options: Any) -> httpx2.Request:
        return self._gateway.prepared(self._original.build_request(*args, **options))


class _SyncTwin(_Twin):
    __slots__ = ()

    def _send_single_request(self, request: httpx2.Request) -> Any:
        exchange = self._gateway.admit(request)
        if not isinstance(exchange, Exchange):
            return exchange or self._original._send_single_request(request)
        if not isinstance(outcome := exchange.begin(), Miss):
            return outcome
        with exchange.calling(outcome):
            upstream = self._original._send_single_request(request)
            self._gateway.note_cookies(request, upstream)
            if exchange.streamed and upstream.is_success:
                return exchange.relayed(outcome, upstream, _Stream(exchange, outcome, upstream))
            try:
                upstream.read()
            except BaseException as error:
                upstream.close()
                if upstream.is_success or not isinstance(error, Exception):
                    raise
                return exchange.cut_short(outcome, upstream, error)
        return exchange.conclude(outcome, upstream)


class _AsyncTwin(_Twin):
    __slots__ = ()

    async def _send_single_request(self, request: httpx2.Request) -> Any:
        exchange = self._gateway.admit(request)
        if not isinstance(exchange, Exchange):
            return exchange or await self._original._send_single_request(request)
        if not isinstance(outcome := await exchange.abegin(), Miss):
            return outcome
        with exchange.calling(outcome):
            upstream = await self._original._send_single_request(request)
            self._gateway.note_cookies(request, upstream)
            if exchange.streamed and upstream.is_success:
                return exchange.relayed(outcome, upstream, _Stream(exchange, outcome, upstream))
            try:
                await upstream.aread()
            except BaseException as error:
                await upstream.aclose()
                if upstream.is_success or not isinstance(error, Exception):
                    raise
                return exchange.cut_short(outcome, upstream, error)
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
