"""Expose a cache's figures through `prometheus_client`."""

import contextlib
import os
import time

from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from ._cache import Cache
from ._reports.metrics import metric_families, up
from ._stores import store_at

__all__ = ["CacheCollector"]

_PATIENCE = 2.0  # seconds, well inside a scrape's timeout


class CacheCollector(Collector):
    """Gives what `sqlitecache metrics` prints: `REGISTRY.register(CacheCollector(cache))`.

    `cache` is a `Cache`, or a path that defaults as `Cache()` does. The figures cover every process that shares
    the file, so register one collector for each file. A file that cannot be used gives only `sqlitecache_up 0`.
    """

    def __init__(self, cache: Cache | str | os.PathLike[str] | None = None) -> None:
        self._cache = cache if isinstance(cache, Cache) else None
        path = cache.path if isinstance(cache, Cache) else cache
        self._path = store_at(path, create=False, patience=_PATIENCE).path

    def describe(self) -> list[Metric]:
        return [up(True)]  # so that registering does not read the file

    def collect(self) -> list[Metric]:
        now = self._cache.engine.clock() if self._cache else time.time()
        try:
            if self._cache:
                self._cache.engine.meter.flush()
            # Opened for each scrape, so that it follows a file that has been replaced.
            with contextlib.closing(store_at(self._path, create=False, patience=_PATIENCE, inspect=True)) as store:
                return metric_families(store, now)
        except Exception:  # noqa: BLE001 - a damaged file can hand back anything, and the bot's other metrics matter
            return [up(False)]
