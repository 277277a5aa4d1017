"""The options that commands share, and the way to the file.

A command may let a `ValueError`, `OSError` or `StoreError` through: the group prints it as one line.
"""

import contextlib
import re
import time
from pathlib import Path

import click

from .._rules.policy import DAY, HOUR
from .._stores import Store, store_at

PATIENCE = 30.0  # seconds: unlike a request, an operator would rather wait than fail
_UNITS = {"s": 1, "m": 60, "h": HOUR, "d": DAY, "w": 7 * DAY}
_DURATION_PART = re.compile(r"(\d{1,9}(?:\.\d+)?) ?(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?)?|d(?:ays?)?|w) ?")

db_option = click.option(
    "--db",
    type=click.Path(readable=False),
    metavar="PATH",
    help="The cache file, or a Redis URL. Default: $SQLITECACHE_DB, else ./sqlitecache.db.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def duration(typed: str) -> float:
    text = str(typed).strip().lower()
    if text != "0" and (not text or _DURATION_PART.sub("", text)):
        raise click.BadParameter(f"{typed!r} is not a duration, such as 90s, 30m, 4h or 7d")
    return sum(float(number) * _UNITS[unit[0]] for number, unit in _DURATION_PART.findall(text))


DURATION = click.types.convert_type(duration)
"""An option's type: 4h or 1h30m becomes seconds."""


def examples(*lines: str) -> str:
    """Return a command's `epilog`, which click then leaves unwrapped."""
    return "\b\nExample:\n" + "\n".join(f"  sqlitecache {line}" for line in lines)


def now() -> float:
    """Return Unix seconds, from the clock that was passed as the context's `obj` if there is one."""
    return float((click.get_current_context().obj or time.time)())


def has_cache(db: str | None) -> bool:
    with contextlib.closing(store_at(db, create=False, patience=PATIENCE)) as store:
        return store.exists()


def open_store(db: str | Path | None, *, create: bool = False, changing: bool = False) -> Store:
    """Open the cache until the command ends. Only a command that is `changing` it upgrades an older format."""
    store = store_at(db, create=create, patience=PATIENCE, inspect=not (create or changing))
    click.get_current_context().call_on_close(store.close)
    store.open()
    return store
