import contextlib
import json
import os
import subprocess
import sys

import apsw
import pytest
from click.testing import CliRunner
from rich.cells import cell_len

from sqlitecache._cli import main

from .bots import HOSTILE, ask, semantic_hit

SOME_ID = "0" * 24
INSPECTING = ["stats", "list", "alerts", "metrics", "report", "review --json", "explain hi --task classify"]
NEED_A_CACHE = [*INSPECTING, f"show {SOME_ID}", f"wrong {SOME_ID}", "expire --task faq", "erase --all", "prune"]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("command", NEED_A_CACHE)
def test_a_missing_file_is_one_line_and_is_not_created(run, tmp_path, command):
    (line,) = run(*command.split(), exit_code=1).splitlines()
    assert "there is no cache at" in line
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("content", [b"", b"question,answer\n" * 100])
def test_a_file_that_is_not_a_cache_is_left_alone(run, path, content):
    path.write_bytes(content)
    (line,) = run("stats", exit_code=1).splitlines()
    assert "not a sqlitecache file" in line
    assert path.read_bytes() == content


def test_a_file_from_a_newer_release_says_so(run, cache, path):
    cache.close()
    with contextlib.closing(apsw.Connection(str(path))) as db:
        db.pragma("user_version", 999)
    (line,) = run("stats", exit_code=1).splitlines()
    assert "newer release" in line


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("stats --since soon", "not a duration"),
        ("stats --since 4", "not a duration"),
        ("expire --task faq --in 1month", "not a duration"),
        ("expire --task faq --in -4h", "not a duration"),
        ("expire", "say what to expire"),
        ("erase", "exactly one"),
        ("erase --all --scope ana", "exactly one"),
        ("list --limit 0", "--limit"),
        ("prune --max-size 500", "not a size"),
        ("stats --colour", "--colour"),
        ("--db bot.db stats", "Options follow the command"),
        ("statistics", "No such command"),
    ],
)
def test_a_bad_option_is_one_line(run, cache, command, cause):
    (line,) = run(*command.split(), exit_code=2).splitlines()
    assert cause in line


def test_inspecting_changes_nothing(run, bot, path, clock):
    _, hit = semantic_hit(bot)
    bot.close()
    clock.now += 10 * 86400
    before = path.read_bytes()
    for command in [*INSPECTING, f"show {hit.id}", "expire --task classify --dry-run", "erase --all --dry-run"]:
        run(*command.split())
    assert path.read_bytes() == before
    assert {file.name for file in path.parent.iterdir()} == {path.name, "sqlitecache-report.html"}


def test_inspecting_loads_no_numerical_library(bot, path):
    _, hit = semantic_hit(bot)
    bot.close()
    script = f"""
import sys
from sqlitecache._cli import main
for command in ["--help", "stats", "list --all", "show {hit.id}", "alerts", "metrics", "report"]:
    main(command.split(), standalone_mode=False)
assert not {{"numpy", "torch", "onnxruntime"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, env=os.environ | {"SQLITECACHE_DB": str(path)})


def test_customers_text_cannot_steer_the_terminal(run, run_json, cache):
    result = ask(cache, HOSTILE, HOSTILE, task=HOSTILE, category=HOSTILE)
    cache.close()
    commands = [["list"], ["show", result.id], ["stats", "--by-category"], ["explain", HOSTILE, "--task", HOSTILE]]
    for output in [run(*command, *flag) for command in [*commands, ["metrics"]] for flag in ([], ["--json"])]:
        assert not set(output) & {"\x1b", "\x9b", "\u202e"}
        assert "[bold]" in output
    assert run_json("show", result.id)["entry"]["question"] == HOSTILE


def test_tables_line_up_with_wide_characters_and_keep_ids_whole(run, cache, monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    ids = [ask(cache, text, "ANSWER", category=text[:4]).id for text in ("怎么退款" * 40, "refund", "ค่าจัดส่ง")]
    rows = run("list").splitlines()[1:]
    assert len({cell_len(row.removesuffix("ANSWER")) for row in rows}) == 1
    assert {row.split()[0] for row in rows} == set(ids)


def test_a_damaged_answer_does_not_hide_the_other_entries(run, cache, path):
    for text in ("sound", "broken") * 2:
        ask(cache, text)
    cache.close()
    with contextlib.closing(apsw.Connection(str(path))) as db:
        db.execute("UPDATE entries SET value = '{' WHERE question = 'broken'")
    assert all(text in run("list") for text in ("sound", "damaged"))
    run("report")


def test_output_survives_an_encoding_that_lacks_the_customers_script(cache, path):
    shown = ["show", ask(cache, "退款 😀").id, "--db", str(path)]
    runner = CliRunner(charset="cp1252")
    assert "\\u9000" in runner.invoke(main, shown).output
    assert json.loads(runner.invoke(main, [*shown, "--json"]).output)["entry"]["question"] == "退款 😀"
