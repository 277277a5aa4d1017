import re

import pytest

from sqlitecache import Policy
from sqlitecache._stores import StoreError
from sqlitecache._stores.sqlite import entries

from ..fakes import WordEmbedder
from ..helpers import BY_THRESHOLD, DAY, ask, checked, is_cached
from ..integrations.bots import Bot
from ..integrations.provider import serving

QUESTION, ANSWER = "How do refunds work for orders from the shop?", "Send it back."
PARAPHRASE = "Please, how do refunds work for orders from the shop?"
FAQ = f"question,answer,category\n{QUESTION},{ANSWER},refunds\nWhen do you open?,At nine.,hours\n"


@pytest.fixture
def faq(write):
    return write(FAQ)


def test_imported_answers_serve_repeats_and_paraphrases_until_they_expire(load, faq, open_bot, clock, path):
    assert "Live until 2027-01-22 08:00 UTC" in load(faq)
    assert checked(path)
    bot = open_bot(policies=BY_THRESHOLD)
    assert bot.stats()["total"]["requests"] == 0
    hits = [ask(bot, text, task="faq") for text in (QUESTION.upper(), PARAPHRASE)]
    assert [(hit.source, hit.value) for hit in hits] == [("exact", ANSWER), ("semantic", ANSWER)]
    assert bot.expire(category="hours") == 1
    clock.now += 7 * DAY
    assert not is_cached(bot, QUESTION, task="faq")


def test_it_reaches_a_decorated_function_with_its_policy(run, faq, open_bot, clock):
    @open_bot(policies={"help": Policy(answer_type="factual", semantic="threshold", ttl=60)}).cached(
        task="help", model="big", prompt_version=7, params={"temperature": 0}
    )
    def answer(text):
        return "from the model"

    answer("hello")
    assert "a decorated function, as the bot calls it" in run("import", faq, "--task", "help")
    assert answer(PARAPHRASE) == ANSWER
    clock.now += 60
    assert answer(QUESTION) == "from the model"


def test_the_turns_of_a_chat_do_not_hide_the_usual_route(run, faq, open_bot):
    bot = open_bot()
    for text, history in [("a", []), ("b", []), ("yes", ["a"]), ("no", ["b"])]:
        ask(bot, text, task="faq", params={"history": history})
    run("import", faq, "--task", "faq")
    assert is_cached(bot, QUESTION, task="faq", params={"history": []})


def test_two_routes_are_listed_to_pick_from(run, faq, open_bot):
    bot = open_bot()
    for text, version in [("a", 1), ("b", 1), ("c", 2)]:
        ask(bot, text, task="faq", prompt_version=version)
    choices = run("import", faq, "--task", "faq", exit_code=1)
    run("import", faq, "--task", "faq", "--route", re.search(r"(\w+)  model 'm', prompt version '2'", choices)[1])
    assert [is_cached(bot, QUESTION, task="faq", prompt_version=version) for version in (1, 2)] == [False, True]


def test_it_says_when_the_keys_may_not_be_the_bots(run, load, faq, open_bot):
    assert "pass --model" in run("import", faq, "--task", "faq", exit_code=1)
    assert "No bot has stored" in load(faq, "--params", '{"temperature": 0}')
    assert "No bot has stored" in load(faq)  # an import is no bot
    bot = open_bot()
    assert is_cached(bot, QUESTION, task="faq", params={"temperature": 0})
    ask(bot, "hello", task="faq", model="other", scope="ana")
    assert "The bot uses model 'other'" in load(faq)
    assert "passes a scope" in run("import", faq, "--task", "faq")


def test_a_bots_own_embedder_leaves_exact_repeats(load, faq, cache, named_embedder):
    ask(cache, "hello", task="faq")
    assert "its own embedder" in load(faq)
    assert is_cached(cache, QUESTION, task="faq")
    assert not named_embedder


def test_rows_that_the_gates_stop_are_named_and_left_out(load, write, stored):
    output = load(
        write(
            "question,answer,answer_type,valid_until,scope\n"
            "Fee?,Four,,2020-01-01\nFee?,Five\nfee,Five\nMy order?,Sent,Personal\nMy balance?,7,personal,,ana\n"
            "Why?,UNANSWERABLE: no idea\n"
        )
    )
    assert stored() == {"Fee?": "Five", "My balance?": "7"}
    assert stored("scope")["My balance?"] == "ana"
    for said in ("(2): its valid_until has", "(4): another row", "(5): it is personal", "(7): its answer is UNANS"):
        assert said in output


def test_a_personal_task_cannot_be_loosened_by_a_sheet(load, write, open_bot):
    ask(open_bot(policies={"faq": Policy(answer_type="personal")}), "hello", task="faq", scope="ana")
    assert "personal and has no scope" in load(write("question,answer,answer_type\na,b,factual\n"), exit_code=1)


def test_a_task_with_no_lifetime_needs_a_ttl(run, faq, open_bot):
    command = ("import", faq, "--task", "reply", "--model", "m")
    assert "--ttl" in run(*command, exit_code=1)
    run(*command, "--ttl", "1h")
    assert is_cached(open_bot(), QUESTION, task="reply")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("Why?, ,", "row 4: the answer is empty"),
        (",Because,", "row 4: the question is empty"),
        ("when do you open,At ten.,hours", "row 4: it has the question of row 3 with another answer"),
        ("when do you open,At nine.,shop", "row 4: it has the question of row 3 with another category"),
    ],
)
def test_one_bad_row_stops_them_all(load, write, cache, stored, row, message):
    assert message in load(write(f"{FAQ}{row}\n"), exit_code=1)
    assert stored() == {}


def test_the_operator_can_say_which_duplicate_wins(load, write, stored):
    file = write("question,answer\na,1\na,2\n")
    load(file, "--duplicates", "first")
    assert stored() == {"a": "1"}
    assert "1 replaced" in load(file, "--duplicates", "last")
    assert stored() == {"a": "2"}


def test_a_fault_while_writing_leaves_nothing(load, faq, stored, monkeypatch):
    put = entries.put

    def failing(db, entry):
        if entry.category == "hours":
            raise StoreError("the disk is full")
        put(db, entry)

    monkeypatch.setattr(entries, "put", failing)
    assert "the disk is full" in load(faq, exit_code=1)
    assert stored() == {}


def test_a_failing_embedder_stops_it_unless_none_is_wanted(load, faq, stored, monkeypatch):
    monkeypatch.setattr(WordEmbedder, "embed", lambda *_: 1 / 0)
    assert "--exact-only" in load(faq, exit_code=1)
    assert stored() == {}
    assert "2 can serve exact repeats only" in load(faq, "--exact-only")


def test_it_embeds_in_one_batch_while_others_write_and_obeys_their_orders(load, faq, cache, stored, monkeypatch):
    embed, batches = WordEmbedder.embed, []

    def expire_meanwhile(embedder, texts):
        batches.append(len(texts))
        cache.expire(category="refunds")
        return embed(embedder, texts)

    monkeypatch.setattr(WordEmbedder, "embed", expire_meanwhile)
    load(faq)
    assert batches == [2]
    assert stored() == {"When do you open?": "At nine."}


def test_an_answer_that_was_reported_wrong_does_not_come_back(load, faq, open_bot):
    bot = open_bot()
    bot.report_wrong(ask(bot, QUESTION, ANSWER, task="faq").id)
    assert "(2): its answer was reported wrong" in load(faq)
    assert not is_cached(bot, QUESTION, task="faq")


def test_categories_that_only_look_alike_are_pointed_out(load, write, cache):
    ask(cache, "hello", category="Refunds")
    output = load(write(f"{FAQ}Sundays?,No.,Hours\n"))
    assert "'Hours' and 'hours' are different" in output
    assert "'Refunds' and 'refunds' are different" in output


def test_a_dry_run_makes_nothing(load, faq, path):
    assert "Would import 2 answers" in load(faq, "--dry-run")
    assert not path.exists()


@pytest.mark.parametrize("api", ["chat", "messages"])
def test_it_reaches_a_wrapped_client(run, faq, open_bot, api):
    with serving() as provider:
        bot = Bot(api, provider).wrap(open_bot())
        with bot.bare:
            bot.ask("hello", system="Be brief.")
            run("import", faq, "--task", "faq")
            assert bot.ask(QUESTION, system="Be brief.").text == ANSWER
