"""Decide which HTTP requests the cache has a part in, and read them."""

import functools
import json
from collections.abc import Sequence
from time import perf_counter
from typing import NamedTuple

import httpx2

from ..._cache import Cache
from ..asking import Asking
from ..conversation import Json
from ..dialects.base import MALFORMED, OWN_ID, Dialect
from ..dialects.responses import Responses
from ..headers import END_USER_HEADERS
from ..settings import OPTION_HEADERS, Settings
from .credentials import Cookies, Tokens
from .exchange import Exchange
from .follow_ups import RefusedError, follow_ups_of

_NOTES = "sqlitecache"  # the name of a request's notes among its extensions
_RAW_OPTION_HEADERS = OPTION_HEADERS.encode()
_RAW_OWN_ID = f"_{OWN_ID}".encode()
_TOKEN_HEADERS = ("authorization", "api-key", "x-api-key")
_UNREADABLE = (*MALFORMED, RuntimeError)  # an upload raises this for its content, in httpx and httpx2 alike
_REMEMBERED_REQUESTS = 256
_MAX_REMEMBERED_BYTES = 64_000

_Headers = tuple[tuple[str, str], ...]


class _Notes(NamedTuple):
    """What a request carries for the cache alone."""

    options: _Headers = ()
    refusal: str | None = None


class _Reading(NamedTuple):
    asking: Asking
    dialect: Dialect
    body: Json


class Gateway:
    def __init__(
        self, cache: Cache, settings: Settings, dialects: Sequence[Dialect], tokens: Tokens, cookies: Cookies
    ) -> None:
        self._cache, self._settings, self._dialects = cache, settings, dialects
        self._tokens, self._cookies = tokens, cookies
        self._unkeyed = settings.unkeyed_headers()
        self._follow_ups = follow_ups_of(cache)
        # A hit is by nature a repeat, and reading the request is a third of its cost.
        self._read_again = functools.lru_cache(_REMEMBERED_REQUESTS)(self._read)
        self._keyed_name = functools.lru_cache(_REMEMBERED_REQUESTS)(self._name_if_keyed)

    def prepared(self, request: httpx2.Request) -> httpx2.Request:
        """Return a new request as the provider is to get it. Nothing may change once the SDK has signed it."""
        notes = _Notes(_take_options(request))
        try:
            if _RAW_OWN_ID in request.content and request.url.path.endswith(Responses.path):
                request = _with_body(request, self._follow_ups.spelled_out(json.loads(request.content)))
        except RefusedError as error:
            notes = notes._replace(refusal=str(error))
        except _UNREADABLE:
            pass  # the provider can say best what is wrong with it
        request.extensions[_NOTES] = notes
        return request

    def admit(self, request: httpx2.Request) -> Exchange | httpx2.Response | None:
        """Return an exchange with the cache, a refusal, or None for a request that is to be sent as it is."""
        started, notes = perf_counter(), request.extensions.get(_NOTES)
        headers = self._keyed_headers(request)
        late_options = _take_options(request) if any(name.startswith(OPTION_HEADERS) for name, _ in headers) else ()
        if notes is None or request.method != "POST":  # one that an auth object has made may have lost its scope
            return None
        if notes.refusal:
            return _refusal(request, notes.refusal)
        if late_options:  # from a hook; they are noted in case this request is sent again
            notes = request.extensions[_NOTES] = _Notes(notes.options + late_options)
            headers = self._keyed_headers(request)
        if not any(dialect.read_path(request.url.path) for dialect in self._dialects):
            return None
        try:
            read = self._read_again if len(request.content) <= _MAX_REMEMBERED_BYTES else self._read
            asking, dialect, body = read(str(request.url), headers, notes.options, request.content)
        except RefusedError as error:
            return _refusal(request, str(error))
        except _UNREADABLE:
            return None
        follow_ups = self._follow_ups if isinstance(dialect, Responses) else None
        return Exchange(asking, dialect, request, body, follow_ups, started)

    def note_cookies(self, request: httpx2.Request, response: httpx2.Response) -> None:
        if received := response.headers.get_list("set-cookie"):
            self._cookies.note(request.headers.get("cookie", ""), received)

    def _keyed_headers(self, request: httpx2.Request) -> _Headers:
        keyed = []
        for raw_name, raw_value in request.headers.raw:
            if name := self._keyed_name(raw_name):
                value = raw_value.decode("latin-1")
                if name in _TOKEN_HEADERS:
                    value = self._tokens.keyed(value)
                elif name == "cookie" and not (value := self._cookies.keyed(value)):
                    continue
                keyed.append((name, value))
        return tuple(keyed)

    def _name_if_keyed(self, raw_name: bytes) -> str | None:
        name = raw_name.decode("latin-1").lower()
        return None if self._unkeyed.match(name) and not name.startswith(OPTION_HEADERS) else name

    def _read(self, raw_url: str, raw_headers: _Headers, options: _Headers, content: bytes) -> _Reading:
        url = httpx2.URL(raw_url)
        dialect, (path, fields) = next((one, found) for one in self._dialects if (found := one.read_path(url.path)))
        body = json.loads(content.decode()) | fields
        prompt = dialect.prompt(body)
        headers = dict(httpx2.Headers([(name.encode(), value.encode("latin-1")) for name, value in raw_headers]))
        end_users = [*prompt.end_users, *filter(None, (headers.pop(name, "").strip() for name in END_USER_HEADERS))]
        prompt = prompt._replace(end_users=list(dict.fromkeys(end_users)))
        keyed_url = [url.scheme, url.netloc.decode(), path, url.query.decode()]  # a password in it is a header by now
        prompt.params.update({"http.url": keyed_url, "http.headers": headers})
        return _Reading(Asking(self._cache, self._settings_with(dict(options)), prompt), dialect, body)

    def _settings_with(self, options: dict[str, str]) -> Settings:
        try:
            return self._settings.overlaid_by_headers(options) if options else self._settings
        except MALFORMED:
            raise RefusedError(f"headers that start with {OPTION_HEADERS} must come from cache_options()") from None


def _take_options(request: httpx2.Request) -> _Headers:
    names = [name.lower() for name, _ in request.headers.raw if name.lower().startswith(_RAW_OPTION_HEADERS)]
    return tuple((name, request.headers.pop(name)) for name in map(bytes.decode, dict.fromkeys(names)))


def _with_body(request: httpx2.Request, body: Json) -> httpx2.Request:
    request.headers.pop("content-length", None)
    content = json.dumps(body).encode()
    return type(request)(
        request.method, request.url, headers=request.headers, content=content, extensions=request.extensions
    )


def _refusal(request: httpx2.Request, message: str) -> httpx2.Response:
    """The SDKs raise this as their BadRequestError. They would take an exception for a lost connection, and retry."""
    error = {"type": "invalid_request_error", "message": message}
    return httpx2.Response(400, json={"type": "error", "error": error}, request=request)
