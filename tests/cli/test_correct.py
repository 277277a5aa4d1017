import pytest

from .bots import SIMILAR, STORED, ask, semantic_hit


def test_expire_ends_a_category_in_a_running_bot(run, bot):
    semantic_hit(bot, category="shipping")
    ask(bot, "refund", category="refunds")
    assert run("expire", "--category", "shipping", "--dry-run") == "Would expire 1 entry.\n"
    assert ask(bot, STORED).source == "exact"
    assert run("expire", "--category", "shipping") == "Expired 1 entry.\n"
    assert [ask(bot, text).source for text in (SIMILAR, "refund")] == ["model", "exact"]


def test_expire_in_sets_a_deadline(run_json, bot, clock):
    stored = ask(bot, "hello")
    assert run_json("expire", "--id", stored.id, "--in", "4h")["entries"] == 1
    clock.now += 4 * 3600 - 1
    assert ask(bot, "hello").source == "exact"
    clock.now += 1
    assert ask(bot, "hello").source == "model"


def test_an_unknown_category_gets_the_known_ones_but_an_emptied_one_is_no_error(run, bot):
    ask(bot, "hello", category="refunds")
    bot.close()
    assert "'refunds'" in run("expire", "--category", "refund", exit_code=1)
    run("expire", "--category", "refunds")
    run("prune")
    assert run("expire", "--category", "refunds") == "Expired 0 entries.\n"


def test_list_filters_and_puts_the_newest_first(run_json, cache, clock):
    for text, ttl in [("old", 999), ("ended", 1), ("new", 999)]:
        ask(cache, text, category="refunds", ttl=ttl)
        clock.now += 5
    ask(cache, "other")

    def questions(*options):
        return [entry["question"] for entry in run_json("list", "--category", "refunds", *options)["entries"]]

    assert questions() == ["new", "old"]
    assert questions("--all", "--limit", 2) == ["new", "ended"]


def test_show_traces_a_semantic_hit_even_after_its_entry_has_gone(run, run_json, bot, clock, record):
    stored, hit = semantic_hit(bot)
    bot.close()
    assert SIMILAR in run("show", stored.id)
    assert all(text in run("show", hit.id) for text in (SIMILAR, STORED, stored.id, "tracking"))
    clock.now += 5 * 86400
    for hours_ago in range(3):
        record(hours_ago=hours_ago, new=1)
    run("prune")
    assert run_json("list", "--all")["entries"] == []
    entry = run_json("show", hit.id)["entry"]
    assert (entry["question"], entry["live"]) == (STORED, False)


@pytest.mark.parametrize(("result_id", "cause"), [("12", "is not an id"), ("0" * 24, "has nothing under")])
def test_show_names_what_is_wrong_with_an_id(run, cache, result_id, cause):
    assert cause in run("show", result_id, exit_code=1)


def test_wrong_stops_the_answer_and_counts_once(run, bot):
    stored, hit = semantic_hit(bot)
    assert stored.id in run("wrong", hit.id)
    assert "Reported before" in run("wrong", hit.id)
    assert [ask(bot, text).source for text in (SIMILAR, STORED)] == ["model", "exact"]
    assert bot.stats()["total"]["complaints"] == 1


@pytest.mark.parametrize("keys", ["r?sW", "wrong\nskip\nRight\n"])
def test_review_verdicts_feed_the_wrong_rate_and_are_asked_for_once(run, run_json, bot, keys):
    for word in ("now", "please", "then"):
        semantic_hit(bot, f"where is my parcel {word}")
    bot.close()
    assert "1 right, 1 wrong" in run("review", keys=keys)
    figures = run_json("stats")["total"]
    assert (figures["reviews"], figures["wrong_rate"], figures["complaints"]) == (2, 0.5, 0)
    assert len(run_json("review")["hits"]) == 1


@pytest.mark.parametrize(("keys", "source"), [("w", "model"), ("r", "semantic"), ("q", "semantic"), ("", "semantic")])
def test_only_a_wrong_verdict_stops_an_answer(run, bot, keys, source):
    semantic_hit(bot)
    bot.prune()  # writes the sample
    output = run("review", keys=keys)
    assert all(text in output for text in (SIMILAR, STORED, "tracking"))
    assert ask(bot, SIMILAR).source == source


def test_prune_evicts_only_when_given_a_size(run_json, cache, path, monkeypatch):
    for number in range(60):
        ask(cache, f"question {number}", "x" * 50_000, task="summarize")
    cache.close()
    monkeypatch.setattr("sqlitecache._engine.housekeeper.DEFAULT_MAX_SIZE", 1_000_000)
    run_json("prune")
    assert run_json("stats")["total"]["entries"] == 60
    assert run_json("prune", "--max-size", "2MB")["bytes_after"] <= 2_000_000
    assert 0 < run_json("stats")["total"]["entries"] < 60


def test_warm_loads_the_bots_embedder_and_creates_no_file(run, open_cache, path, named_embedder):
    assert "MiniLM" in run("warm")
    assert not path.exists()
    ask(open_cache(embedder="the-bots"), "hello")
    named_embedder.clear()
    run("warm")
    assert named_embedder == ["the-bots"]


def test_warm_fails_in_one_line(run, monkeypatch):
    def load(_):
        raise RuntimeError("no\nnetwork")

    monkeypatch.setattr("sqlitecache._semantic.onnx_model.OnnxEmbedder.load", load)
    assert run("warm", "--embedder", "e", exit_code=1) == "Error: the embedder 'e' could not be loaded: no network\n"


def test_a_complaint_can_be_withdrawn(run, run_json, bot):
    result = ask(bot, STORED)
    run("wrong", result.id)
    assert "Withdrawn" in run("wrong", result.id, "--withdraw")
    assert run_json("wrong", result.id, "--withdraw") == {"id": result.id, "withdrawn": False}
    assert [ask(bot, STORED).source for _ in range(2)] == ["model", "exact"]
