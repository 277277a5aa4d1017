"""The size cap, eviction, upkeep and `prune`."""

import pytest

from ..helpers import BY_THRESHOLD, DAY, HOUR, ask, checked, is_cached, sql, wait_until

CAP = 1_000_000
LONG = "word " * 200


def used_bytes(path):
    pragmas = "pragma_page_count, pragma_freelist_count, pragma_page_size"
    return sql(path, f"SELECT (page_count - freelist_count) * page_size FROM {pragmas}")[0][0]


def fill(cache, count, name="q", **options):
    for n in range(count):
        ask(cache, f"{name}x{n} {name}y{n} {name}z{n}", LONG, **options)


def test_an_over_full_file_opens_and_is_trimmed_with_its_vectors(open_cache, path):
    with open_cache(policies=BY_THRESHOLD) as cache:
        fill(cache, 600, task="classify")
    assert used_bytes(path) > 1.5 * CAP
    open_cache(policies=BY_THRESHOLD, max_size=CAP)
    wait_until(lambda: used_bytes(path) <= CAP)
    found = checked(path)
    assert 50 < found.entries == found.vectors < 600


def test_a_flood_of_junk_does_not_push_out_popular_answers(open_cache, path, clock):
    cache, popular = open_cache(max_size=CAP), [f"popular {n}" for n in range(40)]
    for text in popular * 4:
        ask(cache, text, LONG, ttl=DAY)
    for wave in range(4):
        clock.now += 600
        fill(cache, 1000, f"junk{wave}", ttl=DAY)
        wait_until(lambda: used_bytes(path) <= CAP)
    assert [text for text in popular if not is_cached(cache, text)] == []


def test_one_off_parameters_do_not_fill_the_file(open_cache):
    with open_cache() as cache:
        for _ in range(3):
            ask(cache, "popular")
        for n in range(3000):
            ask(cache, "q", params={"conversation": n})
    cache = open_cache(max_size=CAP)
    cache.prune()
    assert is_cached(cache, "popular")
    assert cache.stats()["total"]["entries"] > 1000


def test_expired_entries_are_evicted_before_live_ones(open_cache, clock):
    with open_cache() as cache:
        fill(cache, 50, "lasting", ttl=DAY)
        clock.now += 60
        fill(cache, 1500, "brief", ttl=60)
    clock.now += 60
    cache = open_cache(max_size=CAP)
    cache.prune()
    assert cache.stats()["total"]["entries"] == 50


def test_expired_entries_go_with_no_operator(cache, path, clock):
    fill(cache, 300, ttl=60)
    for hour in range(4):
        clock.now += HOUR
        ask(cache, f"at {hour}", ttl=DAY)
    wait_until(lambda: checked(path).entries == 4)


def test_an_idle_bot_removes_expired_entries_once_its_clock_has_been_steady(cache, path, clock, monkeypatch):
    monkeypatch.setattr("sqlitecache._stores.sqlite.upkeep._STEADY_FOR", 0.5)
    ask(cache, "q", ttl=60)
    clock.now += DAY
    wait_until(lambda: checked(path).entries == 0)


@pytest.mark.parametrize(("task", "max_size"), [("notes", 10**9), ("classify", CAP)], ids=["by expiry", "by the cap"])
def test_a_month_of_churn_levels_off(open_cache, path, clock, monkeypatch, task, max_size):
    monkeypatch.setattr("sqlitecache._engine.housekeeper._WORK_PER_TICK", 60)  # a loaded machine does as much
    sizes = []
    for day in range(30):
        with open_cache(policies=BY_THRESHOLD, max_size=max_size) as cache:
            fill(cache, 60, f"day{day}", task=task)
        sizes.append(path.stat().st_size)
        clock.now += DAY
    assert sizes[-1] <= 1.2 * sizes[9]
    assert checked(path).entries >= 30


def test_prune_gives_space_back_and_keeps_what_is_live(open_cache, path):
    cache = open_cache(policies=BY_THRESHOLD)
    fill(cache, 1200, task="classify", category="old")
    ask(cache, "card lost", task="classify")
    full = used_bytes(path)
    cache.expire(category="old")
    cache.prune()
    assert sum(file.stat().st_size for file in path.parent.iterdir()) < full / 5
    assert ask(cache, "lost card", task="classify").source == "semantic"
    assert checked(path)[1:] == (1, 1)


def test_what_one_off_prompts_teach_is_evicted_before_answers(open_cache, path):
    with open_cache() as cache:
        for text in ["popular"] * 3:
            ask(cache, text)
        for n in range(200):
            for text in ("card lost", "pin blocked"):
                ask(cache, text, "label", task="classify", params={"prompt": n})
    cache = open_cache(max_size=CAP)
    cache.prune()
    assert used_bytes(path) <= CAP
    assert is_cached(cache, "popular")
    assert cache.stats()["total"]["entries"] > 50


def test_small_tasks_take_little_room_and_their_statistics_count_toward_the_cap(open_cache, path):
    with open_cache() as cache:
        for n in range(150):
            ask(cache, "card lost", "label", task=f"task {n}", answer_type="label")
    assert used_bytes(path) <= CAP
    with open_cache() as cache:
        for n in range(30_000):
            ask(cache, "q", category=f"conversation {n}", ttl=0)
    cache = open_cache(max_size=CAP)
    cache.prune()
    assert used_bytes(path) <= CAP
    assert cache.stats()["total"]["entries"] == 150
