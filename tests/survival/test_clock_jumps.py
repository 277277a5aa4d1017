import pytest

from ..helpers import BY_THRESHOLD, DAY, HOUR, ask, is_cached

YEAR = 365 * DAY


@pytest.mark.parametrize("jump", [YEAR, 2 * DAY, -YEAR])
def test_a_jump_and_back_loses_nothing(open_cache, clock, jump):
    with open_cache(policies=BY_THRESHOLD) as cache:
        ask(cache, "card lost", task="classify")
        clock.now += jump
        assert not is_cached(cache, "card lost", task="classify")
    with open_cache() as restarted:  # closing runs the upkeep
        ask(restarted, "during the jump")
    clock.now -= jump
    cache = open_cache(policies=BY_THRESHOLD)
    assert [ask(cache, text, task="classify").source for text in ("card lost", "lost card")] == ["exact", "semantic"]
    assert cache.stats()["tasks"]["classify"]["requests"] == 4


def test_an_answer_stored_while_the_clock_was_ahead_does_not_last_for_ever(cache, clock):
    clock.now += YEAR
    ask(cache, "q", "from the future")
    clock.now -= YEAR
    assert [ask(cache, "q", "current").value for _ in range(2)] == ["current"] * 2


@pytest.mark.parametrize("jump", [YEAR, HOUR, -YEAR])
def test_what_is_expired_during_a_jump_stays_expired(open_cache, clock, jump):
    cache = open_cache(policies=BY_THRESHOLD)
    ask(cache, "card lost", task="classify")
    clock.now += jump
    cache.expire(task="classify")
    clock.now -= jump
    assert not any(is_cached(cache, text, task="classify") for text in ("card lost", "lost card"))


def test_a_small_correction_costs_no_hits(cache, clock):
    ask(cache, "q")
    clock.now -= 30
    assert is_cached(cache, "q")
