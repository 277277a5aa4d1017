"""One HTTP request that the cache has a part in. The sync and async clients add only the I/O."""

import contextlib
import copy
import functools
import json
import math
from collections.abc import AsyncIterator, Iterator
from datetime import timedelta
from typing import Any

import httpx2

from ..._engine.miss import Miss
from ..._rules.values import Result, without_reasoning
from ..asking import Asking
from ..conversation import Json
from ..dialects.base import MALFORMED, Dialect, overwrite
from ..outputs import must_call_a_tool
from ..replies import CALLED_NO_TOOL, USED_OWN_TOOLS, Reply, loses_support, text_of, used_own_tools
from . import hits
from .follow_ups import FollowUps
from .framing import framing_of, json_bytes
from .relay import Relay
from .tags import TaggedHeaders

_ABOUT_THE_BODY = ("content-length", "content-encoding", "transfer-encoding")
_NO_TIME = timedelta()
_UNREADABLE = "it is not in the provider's format"


class ProviderError(Exception):
    """Takes an overloaded provider's response to the waiters, so that each SDK retries it by its own rules."""

    def __init__(self, response: httpx2.Response) -> None:
        super().__init__(response.status_code)
        self.response = response


class _CutBody(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    """Fails as the provider's body did, but only when it is read."""

    def __init__(self, error: Exception) -> None:
        self._error = error

    def __iter__(self) -> Iterator[bytes]:
        raise self._error

    def __aiter__(self) -> AsyncIterator[bytes]:
        raise self._error


class Exchange:
    _result: Result  # of a streamed miss, filled in when the stream ends

    def __init__(
        self,
        asking: Asking,
        dialect: Dialect,
        request: httpx2.Request,
        body: Json,
        follow_ups: FollowUps | None,
        started: float,
    ) -> None:
        self.request, self.streamed, self.driver = request, bool(body.get("stream")), asking.engine.driver
        self._asking, self._dialect, self._body = asking, dialect, body
        self._follow_ups, self._started = follow_ups, started
        self._tool = asking.output.tool if asking.output else None
        self._patience = request.extensions.get("timeout", {}).get("read") or math.inf
        asking.count_scoping()

    def begin(self) -> httpx2.Response | Miss:
        try:
            return self._served(self._asking.engine.begin(self._asking.request, self._started, patience=self._patience))
        except ProviderError as error:
            return self._passed_on(error.response, content=error.response.content)

    async def abegin(self) -> httpx2.Response | Miss:
        engine = self._asking.engine
        try:
            return self._served(await engine.abegin(self._asking.request, self._started, patience=self._patience))
        except ProviderError as error:
            return self._passed_on(error.response, content=error.response.content)

    @contextlib.contextmanager
    def calling(self, miss: Miss) -> Iterator[None]:
        with miss:
            try:
                yield
            except httpx2.TimeoutException as error:
                miss.fail(error, share=False)  # a waiter may have more time, so it takes over
                raise

    def conclude(self, miss: Miss, upstream: httpx2.Response) -> httpx2.Response:
        """Settle the miss with a response that has been read."""
        status = upstream.status_code
        if status >= 400:
            # Errors other than overload may be about this caller's key or end user.
            miss.fail(ProviderError(upstream), share=status == 429 or status >= 500)
            return upstream
        try:
            reply = json.loads(upstream.content)
            read = self._read(reply)
        except MALFORMED:
            read = Reply([], _UNREADABLE)
        result = self._asking.settle(miss, read)
        if result.negative:
            overwrite(self._dialect.reply_places(reply), text_of(result.value))
            upstream = self._passed_on(upstream, content=json_bytes(reply))
        return self._tagged(upstream, result)

    def cut_short(self, miss: Miss, upstream: httpx2.Response, error: Exception) -> httpx2.Response:
        """Settle the miss with an error whose body broke off. Its status still tells the SDK whether to retry."""
        miss.fail(error, share=False)
        return self._passed_on(upstream, stream=_CutBody(error))

    def relay(self) -> Relay:
        return Relay(self._dialect)

    def relayed(self, miss: Miss, upstream: httpx2.Response, stream: Any) -> httpx2.Response:
        """Return a response that reads the provider's through `stream`."""
        self._result = self._asking.explained(Result(None, "model", "", miss.reason))
        return self._tagged(self._passed_on(upstream, stream=stream), self._result)

    def conclude_stream(self, miss: Miss, relay: Relay) -> bytes:
        """Settle the miss with a stream that is over, and return the rest of it."""
        try:
            reply = relay.reply(self._body)
            read = self._read(reply) if reply else Reply([relay.text], "its stream did not end properly")
        except MALFORMED:
            read = Reply([relay.text], _UNREADABLE)
        result = self._asking.settle(miss, read)
        for field in ("value", "id", "reason", "negative"):  # the caller may be holding the result already
            setattr(self._result, field, getattr(result, field))
        return relay.release(result)

    def _read(self, reply: Json) -> Reply:
        dialect = self._dialect
        called = dialect.call_as_text(reply, self._tool) if self._tool else None
        flaw = dialect.flaw(reply := called or reply)
        if not flaw and not called and must_call_a_tool(self._body):
            flaw = CALLED_NO_TOOL
        if not flaw and used_own_tools(reply):
            flaw = USED_OWN_TOOLS
        envelope = copy.deepcopy(dialect.scrubbed(reply))
        texts = dialect.texts(dialect.answer_only(envelope))
        exact_only = not flaw and loses_support(envelope, hits.lent(envelope, dialect))
        places = dialect.reply_places(envelope)
        if len(places) == 1 and not self._asking.output and [places[0].text] == list(map(without_reasoning, texts)):
            overwrite(places, "")  # the entry's value is this very text, so it is not stored twice
        return Reply(texts, flaw, envelope, dialect.tokens(reply.get("usage") or {}), exact_only)

    def _served(self, outcome: Result | Miss) -> httpx2.Response | Miss:
        if isinstance(outcome, Miss):
            return outcome
        reply, content = hits.replayed(outcome, self._dialect, self._body, self._tool, int(self._asking.engine.clock()))
        if self._follow_ups and self._body.get("store") is not False:
            self._follow_ups.remember(reply["id"], self.request.content, reply["output"])
        outcome.envelope = None
        headers = _headers(framing_of(self._dialect).content_type if self.streamed else "application/json")
        response = httpx2.Response(200, headers=headers, stream=httpx2.ByteStream(content), request=self.request)
        # The state that `read` would leave, at a fraction of its cost.
        response._content, response.is_closed, response.is_stream_consumed = content, True, True
        response.elapsed = _NO_TIME
        return self._tagged(response, self._asking.explained(outcome))

    def _passed_on(self, upstream: httpx2.Response, **body: Any) -> httpx2.Response:
        headers = [
            (name, value) for name, value in upstream.headers.raw if name.lower().decode() not in _ABOUT_THE_BODY
        ]
        return httpx2.Response(
            upstream.status_code, headers=headers, request=self.request, extensions=upstream.extensions, **body
        )

    def _tagged(self, response: httpx2.Response, result: Result) -> httpx2.Response:
        given = response.headers
        headers = given if isinstance(given, httpx2.Headers) else given.raw  # OpenAI also takes an httpx client
        response.headers = TaggedHeaders(headers, self._dialect.request_id_header, result)
        return response


@functools.cache
def _headers(content_type: str) -> httpx2.Headers:
    return httpx2.Headers({"content-type": content_type})
