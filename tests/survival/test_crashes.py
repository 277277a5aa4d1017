"""kill -9 at random moments. The file must pass `check`, and hold every answer that a caller had been given."""

import contextlib
import itertools
import json
import random
import signal
import time

from sqlitecache import Cache
from sqlitecache._cli import main
from sqlitecache._stores.sqlite import schema

from ..fakes import WordEmbedder
from ..helpers import BY_THRESHOLD, DAY, PATIENCE, ask, checked, is_cached, sql
from . import first_format
from .harness import children, scaled

SHEET_ROWS = 200
NORMAL, FULL = 1, 2


def open_cache(path):
    return Cache(path, policies=BY_THRESHOLD, embedder=WordEmbedder())


def store(cache, name, **options):
    """Store a row with its vector. The scope keeps it from being a paraphrase of another."""
    return ask(cache, "card lost", f"{name} " * 100, task="classify", scope=name, **options)


def killed(victim, *args, after):
    """Kill a victim `after` seconds from its first report, and return all that it reported."""
    reports, line = children.Pipe(duplex=False)
    process = children.Process(target=victim, args=(line.send, *args))
    process.start()
    line.close()
    try:
        assert reports.poll(PATIENCE)
        time.sleep(after)
    finally:
        process.kill()
        process.join()
    assert process.exitcode == -signal.SIGKILL
    received = []
    with reports, contextlib.suppress(EOFError):
        while True:
            received.append(reports.recv())
    return received


def moments(quick, soak, longest):
    chance = random.Random(7)
    return enumerate(chance.uniform(0, longest) for _ in range(scaled(quick, soak)))


def assert_holds(path, names):
    checked(path)
    with open_cache(path) as cache:
        lost = [name for name in names if store(cache, name).source != "exact"]
        assert not lost
        assert ask(cache, "lost card", task="classify", scope=names[-1]).value.startswith(f"{names[-1]} ")


def write(report, path, run):
    cache = open_cache(path)
    for n in itertools.count():
        store(cache, f"{run}-{n}")
        report(f"{run}-{n}")
        cache.expire(id=store(cache, f"{run}-{n}-ended").id)


def prune(report, path, run):
    cache = open_cache(path)
    for n in itertools.count():
        for doomed in range(5):
            store(cache, f"{run}-{n}-{doomed}", category="doomed")
        store(cache, f"{run}-{n}")
        report(f"{run}-{n}")
        cache.expire(category="doomed")
        cache.prune()


def kill_again_and_again(victim, folder, kills):
    for run, moment in kills:
        if not run % 25:  # a new file now and then keeps the checks quick
            path, stored = folder / f"{run}.db", []
        stored += killed(victim, path, run, after=moment)
        assert_holds(path, stored)


def test_kills_during_writes(tmp_path):
    kill_again_and_again(write, tmp_path, moments(10, 400, 0.05))


def test_kills_during_prunes(tmp_path):
    kill_again_and_again(prune, tmp_path, moments(6, 200, 0.05))


def test_corrections_wait_for_the_disk_and_answers_do_not(cache, monkeypatch):
    """A power cut cannot be staged, so this watches the setting under which each change is made."""
    levels, store = {}, cache.engine.store
    ask(cache, "first")
    changes = {
        "INSERT INTO entries": "put",
        "INSERT INTO complaints": "complain",
        "INSERT INTO orders": "expire",
    }

    def watch(cursor, statement, _bindings):
        for start, name in changes.items():
            if statement.startswith(start):
                levels[name] = cursor.connection.pragma("synchronous")
        return True

    with store.maintain() as db:
        db.exec_trace = watch
    cache.expire(task="notes")
    cache.report_wrong(ask(cache, "q").id)
    assert levels == {"expire": FULL, "complain": FULL, "put": NORMAL}


def create(report, path):
    report("ready")
    open_cache(path)
    signal.pause()


def test_kills_while_a_file_is_created(tmp_path):
    for run, moment in moments(6, 100, 0.02):
        path = tmp_path / f"{run}.db"
        killed(create, path, after=moment)
        with open_cache(path) as cache:
            store(cache, "first")
        assert_holds(path, ["first"])


def migrate(report, path, migrations):
    schema.MIGRATIONS = migrations
    create(report, path)


def test_kills_during_a_migration(tmp_path, next_release, clock):
    migrations = next_release(
        """CREATE TABLE spare AS SELECT * FROM entries; DELETE FROM entries;
           CREATE TABLE slow AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 3000)
           SELECT randomblob(1000) FROM n;
           INSERT INTO entries SELECT * FROM spare; DROP TABLE spare; DROP TABLE slow;"""
    )
    for run, moment in moments(6, 100, 0.06):
        path = tmp_path / f"{run}.db"
        first_format.restore(path)
        killed(migrate, path, migrations, after=moment)
        checked(path)
        with Cache(path, clock=clock, **first_format.SETTINGS) as cache:
            assert all(is_cached(cache, text, **options) for text, _, options in first_format.ANSWERS)
        path.unlink()


def load(report, path, run):
    for n in itertools.count():
        sheet = path.with_name("sheet.jsonl")
        rows = ({"question": f"{run}-{n}-{row}", "answer": "a", "category": f"{run}-{n}"} for row in range(SHEET_ROWS))
        sheet.write_text("\n".join(map(json.dumps, rows)))
        main(["import", str(sheet), "--task", "notes", "--model", "m", "--db", str(path)], standalone_mode=False)
        report(f"{run}-{n}")


def test_kills_during_imports_leave_all_of_a_sheet_or_none(tmp_path):
    for run, moment in moments(5, 200, 0.1):
        path = tmp_path / f"{run}.db"
        with open_cache(path) as cache:
            ask(cache, "before", ttl=DAY)
        finished = killed(load, path, run, after=moment)
        checked(path)
        sheets = dict(sql(path, "SELECT category, count(*) FROM entries WHERE category IS NOT NULL GROUP BY 1"))
        assert set(sheets.values()) == {SHEET_ROWS}
        assert sheets.keys() >= set(finished)
        with open_cache(path) as cache:
            assert is_cached(cache, "before")
            assert is_cached(cache, f"{finished[-1]}-0")
