from prometheus_client import CollectorRegistry, generate_latest

from sqlitecache import Cache
from sqlitecache.prometheus import CacheCollector


def ask(cache, times):
    for _ in range(times):
        cache.get_or_call("Hello", str.upper, task="detect_language", model="any")


def requests(registry):
    families = registry.restricted_registry(["sqlitecache_requests_total"]).collect()
    return {sample.labels.get("file"): sample.value for family in families for sample in family.samples}


def test_a_scrape_can_be_filtered_by_any_name(cache):
    registry, collector = CollectorRegistry(), CacheCollector(cache)
    registry.register(collector)
    ask(cache, 2)
    assert requests(registry) == {None: 2}
    assert {family.name for family in collector.describe()} == {family.name for family in collector.collect()}


def test_collectors_share_a_registry_and_are_told_apart_by_their_files(cache, tmp_path):
    both, alone = CollectorRegistry(), CollectorRegistry()
    with Cache(tmp_path / "other.db") as other:
        first, second = CacheCollector(cache), CacheCollector(other)
        for collector in (first, second, CacheCollector(other.path)):
            both.register(collector)
        alone.register(second)
        ask(cache, 1)
        ask(other, 2)
        assert requests(both) == {str(cache.path): 1, str(other.path): 2}
        assert requests(alone) == {None: 2}
        lines = generate_latest(both).splitlines()
        assert len(lines) == len(set(lines))
        both.unregister(first)
        assert both.get_sample_value("sqlitecache_requests_total", {"task": "detect_language"}) == 2
