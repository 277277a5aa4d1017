"""Turn a URL or a ready client into a client, a key prefix, and a name that holds no password."""

import inspect
import re
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry

from ..interface import CacheFileError

DEFAULT_PREFIX = "sqlitecache"
_PREFIX = re.compile(r"[\w.:-]+", re.ASCII)  # nothing that a key pattern or a Cluster hash tag would read otherwise
# It never quotes the URL or the parser: in one that is malformed, any part may be the password.
_MALFORMED = (
    "the cache's URL is not valid: write redis://USER:PASSWORD@HOST:PORT/DB, rediss://… or unix:///PATH,"
    " with only redis-py's options and prefix after a ?, and percent-encode any / ? # @ or & in the password"
)


class Address(NamedTuple):
    client: Any
    prefix: str
    name: str


def address_of(given: Any, prefix: str | None, timeout: float) -> Address:
    if isinstance(given, str):
        client, name, in_url = _from_url(given.strip(), timeout)
        if in_url and prefix and in_url != prefix:
            raise ValueError("the URL names one prefix, and the prefix option another")
        prefix = in_url or prefix
    elif inspect.iscoroutinefunction(given.execute_command):
        raise TypeError("pass a synchronous Redis client, even to an async bot: the cache calls it from threads")
    else:
        client, name = given, type(given).__name__
    if prefix is None:
        return Address(client, DEFAULT_PREFIX, name)
    if not (isinstance(prefix, str) and _PREFIX.fullmatch(prefix)):
        raise ValueError("a prefix is made of letters, digits and _ . : -")
    return Address(client, prefix, f"{name}?prefix={prefix}")


def _from_url(url: str, timeout: float) -> tuple[redis.Redis, str, str | None]:
    options: dict[str, Any] = {
        "socket_timeout": timeout,
        "socket_connect_timeout": timeout,
        "retry": Retry(NoBackoff(), 0),
        "max_connections": 2**31,  # one for each thread that is asking
        "protocol": 2,
    }
    try:
        parts = urlsplit(url)
        options |= parse_url(url)  # type: ignore[no-untyped-call]
        prefix = options.pop("prefix", None)
        pool = redis.ConnectionPool(**options)
        pool.connection_class(**pool.connection_kwargs)  # an unknown option fails now, not in every request
        has_place = parts.path if parts.scheme == "unix" else parts.hostname and re.fullmatch(r"/?\d*", parts.path)
        valid = has_place and "@" not in parts.path + parts.query and "#" not in url
    except (ValueError, TypeError, redis.RedisError):
        valid = False
    if not valid:
        raise CacheFileError(_MALFORMED)
    return redis.Redis(connection_pool=pool), f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}", prefix
