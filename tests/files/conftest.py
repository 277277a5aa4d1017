import json

import pytest

from ..cli.conftest import named_embedder, run, run_json

__all__ = ["named_embedder", "run", "run_json"]


@pytest.fixture(autouse=True)
def _quick_embedder(named_embedder):
    """Bots and commands both load their embedder by name here, as they do by default."""


@pytest.fixture
def open_bot(open_cache):
    return lambda **options: open_cache(embedder=None, **options)


@pytest.fixture
def write(tmp_path):
    """Write text, bytes or a list of JSON objects to a file."""

    def write(content, name="faq.csv"):
        if isinstance(content, list):
            content, name = "".join(f"{json.dumps(row)}\n" for row in content), "log.jsonl"
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.fixture
def load(run):
    """Import a file for task faq and model m, and return what the command printed."""
    return lambda file, *more, **options: run("import", file, "--task", "faq", "--model", "m", *more, **options)


@pytest.fixture
def stored(run, tmp_path):
    """Return one field of every live entry, by its question."""

    def stored(field="answer", *more):
        run("export", tmp_path / "stored.jsonl", "--force", "--with-scoped", *more)
        rows = map(json.loads, (tmp_path / "stored.jsonl").read_bytes().splitlines())
        return {row["question"]: row[field] for row in rows}

    return stored
