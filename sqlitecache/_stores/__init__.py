"""Where a cache is kept: one interface, and a folder for each kind of store."""

import os
import re
from typing import Any, Protocol

from .interface import CacheFileError, Store, StoreError
from .sqlite import SQLiteStore

__all__ = ["CacheFileError", "Place", "Store", "StoreError", "store_at"]

# A mistyped URL must not become a file that is named after its password. `Path` makes one slash of two.
_URL = re.compile(r"://|^\s*(rediss?|unix):(/|.*@)", re.IGNORECASE)


class RedisClient(Protocol):
    def execute_command(self, *args: Any, **options: Any) -> Any: ...


Place = str | os.PathLike[str] | RedisClient
"""A file, a Redis URL, or a ready Redis client."""


def store_at(
    place: Place | None, *, create: bool, patience: float, inspect: bool = False, prefix: str | None = None
) -> Store:
    """Return the store at a place, not yet opened. It waits `patience` seconds for a lock.

    One that is only to `inspect` leaves an older format as it is, for the older bot that may be using it.
    """
    place = (os.environ.get("SQLITECACHE_DB") or "sqlitecache.db") if place is None else place
    if isinstance(place, str | os.PathLike):
        if not _URL.search(place := os.fspath(place)):
            if prefix is not None:
                raise ValueError("prefix is for Redis: a file holds one cache")
            return SQLiteStore(place, create, patience, inspect)
    elif not hasattr(place, "execute_command"):
        raise TypeError(f"a cache is in a file, at a Redis URL or behind a Redis client, not a {type(place).__name__}")
    try:
        from .redis import RedisStore
    except ImportError as error:
        raise CacheFileError("a cache on Redis needs the extra `redis`: pip install '.[redis]'") from error
    return RedisStore(place, prefix, create, patience)
