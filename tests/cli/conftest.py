import json

import pytest
from click.testing import CliRunner

from sqlitecache._cli import main


@pytest.fixture
def run(path, clock):
    """Run a command on the test's cache, by the test's clock, and check its exit code."""

    def run(*args, exit_code=0, keys=None):
        result = CliRunner(env={"SQLITECACHE_DB": str(path)}).invoke(
            main, [str(arg) for arg in args], obj=clock, input=keys, catch_exceptions=False
        )
        assert result.exit_code == exit_code, result.output
        return result.output

    return run


@pytest.fixture
def run_json(run):
    return lambda *args, **options: json.loads(run(*args, "--json", **options))
