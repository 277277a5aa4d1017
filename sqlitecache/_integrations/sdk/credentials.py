"""What a credential stands for in a key. Accounts are kept apart, but a token that is renewed keeps its entries."""

import contextlib
import inspect
import re
from collections import OrderedDict, deque
from collections.abc import Awaitable, Callable
from operator import attrgetter
from typing import Any

from ..headers import is_a_balancers

# Where the SDKs keep a function that gives tokens, and where they keep a token that they fetched themselves.
_PROVIDERS = ("_api_key_provider", "_azure_ad_token_provider", "_token_provider")
_FETCHED = ("_token_cache._cached.token", "_workload_identity_auth._cached_token", "credentials.token")
_AWS_SIGNER = re.compile(r"AWS4-\S+ Credential=[^/]+")
_REMEMBERED = 256


class Tokens:
    """The tokens of a client's own token provider.

    They are known by value, since a copy of the client, a request or a hook may put another key in their place.
    """

    def __init__(self, client: Any) -> None:
        self._recent: deque[object] = deque(maxlen=_REMEMBERED)
        for name in _PROVIDERS:
            if provider := getattr(client, name, None):
                setattr(client, name, self._noting(provider))
        holders = {path: getattr(client, path.partition(".")[0], None) for path in _FETCHED}
        self._fetched = [(attrgetter(path.partition(".")[2]), holder) for path, holder in holders.items() if holder]

    def keyed(self, credential: str) -> str:
        """Return the lasting part of a header's value."""
        token = credential.removeprefix("Bearer ")
        if token in self._recent:
            return ""
        for read, holder in self._fetched:
            with contextlib.suppress(AttributeError):  # none has been fetched yet
                if token == read(holder):
                    return ""
        return signer[0] if (signer := _AWS_SIGNER.match(credential)) else credential

    def _noting(self, provider: Callable[[], Any]) -> Callable[[], Any]:
        def noted(token: Any) -> Any:
            if inspect.isawaitable(token):
                return awaited(token)
            self._recent.appendleft(token)
            return token

        async def awaited(token: Awaitable[Any]) -> Any:
            return noted(await token)

        return lambda: noted(provider())


class Cookies:
    """One HTTP client's cookies. One that came with a model's reply stands for the cookie that it replaced, if any."""

    def __init__(self) -> None:
        self._replaced: OrderedDict[str, str] = OrderedDict()

    def keyed(self, header: str) -> str:
        return "; ".join(sorted(self._lasting(header)))

    def note(self, sent: str, received: list[str]) -> None:
        """Take a request's `Cookie` header, and the `Set-Cookie` headers of the reply."""
        before = {_name(cookie): cookie for cookie in self._lasting(sent)}
        for header in received:
            cookie = header.partition(";")[0].strip()
            self._replaced[cookie] = before.get(_name(cookie), "")
            if len(self._replaced) > _REMEMBERED:
                self._replaced.popitem(last=False)

    def _lasting(self, header: str) -> list[str]:
        cookies = (self._replaced.get(cookie, cookie) for cookie in map(str.strip, header.split(";")))
        return [cookie for cookie in cookies if cookie and not is_a_balancers(_name(cookie))]


def _name(cookie: str) -> str:
    return cookie.partition("=")[0]
