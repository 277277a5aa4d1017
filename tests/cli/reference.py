"""Make docs/cli.md from the real help. `make docs` runs this."""

from pathlib import Path

import click

from sqlitecache._cli import SECTIONS, main

PAGE = Path(__file__).parents[2] / "docs" / "cli.md"
COMMANDS = [name for section in SECTIONS.values() for name in section]
INTRODUCTION = """\
# Command line

This page is the real help; `make docs` regenerates it. [Operating](operating.md) explains the figures, and the
[runbook](runbook.md) says what to do in an incident.

- `python -m sqlitecache` is the same as `sqlitecache`.
- A duration is a number with a unit: `90s`, `30m`, `4h`, `7d`, `2w` or `1h30m`. Times are shown in UTC.
- The exit code is 0 for success, 1 for a failure or an alert, and 2 for a bad option.
"""


def help_of(name=None):
    context = click.Context(main, info_name="sqlitecache", terminal_width=100, **main.context_settings)
    if name:
        context = click.Context(main.get_command(context, name), parent=context, info_name=name)
    return "\n".join(line.rstrip() for line in context.get_help().splitlines())


def reference():
    parts = [INTRODUCTION, f"```text\n{help_of()}\n```\n"]
    for heading, section in SECTIONS.items():
        parts += [f"## {heading}\n", *(f"### {name}\n\n```text\n{help_of(name)}\n```\n" for name in section)]
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
