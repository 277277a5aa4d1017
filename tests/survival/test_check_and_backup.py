import contextlib
import json
import stat
import threading
from concurrent.futures import ThreadPoolExecutor

import apsw
import pytest
import sqlite_vec
from click.testing import CliRunner

from sqlitecache import Cache
from sqlitecache._cli import main

from ..fakes import WordEmbedder
from ..helpers import BY_THRESHOLD, ask, checked


@pytest.fixture
def run(path):
    def run(*args, exit_code=0):
        result = CliRunner().invoke(main, [*map(str, args), "--db", str(path)], catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return result.output

    return run


@pytest.fixture
def bot(open_cache):
    cache = open_cache(policies=BY_THRESHOLD)
    for text in ("card lost", "pin blocked"):
        ask(cache, text, text.upper(), task="classify")
    return cache


def test_check_passes_a_sound_file(bot, run):
    assert "sound: 2 entries, 2 vectors" in run("check")
    assert json.loads(run("check", "--json")) == {"ok": True, "problems": [], "entries": 2, "vectors": 2}


@pytest.mark.parametrize(
    ("harm", "problem"),
    [
        ("DELETE FROM examples", "vectors that belong to no row"),
        ("DELETE FROM vectors", "rows without a vector"),
        ("UPDATE examples SET bits = zeroblob(length(bits))", "vectors that differ"),
        ("UPDATE examples SET pool = 1", "vectors that differ"),
        ("UPDATE examples SET entry_id = 'x'", "disagree with their entries"),
        ("UPDATE entries SET value = '\"another\"'", "checksum"),
        ("UPDATE entries SET value = CAST(x'ff' AS TEXT)", "checksum"),
    ],
)
def test_check_finds_each_kind_of_problem(bot, run, path, harm, problem):
    bot.close()
    with contextlib.closing(apsw.Connection(str(path))) as db:
        db.enable_load_extension(True)
        db.load_extension(sqlite_vec.loadable_path())
        db.execute(harm)
    assert problem in run("check", exit_code=1)
    assert not json.loads(run("check", "--json", exit_code=1))["ok"]


def test_an_answer_that_was_changed_in_the_file_is_not_served(cache, path):
    ask(cache, "how long do refunds take", "5 days")
    assert ask(cache, "how long do refunds take").source == "exact"
    with contextlib.closing(apsw.Connection(str(path))) as db:
        db.execute("UPDATE entries SET value = replace(value, '5', '7')")
    assert ask(cache, "how long do refunds take", "5 days").source == "model"
    assert ask(cache, "how long do refunds take").value == "5 days"


@pytest.mark.parametrize("start", [0, 8192])
def test_a_damaged_file_fails_the_check_and_is_left_as_it_is(bot, run, path, start):
    bot.close()
    whole = path.read_bytes()
    path.write_bytes(damaged := whole[:start] + b"\xff" * 4096 + whole[start + 4096 :])
    assert "damaged" in run("check", exit_code=1)
    assert not json.loads(run("check", "--json", exit_code=1))["ok"]
    assert path.read_bytes() == damaged


def test_a_missing_cache_is_not_created(run, path):
    for command in (["check"], ["backup", path.with_name("copy.db")]):
        assert "no cache at" in run(*command, exit_code=1)
    assert not list(path.parent.iterdir())


def test_a_backup_of_a_busy_cache_is_whole_and_private(bot, run, tmp_path, clock):
    copy, stop = tmp_path / "copy.db", threading.Event()

    def keep_busy():
        while not stop.is_set():
            bot.expire(id=ask(bot, "something else", task="classify").id)

    with ThreadPoolExecutor(1) as pool:
        busy = pool.submit(keep_busy)
        try:
            report = json.loads(run("backup", copy, "--json"))
        finally:
            stop.set()
        busy.result()
    assert report == {"path": str(copy), "bytes": copy.stat().st_size}
    assert stat.S_IMODE(copy.stat().st_mode) == 0o600
    checked(copy)
    with Cache(copy, policies=BY_THRESHOLD, embedder=WordEmbedder(), clock=clock) as restored:
        assert ask(restored, "lost card", task="classify").value == "CARD LOST"


def test_a_backup_overwrites_only_when_told_to(bot, run, tmp_path):
    (copy := tmp_path / "copy.db").write_text("precious")
    assert "--force" in run("backup", copy, exit_code=1)
    assert copy.read_text() == "precious"
    run("backup", copy, "--force")
    assert stat.S_IMODE(copy.stat().st_mode) == 0o600
    assert checked(copy).entries == 2
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(
    ("target", "why"),
    [
        ("cache.db", "itself"),
        ("cache.db-wal", "itself"),
        (".", "folder"),
        ("no/x.db", "no folder"),
        ("live.db", "in use"),
    ],
)
def test_some_targets_are_refused_even_by_force(bot, run, tmp_path, target, why):
    with Cache(tmp_path / "live.db"):
        assert why in run("backup", tmp_path / target, "--force", exit_code=1)
