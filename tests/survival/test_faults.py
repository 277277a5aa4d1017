"""Whatever happens to the file or the embedder, the bot answers, the operator can see it, and caching resumes."""

import contextlib
import itertools
import os
import queue
import random
import resource
import shutil
import tempfile
from pathlib import Path

import apsw
import numpy as np
import pytest

from sqlitecache import Cache, StoreError
from sqlitecache._semantic import verified
from sqlitecache._stores.sqlite import connections, schema

from ..fakes import WordEmbedder
from ..helpers import BY_THRESHOLD, PATIENCE, ask, checked, is_cached, python, sql, wait_until
from .harness import in_child, scaled

pytestmark = pytest.mark.usefixtures("quick_upkeep")
GARBAGE = b"not a database " * 1000
NOBODY = 65534
_serial = itertools.count()


def stores(cache):
    """Whether a new question is cached. It must get the model's answer either way."""
    text = f"new {next(_serial)}"
    assert ask(cache, text, text).value == text
    return is_cached(cache, text)


def faults(cache, kind="file_faults"):
    return cache.stats()["total"][kind]


def overwrite(path, content):
    """From another process, since closing the file in this one would drop the cache's locks."""
    python("-c", f"open({str(path)!r}, 'wb').write({content!r})")


def fill_the_disk(path):
    with Cache(path) as cache:
        ask(cache, "old")
        room, most = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, most))
        assert not any(stores(cache) for _ in range(20))
        assert is_cached(cache, "old")
        assert faults(cache) >= 20
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, most))
        wait_until(lambda: stores(cache))
    checked(path)


def start_on_a_full_disk(path):
    room, most = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, most))
    with Cache(path) as cache:
        assert not stores(cache)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, most))
        wait_until(lambda: stores(cache))
    checked(path)


@pytest.mark.parametrize("scene", [fill_the_disk, start_on_a_full_disk])
def test_a_full_disk(path, scene):
    in_child(scene, path)


def start_without_permission(folder, what):
    schema.MIGRATIONS = shutil.copytree(schema.MIGRATIONS, folder / "migrations")  # the checkout may be private
    if os.geteuid() == 0:
        os.chown(folder, NOBODY, NOBODY)
        os.setuid(NOBODY)
    path = folder / "cache.db"
    if what == "file":
        Cache(path).close()
    (path if what == "file" else folder).chmod(0o500)
    with Cache(path) as cache:
        assert not stores(cache)
        assert faults(cache)
        for locked in (folder, *folder.glob("cache.db*")):
            locked.chmod(0o700)
        wait_until(lambda: stores(cache))


@pytest.mark.parametrize("what", ["folder", "file"])
def test_no_permission_to_write(what):
    with tempfile.TemporaryDirectory() as folder:
        in_child(start_without_permission, Path(folder), what)


def test_a_locked_file_serves_hits_and_delays_the_bot_once(open_cache, path, caplog, monkeypatch):
    monkeypatch.setattr("sqlitecache._cache._PATIENCE", 0.2)
    cache = open_cache()
    wait_until(lambda: stores(cache))
    result = ask(cache, "old")
    with contextlib.closing(apsw.Connection(str(path))) as other:
        other.set_busy_timeout(PATIENCE * 1000)
        other.execute("BEGIN IMMEDIATE")
        assert not stores(cache)
        wait_until(lambda: "is locked" in caplog.text)
        waits, waiting = [], connections._Waiting
        monkeypatch.setattr(connections, "_Waiting", lambda seconds: waits.append(seconds) or waiting(seconds))
        assert not any(stores(cache) for _ in range(20))
        assert set(waits) == {0}
        assert is_cached(cache, "old")
        assert not cache.report_wrong(result.id)
        with pytest.raises(StoreError):
            cache.expire(task="notes")
    assert len(caplog.records) == 1
    wait_until(lambda: stores(cache))
    assert faults(cache) >= 21


def test_a_file_locked_at_start_up(open_cache, path, monkeypatch):
    monkeypatch.setattr("sqlitecache._cache._PATIENCE", 0.05)
    with contextlib.closing(apsw.Connection(str(path))) as other:
        other.execute("BEGIN EXCLUSIVE")
        cache = open_cache()
        assert not stores(cache)
    wait_until(lambda: stores(cache))


@pytest.mark.parametrize("damage", [lambda _: GARBAGE, lambda whole: whole[:5000]], ids=["garbage", "cut short"])
def test_a_file_damaged_before_start_up_is_left_as_it_is(open_cache, path, caplog, damage):
    open_cache().close()
    damaged = damage(path.read_bytes())
    path.write_bytes(damaged)
    with open_cache() as cache:
        assert not any(stores(cache) for _ in range(3))
        assert faults(cache) == 6
    assert path.read_bytes() == damaged
    assert len(caplog.records) == 1
    assert str(path) in caplog.text


def test_a_file_overwritten_under_a_running_bot_is_left_as_it_is(cache, path):
    assert stores(cache)
    with cache.engine.store.maintain():  # between two writes
        overwrite(path, GARBAGE)
    wait_until(lambda: not stores(cache))
    path.rename(aside := path.with_name("damaged.db"))
    wait_until(lambda: stores(cache))
    cache.close()
    assert aside.read_bytes() == GARBAGE
    checked(path)


@pytest.mark.parametrize("pattern", ["cache.db", "cache.db*"])
def test_a_file_deleted_under_two_running_bots(open_cache, path, pattern):
    bots = [open_cache(), open_cache()]
    ask(bots[0], "old")
    for file in list(path.parent.glob(pattern)):
        file.unlink()
    wait_until(lambda: path.exists() and not any(is_cached(bot, "old") for bot in bots))
    wait_until(lambda: ask(bots[0], "shared") and is_cached(bots[1], "shared"))
    checked(path)


def test_a_file_moved_into_place_is_not_mixed_with_the_old_log(open_cache, path, clock, tmp_path, monkeypatch):
    monkeypatch.setattr("sqlitecache._engine.housekeeper._TICK", 1)  # so that the log is still full at the swap
    with Cache(tmp_path / "backup.db", clock=clock) as backup:
        ask(backup, "in the backup")
    cache = open_cache()
    for n in range(100):
        ask(cache, f"later {n}", "x" * 2000)
    backup.path.replace(path)
    wait_until(lambda: is_cached(cache, "in the backup"))
    assert checked(path).entries == 1


def test_random_damage_never_raises_or_changes_an_answer(open_cache, path):
    texts = [f"q{n}a q{n}b q{n}c" for n in range(30)]
    with open_cache(policies=BY_THRESHOLD) as cache:
        for text in texts:
            ask(cache, text, text * 30, task="classify")
    whole, chance = path.read_bytes(), random.Random(3)
    for _ in range(scaled(25, 2000)):
        start, length = chance.randrange(100, len(whole) - 4096), chance.choice([64, 512, 4096])
        for file in list(path.parent.iterdir()):
            file.unlink()
        path.write_bytes(whole[:start] + chance.choice([bytes, chance.randbytes])(length) + whole[start + length :])
        with open_cache(policies=BY_THRESHOLD) as cache:
            for text in texts:
                assert ask(cache, text, text * 30, task="classify").value == text * 30
            assert ask(cache, "something new", "new", task="classify").value == "new"
            cache.report_wrong(ask(cache, texts[0], task="classify").id)
            assert "total" in cache.stats()


def test_a_damaged_answer_is_replaced(cache, path):
    ask(cache, "q")
    sql(path, "UPDATE entries SET value = substr(value, 1, 4)")
    assert [ask(cache, "q", "mended").source for _ in range(2)] == ["model", "exact"]


def test_a_lesson_that_fails_is_undone_and_costs_no_exact_entry(cache, path, monkeypatch):
    learn = verified.learn
    monkeypatch.setattr(verified, "learn", lambda *args: (learn(*args), 1 / 0))
    ask(cache, "card lost again", task="classify")
    assert is_cached(cache, "card lost again", task="classify")
    assert faults(cache, "semantic_faults") == 1
    assert checked(path).vectors == 0


@pytest.mark.parametrize(
    "failure",
    [lambda texts: 1 / 0, lambda texts: None, lambda texts: np.full((len(texts), 8), np.nan), lambda texts: [1.0]],
    ids=["raises", "nothing", "NaN", "no rows"],
)
def test_a_failing_embedder(open_cache, caplog, failure):
    embedder = WordEmbedder()
    cache, embedder.embed = open_cache(policies=BY_THRESHOLD, embedder=embedder), failure
    sources = [ask(cache, text, task="classify").source for text in ("card lost", "lost card", "card lost")]
    assert sources == ["model", "model", "exact"]
    assert (faults(cache, "semantic_faults"), len(caplog.records)) == (2, 1)
    del embedder.embed
    assert [ask(cache, text, task="classify").source for text in ("pin reset", "reset pin")] == ["model", "semantic"]


def test_an_embedder_that_cannot_be_fetched_is_tried_again_later(open_cache, clock, caplog, monkeypatch):
    attempts = []

    def load(name):
        attempts.append(name)
        if len(attempts) == 1:
            raise OSError("offline")
        return WordEmbedder()

    monkeypatch.setattr("sqlitecache._semantic.onnx_model.OnnxEmbedder.load", load)
    monkeypatch.setattr("sqlitecache._semantic.onnx_model.OnnxEmbedder.is_prepared", lambda _: True)
    cache = open_cache(policies=BY_THRESHOLD, embedder="some/model")
    assert [ask(cache, text, task="classify").source for text in ("a b", "b a", "a b")] == ["model", "model", "exact"]
    assert (len(attempts), "offline" in caplog.text) == (1, True)
    clock.now += 3600
    assert [ask(cache, text, task="classify").source for text in ("pin reset", "reset pin")] == ["model", "semantic"]


@pytest.mark.parametrize("made_with_it", [False, True])
def test_without_sqlite_vec_the_exact_cache_works(open_cache, path, clock, made_with_it):
    if made_with_it:
        with open_cache(policies=BY_THRESHOLD) as cache:
            ask(cache, "old offer", task="classify", category="offers")
    without = f"""
import sys; sys.modules["sqlite_vec"] = None
from sqlitecache import Cache
from tests.fakes import WordEmbedder
from tests.helpers import BY_THRESHOLD, ask
cache = Cache({str(path)!r}, policies=BY_THRESHOLD, embedder=WordEmbedder(), clock=lambda: {clock.now})
print(*[ask(cache, text, task="classify").source for text in ("card lost", "card lost", "lost card")])
print(cache.expire(category="offers"), cache.stats()["total"]["semantic_faults"])
cache.prune()"""
    assert python("-c", without).split() == ["model", "exact", "model", str(int(made_with_it)), "2"]
    cache = open_cache(policies=BY_THRESHOLD)
    assert [is_cached(cache, text, task="classify") for text in ("card lost", "offer old")] == [True, False]
    cache.prune()
    assert checked(path).vectors == 0


@pytest.mark.parametrize("reply", ["an answer", "UNANSWERABLE"])
def test_a_flipped_flag_is_damage(cache, path, reply):
    ask(cache, "q", reply, task="classify")
    sql(path, "UPDATE entries SET negative = NOT negative")
    assert "checksum" in cache.engine.store.check().problems[0]
    assert ask(cache, "q", "mended", task="classify").value == "mended"


def test_a_writer_without_an_embedder_that_comes_second_leaves_no_stale_example(open_cache, path):
    broken = WordEmbedder()
    broken.embed = lambda texts: 1 / 0
    first, second = open_cache(policies=BY_THRESHOLD), open_cache(policies=BY_THRESHOLD, embedder=broken)
    ask(second, "card lost", lambda _: ask(first, "card lost", "one", task="classify") and "two", task="classify")
    assert checked(path)[1:] == (1, 0)


def test_no_request_waits_for_a_download(open_cache, clock, caplog, monkeypatch):
    outcomes = queue.Queue()

    def load(_name):
        if isinstance(outcome := outcomes.get(timeout=PATIENCE), Exception):
            raise outcome
        return outcome

    def reason():
        return ask(cache, f"new {next(_serial)}", "label", task="classify").reason

    monkeypatch.setattr("sqlitecache._semantic.onnx_model.OnnxEmbedder.load", load)
    cache = open_cache(policies=BY_THRESHOLD, embedder="some/model")
    assert all("still loading" in reason() for _ in range(2))
    outcomes.put(OSError("the hub answered 503"))
    wait_until(lambda: "failed" in reason())
    assert "503" in caplog.text
    clock.now += 60
    assert "failed" in reason()  # and the next try is under way
    outcomes.put(WordEmbedder())
    wait_until(lambda: "question is new" in reason())


def test_onnxruntime_is_imported_with_its_telemetry_off_unless_the_user_has_set_it(monkeypatch):
    script = """
import os, sys
sys.addaudithook(lambda event, args: event == "import" and args[0] == "onnxruntime"
                 and print(os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True) is None and os._exit(0))
import sqlitecache._semantic.onnx_model"""
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    assert python("-c", script).strip() == "1"
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "0")
    assert python("-c", script).strip() == "0"
