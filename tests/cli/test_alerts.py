import contextlib

import apsw
import pytest
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.parser import text_string_to_metric_families

from sqlitecache import Policy
from sqlitecache.prometheus import CacheCollector

from ..helpers import sql
from .bots import ask

USUAL = {"exact": 500, "new": 500, "audit_right": 500}


@pytest.mark.parametrize(
    ("recent", "kinds"),
    [
        (USUAL, []),
        ({"exact": 450, "new": 550, "audit_right": 199, "audit_wrong": 1}, []),
        ({"exact": 100, "new": 900}, ["hit_rate_fell"]),
        ({"exact": 900, "new": 100}, []),
        (USUAL | {"audit_wrong": 20}, ["over_budget"]),
        (USUAL | {"review_wrong": 20}, ["over_budget"]),
        (USUAL | {"complaint": 30}, ["over_budget"]),
        ({"exact": 800, "new": 200, "audit_right": 1000, "audit_wrong": 10}, ["both_rose"]),
        (USUAL | {"file_fault": 200}, ["failing_open"]),
        (USUAL | {"semantic_fault": 200}, ["failing_open"]),
        ({"new": 20, "audit_wrong": 2, "complaint": 2, "file_fault": 2}, []),
    ],
)
def test_a_task_is_judged_against_its_own_past(run_json, record, recent, kinds):
    record(hours_ago=48, **USUAL)
    record(**recent)
    record("busy and healthy", exact=1_000_000)
    alerts = run_json("alerts", exit_code=1 if kinds else 0)["alerts"]
    assert [(alert["task"], alert["kind"]) for alert in alerts] == [("classify", kind) for kind in kinds]


def test_a_sudden_fall_is_not_hidden_by_a_good_day(run, record):
    record(hours_ago=5, exact=9000, new=1000)
    record(new=200)
    assert "fell from 90.0% to 0.0%" in run("alerts", exit_code=1)
    assert run("alerts", "--since", "1d", "--quiet") == ""


def test_the_budget_is_the_bots_own(run, open_cache, record):
    ask(open_cache(policies={"classify": Policy(max_error=0.05)}), "hello")
    record(audit_right=480, audit_wrong=20)
    assert run("alerts") == "No alerts.\n"


def test_a_locked_file_is_failing_open(run, record, path, monkeypatch):
    record(exact=1)
    monkeypatch.setattr("sqlitecache._cli.monitor.LOCK_PATIENCE", 0.01)
    with contextlib.closing(apsw.Connection(str(path))) as other:
        other.execute("BEGIN IMMEDIATE")
        assert "No answer can be stored" in run("alerts", exit_code=1)


def samples(exposition):
    families = text_string_to_metric_families(exposition)
    return {(s.name, *(s.labels[name] for name in sorted(s.labels))): s.value for f in families for s in f.samples}


def test_metrics_and_the_collector_agree(run, cache, record):
    registry = CollectorRegistry()
    registry.register(CacheCollector(cache))
    ask(cache, "hello")
    ask(cache, "hello")
    record(audit_wrong=10, audit_right=10)
    collected = samples(generate_latest(registry).decode())
    assert collected == samples(run("metrics"))
    assert collected["sqlitecache_hits_total", "exact", "classify"] == 1
    assert collected["sqlitecache_saved_ratio", "classify"] == 0.5
    assert collected["sqlitecache_wrong_ratio", "classify"] == 0.5
    assert collected["sqlitecache_alert", "over_budget", "classify"] == 1


def test_a_counter_does_not_fall_when_old_statistics_are_dropped(run, run_json, record):
    record(hours_ago=100 * 24, exact=5)
    for hours_ago in range(3):
        record(hours_ago=hours_ago, exact=1)
    run("prune")
    assert run_json("stats")["total"]["requests"] == 3
    assert samples(run("metrics"))["sqlitecache_requests_total", "classify"] == 8


def test_a_tasks_name_cannot_forge_a_metric(run, record):
    record('x"} 1\nforged 1\n', exact=1)
    assert all(name.startswith("sqlitecache_") for name, *_ in samples(run("metrics")))


def test_the_collector_survives_a_missing_file(path):
    registry = CollectorRegistry()
    registry.register(CacheCollector(path))
    assert registry.get_sample_value("sqlitecache_up") == 0
    assert not path.exists()


def test_the_collector_survives_a_damaged_row(cache, path):
    ask(cache, "hello")
    cache.close()
    sql(path, "UPDATE routes SET settings = '{'")
    registry = CollectorRegistry()
    registry.register(CacheCollector(path))
    assert registry.get_sample_value("sqlitecache_up") == 0
