import contextlib
import json
import random
import threading

import apsw
import pytest

from sqlitecache import StoreError
from sqlitecache._semantic.records import Record
from sqlitecache._stores import store_at

from .bots import SIMILAR, STORED, ask, semantic_hit

SECRET = "zebulon"


def on_disk(path):
    return b"".join(file.read_bytes() for file in path.parent.iterdir())


def query(path, sql):
    with contextlib.closing(store_at(path, create=False, patience=5)) as store, store.read() as db:
        return db.execute(sql).fetchall()


def test_a_scopes_words_and_vectors_leave_the_file_and_its_log(run_json, bot, path):
    scope, draw = f"customer-{SECRET}", random.Random(1)
    for _ in range(150):  # interleaved, so that pages split with the secret in them
        unlike_the_rest = " ".join(f"w{draw.getrandbits(40)}" for _ in range(8))
        ask(bot, f"{SECRET} {unlike_the_rest}", f"Dear {SECRET}", scope=scope)
        ask(bot, f"other {unlike_the_rest}", "x" * draw.randrange(900), scope="other")
    semantic_hit(bot, f"where is my parcel {SECRET}", scope=scope)
    bot.prune()  # writes the sample
    vectors = query(path, f"SELECT bits, sketch FROM examples WHERE question GLOB '{SECRET}*'")
    assert on_disk(path).count(vectors[0][0]) >= 2  # in its row, and in the index

    erased = run_json("erase", "--scope", scope)

    assert (erased["entries"], erased["examples"], erased["samples"]) == (151, 151, 1)
    remains = on_disk(path)
    assert SECRET.encode() not in remains
    assert not any(bits in remains or sketch[:200] in remains for bits, sketch in vectors)
    assert query(path, "SELECT count(*) FROM vectors") == query(path, "SELECT count(*) FROM entries") == [(150,)]


@pytest.mark.parametrize(
    ("question", "answer", "phrase"),
    [
        ("I am ZEBULON Pike", "ok", "zebulon  pike"),
        ("who am I", {"name": 'Zebulon "Zeb"\nPike'}, '"Zeb" Pike'),
        ("card 4111 1111", "ok", "41111111"),
        ("我叫 王 小明", "ok", "王小明"),
        ("Ｚｅｂ\u200bulon", "ok", "zebulon"),
        ("100% sure", "ok", "%"),
    ],
)
def test_matching_finds_a_phrase_however_it_was_typed(bot, question, answer, phrase):
    ask(bot, question, answer, answer_type="open")
    ask(bot, "something else", answer_type="open")
    assert bot.erase(matching=phrase) == 1
    assert [ask(bot, text, answer_type="open").source for text in ("something else", question)] == ["exact", "model"]


def test_matching_looks_in_the_providers_whole_reply(bot, path):
    ask(bot, "hello")
    with contextlib.closing(apsw.Connection(str(path))) as db:
        db.set_busy_timeout(5000)
        db.execute("UPDATE entries SET envelope = ?", (json.dumps({"thinking": "this is Zoë"}),))
    assert bot.erase(matching="zoë") == 1


def test_an_id_takes_the_question_asked_and_the_entry_that_answered(bot, path):
    _, hit = semantic_hit(bot)
    ask(bot, "something else")
    assert bot.erase(id=hit.id) == 1
    assert b"parcel" not in on_disk(path)
    assert b"something else" in on_disk(path)


def test_all_leaves_no_row_or_vector_and_old_paraphrases_miss(run, bot, path):
    semantic_hit(bot)
    for text in ("a b", "a c", "a d"):
        ask(bot, text, task="faq")
    assert "Would erase 4 entries" in run("erase", "--all", "--dry-run")
    assert "Erased 4 entries" in run("erase", "--all")
    for table in ("entries", "examples", "vectors", "answers", "learners", "served"):
        assert query(path, f"SELECT count(*) FROM {table}") == [(0,)]
    assert ask(bot, SIMILAR).source == "model"


def test_a_shared_answers_profile_forgets_the_question(cache, path):
    for text in ("where is it", "where is that", "where is this", f"where is {SECRET}"):
        ask(cache, text, "tracking")

    def profiles():
        return [Record.load(state).profile is not None for (state,) in query(path, "SELECT state FROM answers")]

    assert profiles() == [True]
    cache.erase(matching=SECRET)
    assert profiles() == [False]


def test_a_sample_still_in_a_bots_memory_is_never_written(run, bot, path):
    with bot.engine.meter.lock:  # holds back the bot's next write
        semantic_hit(bot, f"where is my parcel {SECRET}")
        run("erase", "--matching", SECRET)
    ask(bot, SIMILAR)
    bot.close()
    assert query(path, "SELECT question FROM served") == [(SIMILAR,)]


def test_a_model_call_under_way_is_not_stored(run, bot, path):
    called, erased = threading.Event(), threading.Event()

    def slow_model(_):
        called.set()
        erased.wait(30)
        return f"Dear {SECRET}"

    options = {"task": "classify", "model": "m", "scope": SECRET}
    caller = threading.Thread(target=bot.get_or_call, args=(SECRET, slow_model), kwargs=options)
    caller.start()
    called.wait(30)
    run("erase", "--scope", SECRET)
    erased.set()
    caller.join()
    assert SECRET.encode() not in on_disk(path)
    assert [ask(bot, STORED).source for _ in range(2)] == ["model", "exact"]


def test_it_fails_aloud_while_a_reader_keeps_the_old_pages(run, bot, path, monkeypatch):
    ask(bot, SECRET)
    monkeypatch.setattr("sqlitecache._stores.sqlite.corrections.SCRUB_PATIENCE", 0)
    monkeypatch.setattr(bot.engine.store, "_patience", 0.2)
    with contextlib.closing(apsw.Connection(str(path))) as reader:
        reader.execute("BEGIN; SELECT count(*) FROM entries").fetchall()
        with pytest.raises(StoreError, match="erase again"):
            bot.erase(matching=SECRET)
    monkeypatch.undo()
    run("erase", "--matching", SECRET)
    assert SECRET.encode() not in on_disk(path)


@pytest.mark.parametrize(
    "options", [{}, {"scope": " "}, {"matching": "\u200b "}, {"scope": "a", "all": True}, {"all": "no"}, {"id": "7"}]
)
def test_an_unclear_request_erases_nothing(bot, options):
    ask(bot, STORED)
    with pytest.raises((TypeError, ValueError)):
        bot.erase(**options)
    assert ask(bot, STORED).source == "exact"


def test_a_scope_may_be_a_number(bot):
    ask(bot, STORED, scope=4711)
    assert bot.erase(scope=4711) == 1


def test_an_erased_cache_can_be_filled_again_at_once(run, bot, tmp_path):
    ask(bot, STORED, answer_type="open")
    run("erase", "--all")
    sheet = tmp_path / "faq.csv"
    sheet.write_text("question,answer\nopening hours,nine to five\n")
    run("import", sheet, "--task", "classify")
    assert ask(bot, "opening hours", answer_type="open").value == "nine to five"


@pytest.mark.parametrize(
    ("written", "typed"),
    [
        ("4111-1111-1111-1111", "4111 1111 1111 1111"),
        ("4111111111111111", "4111-1111-1111-1111"),
        ("+44 (20) 7946.0958", "442079460958"),
        ("José Núñez", "Jose Nunez"),
        ("Jose Nunez", "JOSÉ NÚÑEZ"),
        ("Jean-Luc O’Neill", "jean luc oneill"),
        ("Søren Łukasz", "Soren Lukasz"),
        ("مُحَمَّد", "محمد"),
    ],
)
def test_matching_finds_a_name_or_a_number_however_it_is_punctuated(bot, written, typed):
    ask(bot, f"this is {written}, hello", answer_type="open")
    ask(bot, "something else", answer_type="open")
    assert bot.erase(matching=typed) == 1


@pytest.mark.parametrize("how", [{"all": True}, {"matching": SECRET}, {"scope": SECRET}])
def test_an_id_that_was_used_as_a_category_goes_and_its_counts_stay(bot, path, how):
    bot.expire(category=SECRET)
    ask(bot, "hello", category=SECRET)
    assert bot.erase(**how) == 1
    assert bot.stats()["total"]["requests"] == 1
    assert SECRET.encode() not in on_disk(path)
