import contextlib
import json

import pytest
from click.testing import CliRunner

from sqlitecache._cli import main
from sqlitecache._rules.events import Event, period_of
from sqlitecache._rules.stored import Counts
from sqlitecache._stores import store_at

from ..fakes import WordEmbedder
from .bots import LOOSE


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


@pytest.fixture
def bot(open_cache):
    """A cache that serves semantic hits from its first entry."""
    return open_cache(policies=LOOSE)


@pytest.fixture
def record(path, clock):
    """Add a task's counts to the file, as if so many requests had ended that way `hours_ago`."""

    def record(task="classify", hours_ago=0, **events):
        period = period_of(clock() - hours_ago * 3600)
        with contextlib.closing(store_at(path, create=True, patience=5)) as store:
            counts = {(period, task, "", Event(event)): n for event, n in events.items()}
            store.record(Counts(counts, {}), {}, [], clock())

    return record


@pytest.fixture
def named_embedder(monkeypatch):
    """Make any embedder's name load the quick stand-in. Gives the names that were loaded."""
    loaded = []

    def load(name):
        loaded.append(name)
        return WordEmbedder(name)

    monkeypatch.setattr("sqlitecache._semantic.onnx_model.OnnxEmbedder.load", load)
    monkeypatch.setattr("sqlitecache._semantic.onnx_model.OnnxEmbedder.is_prepared", lambda _: True)
    return loaded
