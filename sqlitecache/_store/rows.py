"""The one way to read: to the end, since an unfinished cursor would hold an old snapshot."""

from collections.abc import Mapping
from typing import Any

from apsw import Connection


def rows(db: Connection, sql: str, bindings: tuple[Any, ...] | Mapping[str, Any] = ()) -> list[Any]:
    return db.execute(sql, bindings).fetchall()
