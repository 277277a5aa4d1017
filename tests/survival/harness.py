"""Scale and child processes for the survival tests."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

_SOAK = float(os.environ.get("SQLITECACHE_SOAK", 0))

# Children fork from a server that has no threads and has done the slow imports, so each starts in milliseconds.
children = multiprocessing.get_context("forkserver")
children.set_forkserver_preload(["pytest", "hypothesis", "sqlitecache._cli", "sqlitecache._engine.similar"])


def scaled(quick, soak):
    """Return how often to do something: `quick` by default, and up to `soak` under `make soak`."""
    return max(quick, round(soak * _SOAK))


def in_child(function, *args):
    """Run a function that changes or measures its whole process."""
    with ProcessPoolExecutor(1, children) as pool:
        return pool.submit(function, *args).result()
