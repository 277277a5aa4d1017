import pytest

from ..helpers import BY_THRESHOLD, HOUR, ask, wait_until


def test_every_request_is_counted_once_under_its_task(ask, open_cache):
    cache = open_cache(policies=BY_THRESHOLD)
    for text in ("card lost", "Card lost?", "card lost", "lost card"):
        ask(cache, text, task="classify")
    for _ in range(2):
        ask(cache, "asdf", "UNANSWERABLE")
    with pytest.raises(ZeroDivisionError):
        ask(cache, "q", lambda _: 1 / 0)
    names = ("requests", "exact", "semantic", "negative", "shared", "model_calls", "model_errors", "entries")
    running = cache.stats()
    cache.close()
    for stats in (running, open_cache().stats()):
        assert [stats["tasks"]["classify"][name] for name in names] == [4, 2, 1, 0, 0, 1, 0, 1]
        assert [stats["total"][name] for name in names] == [7, 2, 1, 1, 0, 3, 1, 2]
        assert stats["total"]["saved"] == 4 / 7
        assert 0 < stats["total"]["p50_ms"] <= stats["total"]["p95_ms"]


def test_misses_say_why(ask, open_cache, clock):
    cache = open_cache(policies=BY_THRESHOLD)
    ask(cache, "q", task="classify", ttl=HOUR)
    ask(cache, "q", task="classify", prompt_version=2)
    clock.now += HOUR
    cache.report_wrong(ask(cache, "q", task="classify").id)
    ask(cache, "q", task="classify")
    ask(cache, "q", task="classify", answer_type="personal")
    misses = {why: n for why, n in cache.stats()["total"]["misses"].items() if n}
    assert misses == {"new": 1, "changed": 1, "expired": 1, "complained": 1, "gate": 1}


def test_a_running_bots_figures_reach_the_file_by_themselves(open_cache):
    bot, watcher = open_cache(), open_cache()
    ask(bot, "q")
    wait_until(lambda: watcher.stats()["total"]["requests"] == 1)


def test_an_unused_cache_has_figures_too(cache):
    assert cache.stats()["tasks"] == {}
    assert (cache.stats()["total"]["saved"], cache.stats()["total"]["p95_ms"]) == (0, None)
