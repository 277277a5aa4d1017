import csv
import os

import openpyxl
import pytest

from sqlitecache import Answer, Cache, Policy

from ..helpers import ask, is_cached

FORMATS = pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".jsonl"])
FORMULAS = ["=1+1", "+34 600", "-2+3", "@SUM(A1)", "\t=1", " =1", "＝1"]
VALUES = [
    *FORMULAS,
    *("08001", "null", '{"a": 1}', "#N/A", 'a "b",\nc;d', "a\r\nb", " padded ", "e\u0301", "\x1b[0m\0", "\ud800"),
    *("_x000D_", "怎么退款", "\u202eabc", "\ufffe", {"intent": ["a", None]}, [1], -5, 1.5, False),
]


@pytest.fixture
def round_trip(run, tmp_path, clock):
    """Export, import into another file, and open that."""

    def round_trip(suffix, *export_options, import_options=(), **cache_options):
        run("export", tmp_path / f"out{suffix}", *export_options)
        run("import", tmp_path / f"out{suffix}", "--db", tmp_path / "copy.db", *import_options)
        return Cache(tmp_path / "copy.db", clock=clock, **cache_options)

    return round_trip


@FORMATS
def test_every_value_comes_back_as_it_was(cache, round_trip, stored, tmp_path, suffix):
    for number, value in enumerate(VALUES):
        ask(
            cache,
            f"=question {number}",
            Answer(value, answer_type="open"),
            category="@fees",
            ttl=100 + number,
            prompt_version=7,
            params={"t": 0},
        )
    with round_trip(suffix) as copy:
        results = [ask(copy, f"=question {n}", prompt_version=7, params={"t": 0}) for n in range(len(VALUES))]
    assert [repr(result.value) for result in results] == list(map(repr, VALUES))
    for field in ("category", "answer_type", "valid_until"):
        assert stored(field, "--db", tmp_path / "copy.db") == stored(field)


@FORMATS
def test_a_scoped_answer_comes_back_only_inside_its_scope(cache, round_trip, suffix):
    scopes = ["ana", " ana", "007", "=x"]
    for scope in scopes:
        ask(cache, "my order", f"for {scope}.", scope=scope)
    with round_trip(suffix, "--with-scoped") as copy:
        assert [ask(copy, "my order", scope=scope).value for scope in scopes] == [f"for {scope}." for scope in scopes]
        assert not is_cached(copy, "my order")


def test_scoped_answers_stay_behind_unless_asked_for(cache, run, tmp_path):
    ask(cache, "my order", "a secret", scope="ana")
    assert "Left out 1 answer" in run("export", tmp_path / "out.csv")
    assert b"secret" not in (tmp_path / "out.csv").read_bytes()
    assert "cannot be ignored" in run("import", tmp_path / "out.csv", "--column", "scope=", exit_code=1)


def test_answers_never_cross_to_another_route(cache, round_trip):
    ask(cache, "yes", "Cancelled.", params={"history": ["Cancel?"]})
    ask(cache, "yes", "Yes what?")
    ask(cache, "no", "From the old model.", model="old")
    ask(cache, "maybe", "For another task.", task="other")
    with round_trip(".csv", import_options=("--task", "notes", "--model", "m")) as copy:
        assert ask(copy, "yes").value == "Yes what?"
        assert ask(copy, "yes", params={"history": ["Cancel?"]}).value == "Cancelled."
        assert not is_cached(copy, "no")
        assert not is_cached(copy, "maybe")


def test_the_answers_of_one_model_can_be_given_to_another(cache, round_trip):
    ask(cache, "hello")
    with round_trip(".csv", import_options=("--model", "new")) as copy:
        assert is_cached(copy, "hello", model="new")


def test_a_task_that_keys_text_as_typed_still_does(open_cache, round_trip):
    policies = {"notes": Policy(normalize=False)}
    ask(open_cache(policies=policies), "teh Cat ", "the Cat")
    with round_trip(".xlsx", policies=policies) as copy:
        assert [is_cached(copy, text) for text in ("teh Cat ", "teh cat")] == [True, False]


def test_only_live_answers_are_written(cache, stored, clock):
    ask(cache, "kept")
    ask(cache, "expired", ttl=5)
    ask(cache, "flag", "UNANSWERABLE")
    clock.now += 5
    assert list(stored()) == ["kept"]


def test_no_cell_is_a_formula(cache, run, tmp_path):
    for number, formula in enumerate(FORMULAS):
        ask(cache, f"{formula} {number}", formula, category=formula, task=formula, model=formula)
    run("export", tmp_path / "out.csv")
    run("export", tmp_path / "out.xlsx")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file))
    assert len(rows) == 1 + len(FORMULAS)
    assert not [cell for row in rows for cell in row if cell.lstrip().startswith(tuple("=+-@＝"))]
    assert "f" not in {cell.data_type for row in openpyxl.load_workbook(tmp_path / "out.xlsx").active for cell in row}


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
def test_a_file_is_replaced_only_on_request_and_is_its_owners(cache, run, write):
    file = write("mine")
    assert "--force" in run("export", file, exit_code=1)
    assert file.read_text() == "mine"
    run("export", file, "--force")
    assert file.stat().st_mode & 0o777 == 0o600


def test_the_cache_is_never_overwritten(cache, run, path, tmp_path):
    ask(cache, "hello")
    (tmp_path / "link.csv").hardlink_to(path)
    assert "the cache itself" in run("export", tmp_path / "link.csv", "--force", exit_code=1)
    assert "must end in" in run("export", path, "--force", exit_code=1)
    assert is_cached(cache, "hello")


def test_an_answer_too_long_for_a_cell_is_not_cut_short(cache, run, tmp_path):
    ask(cache, "terms", "x" * 40_000)
    (tmp_path / "out").mkdir()
    assert "export to .csv" in run("export", tmp_path / "out" / "a.xlsx", exit_code=1)
    assert not list((tmp_path / "out").iterdir())
