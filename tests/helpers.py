"""Small tools that the tests of the core share."""

import contextlib
import subprocess
import sys
import time
from pathlib import Path

import apsw

from sqlitecache import Policy
from sqlitecache._stores import store_at

ROOT = Path(__file__).parents[1]
HOUR, DAY = 3600, 86400
PATIENCE = 60  # seconds after which a test that waits has failed
BY_THRESHOLD = {"classify": Policy(semantic="threshold"), "faq": Policy(semantic="threshold")}


def ask(cache, text, reply="an answer", **options):
    """Ask with a model that gives `reply`, or calls it. By default the task is one that is cached exactly only."""
    call = reply if callable(reply) else lambda _: reply
    return cache.get_or_call(text, call, **{"task": "notes", "model": "m", **options})


def is_cached(cache, text, **options):
    """Look without storing: an empty answer is never kept."""
    return ask(cache, text, "", **options).source != "model"


def wait_until(condition):
    """Wait for something that a background thread does."""
    give_up_at = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < give_up_at, "it never happened"
        time.sleep(0.01)


def sql(path, statement, bindings=None):
    with contextlib.closing(apsw.Connection(str(path))) as db:
        db.set_busy_timeout(PATIENCE * 1000)
        return db.execute(statement, bindings).fetchall()


def checked(path):
    """Run the checks of `sqlitecache check`, which must pass, and return its counts."""
    with contextlib.closing(store_at(path, create=False, patience=PATIENCE)) as store:
        found = store.check()
    assert found.problems == []
    return found


def python(*args):
    """Run Python in another process, which must succeed, and return what it printed."""
    done = subprocess.run([sys.executable, *map(str, args)], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout
