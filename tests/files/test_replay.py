import random
from collections import Counter

import pytest

from sqlitecache import Policy

from ..fakes import WordEmbedder
from ..helpers import BY_THRESHOLD, DAY, ask, is_cached

TOPICS = {"refund": "refund money back return", "card": "card lost stolen block", "hours": "open hours shop today"}
FILLERS = [
    "please",
    "kindly",
    "hello",
    "thanks",
    "now",
    "again",
    "quickly",
    "maybe",
    "really",
    "just",
    "friend",
    "team",
]
QUESTION = "how do refunds work for orders from the shop"


def traffic(size, seed=0):
    rng = random.Random(seed)
    labels = rng.choices(list(TOPICS), k=size)
    return [{"text": f"{TOPICS[label]} {' '.join(rng.sample(FILLERS, 3))}", "label": label} for label in labels]


def test_its_figures_are_those_of_a_real_cache(run_json, write, open_cache):
    rows = [row | {"label": "odd"} if number % 7 == 0 else row for number, row in enumerate(traffic(120))]
    bot, seen = open_cache(policies={"classify": Policy(semantic="threshold", threshold=0.8)}), Counter()
    for row in random.Random(3).sample(rows, len(rows)):
        result = ask(bot, row["text"], row["label"], task="classify")
        seen.update({result.source: 1, "wrong": result.source == "semantic" and result.value != row["label"]})
    figures = run_json("replay", write(rows), "--mode", 0.8, "--seed", 3)["tasks"]["classify"]["modes"]["0.8"]
    assert seen["wrong"]
    assert [figures[name] for name in ("exact", "semantic", "model_calls", "wrong")] == [
        seen[name] for name in ("exact", "semantic", "model", "wrong")
    ]


def test_all_modes_share_one_batch_and_no_cache_is_left(run, write, path, monkeypatch):
    embed, batches = WordEmbedder.embed, []
    monkeypatch.setattr(WordEmbedder, "embed", lambda self, texts: batches.append(texts) or embed(self, texts))
    rows = traffic(5)
    output = run("replay", write(rows))
    assert batches == [[row["text"] for row in rows]]
    assert all(f"\n{mode} " in output for mode in ("verified", 0.88, 0.92, 0.98))
    assert "still learning" in output
    assert not path.exists()


def test_figures_come_for_each_task_and_language(run_json, write):
    log = "task,lang,question,answer\nfaq,en,hi,Hello\nfaq,EN,Hi!,Hello\nfaq,es,hola,UNANSWERABLE\nfaq,es,hola,x\n"
    figures = run_json("replay", write(f"{log}chat,en,hi,Hey\nchat,en,hi,\n"), "--mode", "off")
    languages = figures["tasks"]["faq"]["languages"]
    assert (languages["en"]["off"]["exact"], languages["es"]["off"]["negative"]) == (1, 1)
    assert figures["tasks"]["chat"]["modes"]["off"]["saved"] == 0
    assert figures["total"]["off"]["saved"] == 2 / 5
    assert figures["skipped"] == [{"reason": "the answer is empty", "count": 1, "rows": [7]}]


def test_languages_are_guessed_when_the_log_has_none(run_json, write):
    log = write("text,label\nWhere is the order that I placed last week?,a\nฉันต้องการคืนสินค้า,b\n")
    assert list(run_json("replay", log, "--mode", "off")["tasks"]["classify"]["languages"]) == ["en", "th"]


def test_answers_expire_by_the_logs_own_times(run_json, write):
    log = write("text,label,date,time\nhi,a,2026-03-03,09:00\nhi,a,2026-03-01,09:00\nhi,a,2026-03-01,18:00\n")
    assert run_json("replay", log, "--mode", "off")["total"]["off"]["exact"] == 1
    assert run_json("replay", log, "--mode", "off", "--ttl", "3d")["total"]["off"]["exact"] == 2


@pytest.mark.parametrize(
    ("second", "labels", "wrong"),
    [
        ("You have 30 days to send the item back to our shop!", (None, None), 0),
        ("You have 14 days to send the item back to our shop.", (None, None), 1),
        ("Something else entirely.", ("refund", "refund"), 0),
        ("Something else entirely.", ("refund", "exchange"), 1),
    ],
)
def test_free_text_is_judged_by_its_label_or_else_as_the_cache_judges(run_json, write, second, labels, wrong):
    rows = [
        {"question": QUESTION, "answer": "You have 30 days to send the item back to our shop.", "label": labels[0]},
        {"question": f"please {QUESTION}", "answer": second, "label": labels[1]},
    ]
    figures = run_json("replay", write(rows), "--mode", 0.9)["tasks"]["faq"]["modes"]["0.9"]
    assert (figures["semantic"], figures["wrong"]) == (1, wrong)


def test_a_failing_embedder_gives_no_figures(run, write, monkeypatch):
    monkeypatch.setattr(WordEmbedder, "embed", lambda *_: 1 / 0)
    assert "division by zero" in run("replay", write(traffic(3)), exit_code=1)


@pytest.mark.parametrize(
    ("options", "exit_code", "cause"),
    [
        ("--mode fast", 2, "not verified, off"),
        ("--mode 88", 1, "from -1 to 1"),
        ("--max-error 2", 1, "share below 1"),
        ("--serve", 2, "need --into"),
        ("--into x.db --mode off", 2, "leave out --mode"),
    ],
)
def test_a_bad_option_is_one_line(run, write, options, exit_code, cause):
    (line,) = run("replay", write(traffic(1)), *options.split(), exit_code=exit_code).splitlines()
    assert cause in line


def semantic_hits(bot, rows, **options):
    return sum(ask(bot, row["text"], row["label"], **options).source == "semantic" for row in rows)


def test_warming_reaches_the_bots_route_and_leaves_its_figures_alone(run, write, open_bot, path):
    bot, route = open_bot(), {"task": "classify", "params": {"temperature": 0}}
    ask(bot, "hello", "greeting", **route)
    assert "as the bot calls it" in run("replay", write(traffic(250)), "--into", path)
    assert bot.stats()["total"]["requests"] == 1
    assert semantic_hits(bot, traffic(20, seed=1), **route) >= 10
    assert semantic_hits(bot, traffic(20, seed=1), task="classify") < 10


def test_written_answers_teach_but_are_served_only_once_the_model_repeats_them(run, write, open_bot, path):
    rows = [{"question": row["text"], "answer": row["label"]} for row in traffic(250)]
    assert "0 answers can be served" in run("replay", write(rows), "--into", path, "--model", "m")
    bot = open_bot()
    assert not any(is_cached(bot, row["question"], task="faq") for row in rows[:20])
    assert semantic_hits(bot, traffic(20, seed=1), task="faq") >= 8


def test_served_answers_live_for_what_is_left_of_their_lifetime(run, write, open_bot, path, clock):
    rows = [{"question": f"{days} days", "answer": "a", "time": clock.now - days * DAY} for days in (6, 8)]
    run("replay", write(rows), "--into", path, "--model", "m", "--serve")
    bot = open_bot()
    assert [is_cached(bot, row["question"], task="faq") for row in rows] == [True, False]
    clock.now += DAY
    assert not is_cached(bot, "6 days", task="faq")


def test_warming_leaves_out_what_is_personal_or_the_bot_has_settled(run, write, open_bot, path, stored):
    bot = open_bot(policies=BY_THRESHOLD)
    ask(bot, "fee", "five", task="faq")
    bot.expire(id=ask(bot, "hours", "nine", task="faq").id)
    log = "question,answer,answer_type\nfee,four\nhours,nine\nmy order,sent,personal\n"
    log += "my order,lost\npostcode,08001,factual\n"
    run("replay", write(log), "--into", path, "--serve")
    assert stored() == {"fee": "five", "postcode": "08001"}


@pytest.mark.parametrize(
    ("cache_options", "scope", "cause"),
    [
        ({"embedder": WordEmbedder()}, None, "own embedder"),
        ({"embedder": None, "policies": {"classify": Policy(same_answer=str.__eq__)}}, None, "own same_answer"),
        ({"embedder": None}, "ana", "no scope column"),
    ],
)
def test_warming_is_refused_where_it_could_not_act_as_the_bot(
    run, write, open_cache, path, cache_options, scope, cause
):
    ask(open_cache(**cache_options), "hello", task="classify", scope=scope)
    assert cause in run("replay", write(traffic(3)), "--into", path, exit_code=1)
