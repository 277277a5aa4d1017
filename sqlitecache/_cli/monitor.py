"""`alerts` and `metrics`, for machines that watch the cache, and `report`, for people."""

import contextlib

import click

from .._reports.alerts import Alert, find_alerts
from .._rules.outputs import private_output
from .._stores import Store, StoreError
from .common import DURATION, db_option, examples, json_option, now, open_store
from .terminal import print_json, say

LOCK_PATIENCE = 5.0  # seconds: longer than a bot waits


@click.command(epilog=examples("alerts --quiet || page-the-on-call"))
@click.option("--since", type=DURATION, help="Judge this window. Default: the last hour and the last day.")
@click.option("--quiet", is_flag=True, help="Print nothing when all is well, as cron likes.")
@db_option
@json_option
def alerts(since: float | None, quiet: bool, db: str | None, as_json: bool) -> None:
    """Exit with 1 if a task needs attention.

    That is when its hit rate has fallen against its own past week, its wrong rate is over budget, both have risen
    together, or the cache is failing open. Thin data raises no alarm.
    """
    store = open_store(db)
    found = find_alerts(store, now(), since) + _lock_alerts(store)
    if as_json:
        print_json({"alerts": [alert._asdict() for alert in found]})
    elif not (found or quiet):
        say("No alerts.")
    else:
        for alert in found:
            say(f"{alert.task}: {alert.message}" if alert.task else alert.message)
    click.get_current_context().exit(1 if found else 0)


def _lock_alerts(store: Store) -> list[Alert]:
    """A bot that cannot write cannot record its faults either, so try the lock. Nothing is written."""
    try:
        with contextlib.closing(store.reopened(LOCK_PATIENCE)) as probe:
            probe.commit([], 0)
            return []
    except StoreError as error:
        return [Alert("", "failing_open", f"No answer can be stored: {error}.")]


@click.command(epilog=examples("metrics > /var/lib/node_exporter/sqlitecache.prom"))
@db_option
@json_option
def metrics(db: str | None, as_json: bool) -> None:
    """Print the figures in Prometheus's text format.

    Counters run from the day the file was made. Ratios and latencies cover the last day.
    """
    from prometheus_client import generate_latest  # slow to import

    from .._reports.metrics import Snapshot, metric_families

    families = metric_families(open_store(db), now())
    if as_json:
        samples = [sample for family in families for sample in family.samples]
        print_json({"metrics": [{"name": s.name, "labels": s.labels, "value": s.value} for s in samples]})
    else:
        click.echo(generate_latest(Snapshot(families)), nl=False)


@click.command(epilog=examples("report --since 7d --output week.html"))
@click.option("--since", type=DURATION, default="30d", show_default=True, help="How far back the charts go.")
@click.option("-o", "--output", metavar="FILE", default="sqlitecache-report.html", show_default=True, help="The page.")
@db_option
@json_option
def report(since: float, output: str, db: str | None, as_json: bool) -> None:
    """Write one HTML page of savings, wrong rates and top questions.

    It works offline. It holds customers' questions, though no personal answer, so only its owner may read it.
    """
    from .._reports.page import render  # slow to import

    store = open_store(db)
    name = store.path if isinstance(store.path, str) else store.path.name
    with private_output(output, store.path) as draft:
        draft.write_text(render(store, name, now(), since), encoding="utf-8")
    if as_json:
        print_json({"path": output})
    else:
        say(f"Wrote {output}")
