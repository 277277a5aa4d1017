"""Where a cache is kept: one interface, and a folder for each kind of store."""

import os

from .interface import CacheFileError, Store, StoreError
from .sqlite import SQLiteStore

__all__ = ["CacheFileError", "Store", "StoreError", "store_at"]


def store_at(path: str | os.PathLike[str] | None, *, create: bool, patience: float) -> Store:
    """Return the store that a path names, not yet opened. It waits `patience` seconds for a lock."""
    return SQLiteStore(
        (os.environ.get("SQLITECACHE_DB") or "sqlitecache.db") if path is None else path, create, patience
    )
