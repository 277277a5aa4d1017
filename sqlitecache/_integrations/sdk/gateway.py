"""Decide which HTTP requests the cache has a part in, and read them."""

import json
from collections.abc import Sequence
from time import perf_counter

import httpx2

from ..._cache.cache import Cache
from ..asking import Asking, Prompt
from ..conversation import Json
from ..dialects.base import MALFORMED, Dialect
from ..dialects.responses import Responses
from ..settings import OPTIONS_HEADER, Settings
from .exchange import Exchange
from .follow_ups import UnknownResponseError, follow_ups_of

# Any other header is part of the key: beta flags and a gateway's routing change the answer.
_CREDENTIALS = (b"authorization", b"proxy-authorization", b"api-key", b"x-api-key", b"x-goog-api-key", b"cookie")
_TRANSPORT = (b"host", b"accept", b"accept-encoding", b"connection", b"content-length", b"content-type", b"user-agent")
_TRACING = (b"traceparent", b"tracestate", b"baggage", b"b3", b"sentry-trace", b"x-cloud-trace-context")
_CALL_IDS = (b"idempotency-key", b"x-request-id", b"x-client-request-id", b"x-correlation-id")
_UNKEYED_HEADERS = frozenset(_CREDENTIALS + _TRANSPORT + _TRACING + _CALL_IDS)
_UNKEYED_FAMILIES = (b"x-stainless-", b"x-b3-", b"x-datadog-", b"x-amz")
_END_USER_HEADER = "anthropic-user-profile-id"


class Gateway:
    def __init__(self, cache: Cache, settings: Settings, dialects: Sequence[Dialect]) -> None:
        self._cache, self._settings, self._dialects = cache, settings, dialects
        self._follow_ups = follow_ups_of(cache)

    def admit(self, request: httpx2.Request) -> Exchange | httpx2.Request | httpx2.Response:
        """Return an exchange with the cache, a request to send as it is, or a refusal."""
        started, settings = perf_counter(), self._settings
        headers = _keyed_headers(request)
        if options := headers.pop(OPTIONS_HEADER, None):
            request = _copy(request)
            try:
                settings = settings.overlaid_by_header(options)
            except MALFORMED:
                return _refusal(request, f"the {OPTIONS_HEADER} header must come from one call of cache_options()")
        path = request.url.path
        dialect = next((dialect for dialect in self._dialects if path.endswith(dialect.path)), None)
        if not dialect or request.method != "POST":
            return request
        follow_ups = self._follow_ups if isinstance(dialect, Responses) else None
        try:
            body = json.loads(request.content)
            if follow_ups and (spelled_out := follow_ups.spelled_out(body)) is not body:
                body, request = spelled_out, _copy(request, json.dumps(spelled_out).encode())
            prompt = _addressed(dialect.prompt(body), request, headers)
        except UnknownResponseError as error:
            return _refusal(request, str(error))
        except (*MALFORMED, httpx2.RequestNotRead):
            return request  # the provider can say best what is wrong with it
        return Exchange(Asking(self._cache, settings, prompt), dialect, request, body, follow_ups, started)


def _keyed_headers(request: httpx2.Request) -> dict[str, str]:
    headers: dict[str, str] = {}
    for raw_name, raw_value in request.headers.raw:
        lowered = raw_name.lower()
        if lowered not in _UNKEYED_HEADERS and not lowered.startswith(_UNKEYED_FAMILIES):
            name, value = lowered.decode("latin-1"), raw_value.decode("latin-1")
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers


def _addressed(prompt: Prompt, request: httpx2.Request, headers: Json) -> Prompt:
    if end_user := headers.pop(_END_USER_HEADER, None):
        prompt = prompt._replace(end_users=[*prompt.end_users, end_user])
    prompt.params.update({"http.url": str(request.url), "http.headers": headers})
    return prompt


def _copy(request: httpx2.Request, content: bytes | None = None) -> httpx2.Request:
    """Return a request without the cache's header. The original keeps it, since the SDK may send that again."""
    headers = request.headers.copy()
    headers.pop(OPTIONS_HEADER, None)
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
