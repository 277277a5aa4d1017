"""A caller's mistake raises at once, and names its cause."""

import asyncio
from datetime import timedelta

import pytest

from sqlitecache import Answer, Cache, CacheFileError, Policy

from ..helpers import ask, is_cached, sql


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("task", ""),
        ("task", None),
        ("model", 4),
        ("prompt_version", 1.5),
        ("params", [1]),
        ("answer_type", "private"),
        ("category", 3),
        ("ttl", -1),
        ("ttl", float("nan")),
        ("ttl", "1h"),
        ("ttl", timedelta(days=-1)),
        ("valid_until", "tomorrow"),
        ("scope", True),
    ],
)
def test_a_bad_option(cache, model, option, value):
    with pytest.raises((TypeError, ValueError), match=option):
        ask(cache, "q", model, **{option: value})
    with pytest.raises((TypeError, ValueError), match=option):
        cache.cached(**{"task": "t", "model": "m", option: value})
    assert not model.asked


@pytest.mark.parametrize(
    ("kind", "option", "value"),
    [
        (Policy, "ttl", -1),
        (Policy, "negative_ttl", "x"),
        (Policy, "answer_type", "x"),
        (Policy, "semantic", "on"),
        (Policy, "threshold", 88),
        (Policy, "max_error", 1),
        (Policy, "same_answer", 3),
        (Policy, "normalize", "no"),
        (Answer, "answer_type", "x"),
        (Answer, "ttl", -1),
        (Cache, "policies", {"faq": {"ttl": 1}}),
        (Cache, "embedder", object()),
        (Cache, "clock", 5),
        (Cache, "max_size", 10),
        (Cache, "max_wait", None),
    ],
)
def test_a_bad_setting(path, kind, option, value):
    with pytest.raises((TypeError, ValueError), match=option):
        kind(*([] if kind is Policy else [path]), **{option: value})
    assert not path.exists()


def test_a_text_or_parameter_that_cannot_be_keyed(cache):
    with pytest.raises(TypeError, match="text must be a string"):
        ask(cache, b"q")
    with pytest.raises(TypeError, match="object cannot be part of a cache key"):
        ask(cache, "q", params={"client": object()})


@pytest.mark.parametrize("value", [object(), b"bytes", float("nan"), {1, 2}])
def test_an_answer_that_is_not_json(cache, value):
    with pytest.raises(TypeError, match="JSON"):
        ask(cache, "q", value)
    assert not is_cached(cache, "q")


def test_the_wrong_kind_of_call(cache, model):
    with pytest.raises(TypeError, match="aget_or_call"):
        ask(cache, "q", model.acall)
    with pytest.raises(TypeError, match="not async"):
        asyncio.run(cache.aget_or_call("q", model, task="t", model="m"))


def test_a_closed_cache(cache):
    ask(cache, "q")
    cache.close()
    cache.close()
    with pytest.raises(ValueError, match="closed"):
        ask(cache, "q")


def test_another_programs_database_is_left_alone(path):
    sql(path, "CREATE TABLE customers (name)")
    before = path.read_bytes()
    with pytest.raises(CacheFileError, match="another program"):
        Cache(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("name", ["", ":memory:", "."])
def test_a_path_that_names_no_file(name):
    with pytest.raises(CacheFileError, match=r"no file|folder"):
        Cache(name)


def test_the_default_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SQLITECACHE_DB", raising=False)
    Cache().close()
    monkeypatch.setenv("SQLITECACHE_DB", "new/folder/bot.db")
    Cache().close()
    made = {file.relative_to(tmp_path).as_posix() for file in tmp_path.rglob("*.db*")}
    assert made == {"sqlitecache.db", "new/folder/bot.db"}
