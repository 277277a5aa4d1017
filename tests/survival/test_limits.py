"""Past a limit a request goes to the model uncached, and is counted. Up to it, nothing is quadratic."""

import functools
import resource

import pytest

from sqlitecache import Cache
from sqlitecache._rules.limits import MAX_JSON_CHARS, MAX_NESTING, MAX_TEXT_CHARS

from ..fakes import WordEmbedder
from ..helpers import BY_THRESHOLD, ask, is_cached
from .harness import in_child


def nested(depth):
    return functools.reduce(lambda inner, _: [inner], range(depth), "x")


def circular():
    loop = []
    loop += [loop, loop]
    return loop


CASES = {
    "text": lambda over: ("q" * (MAX_TEXT_CHARS + over), "a", None),
    "answer": lambda over: ("q", "a" * (MAX_JSON_CHARS - 2 + over), None),
    "parameters": lambda over: ("q", "a", {"p": "p" * (MAX_JSON_CHARS - 100 * (not over))}),
    "nested answer": lambda over: ("q", nested(MAX_NESTING + over), None),
    "nested parameters": lambda over: ("q", "a", {"p": nested(MAX_NESTING - 1 + over)}),
}


@pytest.mark.parametrize("over", [False, True], ids=["at", "past"])
@pytest.mark.parametrize("case", CASES)
def test_each_limit(cache, case, over):
    text, answer, params = CASES[case](over)
    result = ask(cache, text, answer, params=params)
    assert result.value == answer
    assert cache.stats()["total"]["misses"]["too_large"] == over
    assert ("longer than" in result.reason or "nested more than" in result.reason) == over
    assert is_cached(cache, text, params=params) != over


def on_a_budget(scene, path):
    """Quadratic work on these sizes takes hours, so the limits below end the process however fast the machine is."""
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
    resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
    with Cache(path, policies=BY_THRESHOLD, embedder=WordEmbedder()) as cache:
        scene(cache)


def bottomless_values(cache):
    for value in (nested(10_000), circular()):
        assert ask(cache, "q", params={"p": value}).source == "model"
        assert ask(cache, "q", lambda _, value=value: value).value is value
    assert cache.stats()["total"]["misses"]["too_large"] == 4


def awkward_texts(cache):
    for unit in (" ", "?", "¿ ", '"', "\n ", "A1", "怎 ", "\u0301\u0316", "\u0301\u200b\u0316", "\uff9e\u0334", "²ﬁ"):
        text = f"É{unit * (MAX_TEXT_CHARS // 2 // len(unit))}x"
        assert [ask(cache, text, task="faq").source for _ in range(2)] == ["model", "exact"]


@pytest.mark.parametrize("scene", [bottomless_values, awkward_texts])
def test_no_input_runs_away(path, scene):
    in_child(on_a_budget, scene, path)
