import re

import click
import pytest

from sqlitecache._cli import main

from .reference import COMMANDS, PAGE, help_of, reference


def test_the_reference_is_the_real_help():
    assert PAGE.read_text(encoding="utf-8") == reference(), "run `make docs`"


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_has_an_example_json_and_help_for_each_option(name):
    assert re.search(rf"Example:\n +sqlitecache {name}\b", help_of(name))
    assert "--json" in help_of(name)
    assert all(option.help for option in main.get_command(None, name).params if isinstance(option, click.Option))


def test_the_overview_fits_one_screen(run):
    lines = run("--help").splitlines()
    assert len(lines) <= 40
    assert all(len(line) <= 80 for line in lines)
    assert not [line for line in lines[1:] if line.endswith("...")]


@pytest.mark.parametrize("page", ["cli.md", "operating.md", "runbook.md"])
def test_the_docs_use_only_options_that_exist(page):
    text = PAGE.with_name(page).read_text(encoding="utf-8")
    used = re.findall(r"(?:^ *|`)sqlitecache ([a-z]+)([^`#|\n]*)", text, re.MULTILINE)
    assert used
    for name, rest in used:
        known = {flag for option in main.get_command(None, name).params for flag in option.opts}
        assert set(re.findall(r"--[a-z-]+", rest)) <= known, name
