import shutil

import pytest

from sqlitecache._stores.sqlite import schema


@pytest.fixture
def quick_upkeep(monkeypatch):
    """Let the housekeeper take a turn every 20 ms."""
    monkeypatch.setattr("sqlitecache._engine.housekeeper._TICK", 0.02)


@pytest.fixture
def next_release(tmp_path_factory, monkeypatch):
    """Return a function that gives the package one more migration, and returns the folder of them all."""
    folder = shutil.copytree(schema.MIGRATIONS, tmp_path_factory.mktemp("release") / "migrations")

    def add(statements):
        (folder / "9999_next.sql").write_text(statements)
        monkeypatch.setattr(schema, "MIGRATIONS", folder)
        return folder

    return add
