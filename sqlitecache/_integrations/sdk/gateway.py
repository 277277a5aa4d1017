"""Decide which HTTP requests the cache has a part in, and read them."""

import functools
import json
from collections.abc import Iterable, Sequence
from time import perf_counter
from typing import NamedTuple

import httpx2

from ..._cache import Cache
from ..asking import Asking
from ..conversation import Json
from ..dialects.base import MALFORMED, Dialect
from ..dialects.responses import Responses
from ..settings import OPTION_HEADERS, Settings
from .exchange import Exchange
from .follow_ups import FollowUps, RefusedError, follow_ups_of

# Any other header is part of the key: beta flags and a gateway's routing, by `host` too, change the answer.
_CREDENTIALS = (b"authorization", b"proxy-authorization", b"api-key", b"x-api-key", b"x-goog-api-key", b"cookie")
_TRANSPORT = (b"accept", b"accept-encoding", b"connection", b"content-length", b"content-type", b"user-agent")
_TRACING = (b"traceparent", b"tracestate", b"baggage", b"b3", b"sentry-trace", b"x-cloud-trace-context")
_CALL_IDS = (b"idempotency-key", b"x-request-id", b"x-client-request-id", b"x-correlation-id")
_AWS = (b"x-amz-date", b"x-amz-security-token", b"x-amz-content-sha256", b"x-amzn-trace-id")
_UNKEYED_HEADERS = frozenset(_CREDENTIALS + _TRANSPORT + _TRACING + _CALL_IDS + _AWS)
_UNKEYED_FAMILIES = (b"x-stainless-", b"x-b3-", b"x-datadog-")
_RAW_OPTION_HEADERS = OPTION_HEADERS.encode()
_END_USER_HEADER = "anthropic-user-profile-id"
_REMEMBERED_REQUESTS = 256
_MAX_REMEMBERED_BYTES = 64_000

_Headers = tuple[tuple[bytes, bytes], ...]


class _Reading(NamedTuple):
    asking: Asking
    body: Json
    new_content: bytes | None  # when the request cannot be sent as it is


class Gateway:
    def __init__(self, cache: Cache, settings: Settings, dialects: Sequence[Dialect]) -> None:
        self._cache, self._settings, self._dialects = cache, settings, dialects
        self._follow_ups = follow_ups_of(cache)
        # A hit is by nature a repeat, and reading the request is a third of its cost.
        self._read_again = functools.lru_cache(_REMEMBERED_REQUESTS)(self._read)

    def admit(self, request: httpx2.Request) -> Exchange | httpx2.Request | httpx2.Response:
        """Return an exchange with the cache, a request to send as it is, or a refusal."""
        started, headers = perf_counter(), _keyed_headers(request)
        if any(name.startswith(_RAW_OPTION_HEADERS) for name, _ in headers):
            request = _copy(request)
        path = request.url.path
        dialect = next((dialect for dialect in self._dialects if path.endswith(dialect.path)), None)
        if not dialect or request.method != "POST":
            return request
        try:
            read = self._read_again if len(request.content) <= _MAX_REMEMBERED_BYTES else self._read
            asking, body, new_content = read(dialect, str(request.url), headers, request.content)
        except RefusedError as error:
            return _refusal(request, str(error))
        except (*MALFORMED, httpx2.RequestNotRead):
            return request  # the provider can say best what is wrong with it
        request = _copy(request, new_content) if new_content else request
        return Exchange(asking, dialect, request, body, self._follow_ups_for(dialect), started)

    def _read(self, dialect: Dialect, url: str, raw_headers: _Headers, content: bytes) -> _Reading:
        headers = dict(httpx2.Headers(raw_headers).items())
        settings = self._settings_with({name: headers.pop(name) for name in _options_among(headers)})
        body = given = json.loads(content.decode())
        if follow_ups := self._follow_ups_for(dialect):
            body = follow_ups.spelled_out(given)
        prompt = dialect.prompt(body)
        if end_user := headers.pop(_END_USER_HEADER, None):
            prompt = prompt._replace(end_users=[*prompt.end_users, end_user])
        prompt.params.update({"http.url": url, "http.headers": headers})
        new_content = None if body is given else json.dumps(body).encode()
        return _Reading(Asking(self._cache, settings, prompt), body, new_content)

    def _settings_with(self, options: dict[str, str]) -> Settings:
        try:
            return self._settings.overlaid_by_headers(options) if options else self._settings
        except MALFORMED:
            raise RefusedError(f"headers that start with {OPTION_HEADERS} must come from cache_options()") from None

    def _follow_ups_for(self, dialect: Dialect) -> FollowUps | None:
        return self._follow_ups if isinstance(dialect, Responses) else None


def _keyed_headers(request: httpx2.Request) -> _Headers:
    return tuple(
        (lowered, value)
        for name, value in request.headers.raw
        if (lowered := name.lower()) not in _UNKEYED_HEADERS and not lowered.startswith(_UNKEYED_FAMILIES)
    )


def _options_among(headers: Iterable[str]) -> list[str]:
    return [name for name in headers if name.startswith(OPTION_HEADERS)]


def _copy(request: httpx2.Request, content: bytes | None = None) -> httpx2.Request:
    """Return a request without the cache's headers. The original keeps them, since the SDK may send that again."""
    headers = request.headers.copy()
    for name in _options_among(headers):
        del headers[name]
    if content is not None:
        headers.pop("content-length", None)
        return type(request)(
            request.method, request.url, headers=headers, content=content, extensions=request.extensions
        )
    copied = object.__new__(type(request))  # copy.copy would detach the body
    vars(copied).update(vars(request), headers=headers)
    return copied


def _refusal(request: httpx2.Request, message: str) -> httpx2.Response:
    """The SDKs raise this as their BadRequestError. They would take an exception for a lost connection, and retry."""
    error = {"type": "invalid_request_error", "message": message}
    return httpx2.Response(400, json={"type": "error", "error": error}, request=request)
