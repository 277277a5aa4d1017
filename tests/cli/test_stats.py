import pytest

from .bots import STORED, ask, semantic_hit


def test_it_counts_each_tier_as_the_library_does(run, run_json, bot):
    semantic_hit(bot)
    ask(bot, STORED)
    ask(bot, "gibberish", "UNANSWERABLE", task="faq")
    ask(bot, "gibberish", task="faq")
    figures = bot.stats()
    bot.close()
    assert run_json("stats") == figures
    total = next(line for line in run("stats").splitlines() if line.startswith("total"))
    assert total.split()[:9] == ["total", "5", "1", "1", "1", "0", "2", "60.0%", "2"]


def test_since_and_task_narrow_the_figures(run_json, record):
    record(hours_ago=30, exact=100)
    record(hours_ago=2, exact=10)
    record("faq", new=1)
    assert run_json("stats")["total"]["requests"] == 111
    assert run_json("stats", "--since", "24h")["total"]["requests"] == 11
    assert run_json("stats", "--since", "1h30m", "--task", "classify")["total"]["requests"] == 10


def test_since_includes_a_day_whose_hours_have_been_merged(run, run_json, record):
    record(hours_ago=5 * 24 - 1, exact=7)
    run("prune")
    assert run_json("stats", "--since", "5d")["total"]["requests"] == 7


def test_an_unknown_task_gets_the_known_ones_but_a_quiet_one_is_no_error(run, record):
    record("faq", hours_ago=30, exact=1)
    assert "'faq'" in run("stats", "--task", "fqa", exit_code=1)
    assert "No requests since" in run("stats", "--task", "faq", "--since", "1h")


def test_by_category(run, run_json, cache):
    for text, category in [("a", "refunds"), ("a", "refunds"), ("b", None)]:
        ask(cache, text, category=category)
    cache.close()
    categories = run_json("stats", "--by-category")["tasks"]["classify"]["categories"]
    assert {name: (row["saved"], row["entries"]) for name, row in categories.items()} == {
        "refunds": (0.5, 1),
        "": (0, 1),
    }
    assert "  refunds" in run("stats", "--by-category")


def test_it_says_why_requests_missed(run, bot, clock):
    ask(bot, "hello")
    clock.now += 86400
    ask(bot, "hello")
    ask(bot, "hello", model="newer")
    bot.close()
    assert "new 1, expired 1, model or prompt changed 1" in run("stats")


def test_the_wrong_rate_pools_audits_and_reviews_beside_the_budget(run, run_json, cache, record):
    ask(cache, "hello")
    record(audit_right=89, audit_wrong=1, review_right=9, review_wrong=1, complaint=50)
    figures = run_json("stats")["tasks"]["classify"]
    assert figures["wrong_rate"] == 0.02
    assert figures["wrong_rate_interval"] == pytest.approx([0.0055, 0.07], abs=1e-4)
    assert "classify 2.0% 0.6–7.0% 1.0% 1 of 90 1 of 10 50" in " ".join(run("stats").split())


def test_still_learning_is_said_until_a_semantic_hit_and_again_after_a_change(run, record):
    record(hours_ago=9, learning=50)
    assert "is still learning" in run("stats")
    record(hours_ago=8, semantic=5, learning=5)
    assert "is still learning" not in run("stats")
    record(learning=50)
    assert "is still learning" in run("stats")


def test_faults_are_shown(run, record):
    record(unavailable=3, file_fault=3)
    assert "the cache file failed 3 times" in run("stats")


def test_it_says_what_was_not_shared_and_how_to_declare_it(run, bot):
    ask(bot, "tracking number please", "It is JD014600003828.", task="faq")
    bot.close()
    shown = run("stats")
    assert "faq: 1 answer looked personal or held rare details" in shown
    assert "answer_type=" in shown
