import pytest

from sqlitecache import Cache, CacheFileError

from ..helpers import ask, checked, is_cached, python, sql, wait_until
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
