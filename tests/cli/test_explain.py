import pytest

from .bots import LOOSE, SIMILAR, STORED, ask, semantic_hit


@pytest.fixture
def bot(open_cache, named_embedder):
    return open_cache(policies=LOOSE, embedder="words")


@pytest.fixture
def explain(run_json):
    return lambda text, *options, task="classify": run_json("explain", text, "--task", task, *options)


def failed(explained):
    return [check["name"] for check in explained["checks"] if check["passed"] is False]


@pytest.mark.parametrize(
    ("text", "source"),
    [(STORED.upper(), "exact"), (SIMILAR, "semantic"), ("gibberish", "negative"), ("cancel my order", "model")],
)
def test_it_predicts_the_bot_without_its_parameters_being_retyped(explain, bot, text, source):
    options = {"prompt_version": "7", "params": {"temperature": 0}}
    ask(bot, STORED, "tracking", **options)
    ask(bot, "gibberish", "UNANSWERABLE", **options)
    explained, result = explain(text), ask(bot, text, **options)
    assert explained["source"] == result.source == source
    assert explained["id"] == (None if source == "model" else result.id)
    assert explained["normalized"] == text.lower()


def test_it_reaches_a_decorated_function(explain, bot):
    bot.cached(task="classify", model="m")(lambda text: "tracking")(STORED)
    assert explain(SIMILAR)["entry"]["answer"] == "tracking"


def test_it_shows_the_nearest_questions_and_the_gate_that_closed(run, explain, bot):
    ask(bot, STORED, "tracking")
    ask(bot, "cancel my order", "cancel")
    explained = explain("where is the shop")
    assert [near["question"] for near in explained["nearest"]] == [STORED, "cancel my order"]
    assert failed(explained) == ["exact entry", "task rule (threshold)"]
    assert "below the threshold" in run("explain", "where is the shop", "--task", "classify")


def test_a_complaint_shows(explain, bot):
    bot.report_wrong(semantic_hit(bot)[1].id)
    explained = explain(SIMILAR)
    assert (explained["source"], explained["entry"]) == ("model", None)
    assert "complaints" in failed(explained)


def test_it_says_when_a_task_is_still_learning(explain, bot):
    ask(bot, STORED, task="faq")
    assert "still learning" in explain(SIMILAR, task="faq")["reason"]


def test_a_personal_answer_needs_its_scope(explain, bot):
    ask(bot, STORED, answer_type="personal", scope="ana")
    assert explain(STORED, "--scope", "ana")["source"] == "exact"
    assert "only inside a scope" in explain(STORED)["reason"]
    assert "answer type" in failed(explain(SIMILAR, "--scope", "ana"))


def test_it_does_not_guess_for_an_embedder_that_only_the_bot_has(explain, open_cache):
    ask(open_cache(policies=LOOSE), STORED)
    explained = explain(SIMILAR)
    assert explained["source"] == "unknown"
    assert "own embedder" in explained["caveats"][0]


def test_several_routes_are_listed_to_choose_from(run, explain, bot):
    ask(bot, STORED, model="old")
    ask(bot, "hello", model="new")
    assert len(run("explain", STORED, "--task", "classify", exit_code=1).splitlines()) == 3
    assert explain(STORED, "--model", "old")["source"] == "exact"
