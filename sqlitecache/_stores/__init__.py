"""Where a cache is kept: one interface, and a folder for each kind of store."""

import os

from .interface import CacheFileError, Store, StoreError
from .sqlite import SQLiteStore

__all__ = ["CacheFileError", "Store", "StoreError", "store_at"]


def store_at(path: str | os.PathLike[str] | None, *, create: bool, patience: float, inspect: bool = False) -> Store:
    """Return the store that a path names, not yet opened. It waits `patience` seconds for a lock.

    One that is only to `inspect` leaves an older format as it is, for the older bot that may be using it.
    """
    return SQLiteStore(
        (os.environ.get("SQLITECACHE_DB") or "sqlitecache.db") if path is None else path, create, patience, inspect
    )
