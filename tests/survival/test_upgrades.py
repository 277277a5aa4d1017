import json
import os

import numpy as np
import pytest
from click.testing import CliRunner

from sqlitecache import Cache, CacheFileError
from sqlitecache._cli import main
from sqlitecache._semantic.onnx_model import _first_format_name
from sqlitecache._semantic.risk import Learner

from ..fakes import WordEmbedder
from ..helpers import BY_THRESHOLD, ask, checked, is_cached, python, sql, wait_until
from . import first_format


def count_rows(path):
    return {table: sql(path, f"SELECT count(*) FROM {table}")[0][0] for (table,) in sql(path, first_format.TABLES)}


@pytest.mark.parametrize("later", [False, True], ids=["this release", "a later one"])
def test_a_first_format_file_opens_whole(open_cache, path, next_release, later):
    first_format.restore(path)
    before = count_rows(path)
    assert all(before.values()), "the recipe must make every kind of row"
    if later:
        next_release("ALTER TABLE entries ADD COLUMN later TEXT;")
    checked(path)
    assert count_rows(path).items() >= before.items()

    cache = open_cache(**first_format.SETTINGS)
    assert (cache.stats()["total"]["requests"], cache.stats()["total"]["complaints"]) == (10, 1)
    for text, answer, options in first_format.ANSWERS:
        assert ask(cache, text, **options).value == answer
    assert ask(cache, "lost card", task="classify").source == "semantic"
    assert ask(cache, "asdf", task="faq").source == "negative"
    assert not is_cached(cache, "old offer")
    assert "reported wrong" in ask(cache, "is it free", "a wrong answer").reason
    ask(cache, "when do you open on sundays", "At nine.", task="faq")  # reads and extends what was learned
    assert (cache.stats()["total"]["file_faults"], cache.stats()["total"]["semantic_faults"]) == (0, 0)


def test_an_upgraded_file_has_the_shape_of_a_new_one(path, tmp_path):
    """It fails when a released migration is edited: a change of format needs a new numbered file."""
    first_format.restore(path)
    shapes = []
    for file in (path, tmp_path / "new.db"):
        Cache(file).close()
        shapes.append(sql(file, "SELECT name, sql FROM sqlite_schema ORDER BY name"))
    assert shapes[0] == shapes[1]


def test_a_failed_migration_rolls_back_and_is_tried_again(open_cache, path, next_release, caplog):
    with open_cache() as cache:
        ask(cache, "q", "kept")
    before = path.read_bytes()
    next_release("CREATE TABLE later (a); DELETE FROM entries; INSERT INTO missing VALUES (1);")
    cache = open_cache()
    assert ask(cache, "q", "from the model").value == "from the model"
    assert "no such table: missing" in caplog.text
    assert sql(path, "SELECT count(*) FROM entries") == [(1,)]
    cache.close()
    assert path.read_bytes() == before
    next_release("CREATE TABLE later (a);")
    assert ask(open_cache(), "q").value == "kept"
    assert sql(path, "SELECT count(*) FROM later") == [(0,)]


@pytest.mark.parametrize("ending", ["db.close()", "os._exit(0)"], ids=["closed", "with a log left by a crash"])
def test_a_newer_file_is_refused_untouched(path, ending):
    def contents():
        return {file.name: file.read_bytes() for file in path.parent.iterdir() if not file.name.endswith("-shm")}

    Cache(path).close()
    python("-c", f"import apsw, os; db = apsw.Connection({str(path)!r}); db.pragma('user_version', 999); {ending}")
    before = contents()
    with pytest.raises(CacheFileError, match="newer release"):
        Cache(path)
    assert contents() == before


def test_a_running_bot_lets_go_of_a_file_that_a_newer_release_upgrades(quick_upkeep, cache, path, caplog):
    ask(cache, "q")
    sql(path, "PRAGMA user_version = 999")
    wait_until(lambda: "newer release" in caplog.text)
    assert ask(cache, "q", "from the model").value == "from the model"


@pytest.mark.parametrize(
    "command",
    [
        *("list", "stats", "alerts", "metrics", "check", "review --json", "explain hello --task classify"),
        *("expire --task faq --dry-run", "erase --all --dry-run", "report -o {}/page.html", "export {}/all.csv"),
        "backup {}/copy.db",
    ],
)
def test_inspecting_leaves_an_older_format_as_it_is(path, tmp_path, clock, command):
    first_format.restore(path)
    before = path.read_bytes()
    done = CliRunner().invoke(main, [*command.format(tmp_path).split(), "--db", str(path)], obj=clock)
    assert done.exit_code == 0, done.output
    assert command != "list" or "when do you open" in done.output
    assert (path.read_bytes(), list(tmp_path.glob("cache.db-*"))) == (before, [])
    assert all(sql(file, "PRAGMA user_version") == [(1,)] for file in tmp_path.glob("*.db"))


def test_what_was_learned_carries_over_to_another_set_of_features(path, open_cache):
    first_format.restore(path)
    ((released,),) = sql(path, "SELECT state FROM learners")
    open_cache().close()
    ((upgraded,),) = sql(path, "SELECT state FROM learners")
    header, _, body = upgraded.partition(b"\n")
    assert body == released

    centres = json.loads(header[1:])
    centres = {"dropped" if name == "length" else name: centre for name, centre in centres.items()}
    centres["margin"] -= 1
    same, other = Learner(upgraded), Learner(header[:1] + json.dumps(centres).encode() + b"\n" + body)
    assert other.lessons == same.lessons > 0
    changed = other._state["weights"] - same._state["weights"]
    assert changed[0] == pytest.approx(same._state["weights"][1], abs=0.05)
    assert np.count_nonzero(changed[1:]) == 1


def test_what_a_folder_embedder_learned_under_its_first_format_name_carries_over(open_cache, tmp_path):
    (weights := tmp_path / "my model" / "weights").parent.mkdir()
    weights.write_text("1")
    os.utime(weights, (1000, 1000))
    assert _first_format_name(str(weights.parent)) == "my-model-3fdbb130e820"  # as the first release named it

    ask(open_cache(policies=BY_THRESHOLD, embedder=WordEmbedder("by times")), "card lost", task="classify")
    renamed = WordEmbedder("by contents")
    renamed.first_format_name = "by times"
    assert is_cached(open_cache(policies=BY_THRESHOLD, embedder=renamed), "lost card", task="classify")
