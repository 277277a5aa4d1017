"""Every line of SQL. Callers borrow a connection from a `Store` and hand it to these modules' functions."""

from apsw import Connection
from apsw import Error as SQLiteError

from .connections import Store
from .errors import FAULTS, CacheFileError, StoreError

__all__ = ["FAULTS", "CacheFileError", "Connection", "SQLiteError", "Store", "StoreError"]
