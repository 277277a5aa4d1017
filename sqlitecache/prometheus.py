"""Expose a cache's figures through `prometheus_client`."""

import contextlib
import inspect
import os
import time

from prometheus_client.core import Metric
from prometheus_client.registry import Collector, CollectorRegistry

from ._cache import Cache
from ._reports.metrics import counters, gauges, metric_families, up
from ._rules.text import spell_out
from ._stores import store_at

__all__ = ["CacheCollector"]

_PATIENCE = 2.0  # seconds, well inside a scrape's timeout


class CacheCollector(Collector):
    """Gives what `sqlitecache metrics` prints: `REGISTRY.register(CacheCollector(cache))`.

    `cache` is a `Cache`, or a path that defaults as `Cache()` does. The figures cover every process that shares
    the file. A file that cannot be used gives only `sqlitecache_up 0`. When a registry has collectors for several
    files, a `file` label tells them apart.
    """

    def __init__(self, cache: Cache | str | os.PathLike[str] | None = None) -> None:
        self._cache = cache if isinstance(cache, Cache) else None
        self._store = (
            cache.engine.store if isinstance(cache, Cache) else store_at(cache, create=False, patience=_PATIENCE)
        )

    def describe(self) -> list[Metric]:
        """Name every metric, without reading the file. A registry lets only one collector have a name."""
        registry = _calling_registry()
        if registry and isinstance(registry._names_to_collectors.get(up(True).name), CacheCollector):
            return []
        return [up(True), *counters({}), *gauges({}), Metric("sqlitecache_alert", "", "gauge")]

    def collect(self) -> list[Metric]:
        """The collector that has the names speaks for all in its registry, since a metric may be listed only once."""
        registry = _calling_registry()
        peers = [
            one for one in list(registry._collector_to_names if registry else ()) if isinstance(one, CacheCollector)
        ]
        if not registry or self not in peers:
            return self._read()
        if registry._names_to_collectors.get(up(True).name, peers[0]) is not self:
            return []
        files = {str(peer._store.path): peer._read() for peer in peers}
        return _merged(files) if len(files) > 1 else files.popitem()[1]

    def _read(self) -> list[Metric]:
        now = self._cache.engine.clock() if self._cache else time.time()
        try:
            if self._cache:
                self._cache.engine.meter.flush()
            # Opened for each scrape, so that it follows a file that has been replaced.
            with contextlib.closing(self._store.reopened(_PATIENCE)) as store:
                return metric_families(store, now)
        except Exception:  # noqa: BLE001 - a damaged file can hand back anything, and the bot's other metrics matter
            return [up(False)]


def _calling_registry() -> CollectorRegistry | None:
    """Return the registry that called the caller. `prometheus_client` has no other way to tell a collector."""
    frame = inspect.currentframe()
    for _ in range(2):
        frame = frame and frame.f_back
    caller = frame.f_locals.get("self") if frame else None
    registry = getattr(caller, "_registry", caller)  # a scrape that is filtered by name comes through a wrapper
    return registry if isinstance(registry, CollectorRegistry) else None


def _merged(files: dict[str, list[Metric]]) -> list[Metric]:
    merged: dict[str, Metric] = {}
    for file, families in files.items():
        for family in families:
            samples = [sample._replace(labels=sample.labels | {"file": spell_out(file)}) for sample in family.samples]
            family.samples = []
            merged.setdefault(family.name, family).samples += samples
    return list(merged.values())
