"""The command line: thin translations to the cache's operations and reports."""

import importlib
import io
import sys
from typing import Any

import click

from .._rules.text import safe
from .._stores import StoreError

# Each command, under its heading in the help, as "module:function". Only the one that runs is imported.
SECTIONS: dict[str, dict[str, str]] = {
    "Watch": {
        "stats": "stats:stats",
        "alerts": "monitor:alerts",
        "metrics": "monitor:metrics",
        "report": "monitor:report",
    },
    "Trace an answer": {
        "list": "trace:list_entries",
        "show": "trace:show",
        "explain": "explain:explain",
        "review": "review:review",
    },
    "Correct": {
        "wrong": "correct:wrong",
        "expire": "correct:expire",
        "erase": "correct:erase",
    },
    "Try and fill": {"replay": "replay:replay", "import": "sheets:import_", "export": "sheets:export"},
    "Look after the file": {
        "warm": "upkeep:warm",
        "prune": "upkeep:prune",
        "check": "health:check",
        "backup": "health:backup",
        "copy": "health:copy",
    },
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for section in SECTIONS.values() for name in section]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return next((_load(section[cmd_name]) for section in SECTIONS.values() if cmd_name in section), None)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.list_commands(ctx)))
        for heading, section in SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl(
                    [(name.ljust(width), _load(place).get_short_help_str(66)) for name, place in section.items()]
                )

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            raise _one_line(f"{error.format_message()} Options follow the command: stats --db PATH", 2) from error

    def invoke(self, ctx: click.Context) -> Any:
        """Turn whatever an operator can put right into one line."""
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            raise _one_line(error.format_message(), error.exit_code) from error
        except BrokenPipeError:
            raise  # click ends quietly, as `| head` expects
        except (StoreError, ValueError, OSError) as error:
            raise _one_line(str(error), 1) from error


def _load(place: str) -> click.Command:
    module, function = place.split(":")
    command: click.Command = getattr(importlib.import_module(f".{module}", __name__), function)
    return command


def _one_line(message: str, exit_code: int) -> click.ClickException:
    error = click.ClickException("\n".join(map(safe, message.split("\n"))))  # a list of choices has lines
    error.exit_code = exit_code  # type: ignore[misc]
    return error


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="`sqlitecache COMMAND --help` shows a command's options and an example.",
)
@click.version_option(package_name="sqlitecache")
def main() -> None:
    """Inspect and correct a support bot's answer cache."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows, or an old locale, cannot hold every script
        sys.stdout.reconfigure(errors="backslashreplace")
