"""The command line: thin translations to the cache's operations and reports."""

import click


@click.group()
@click.version_option(package_name="sqlitecache")
def main() -> None:
    """Inspect and correct a support bot's answer cache."""
