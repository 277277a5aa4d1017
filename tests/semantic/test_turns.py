"""Negations, opposites, other kinds of question and retractions, on the real embedder. All are model-labelled."""

import json
from pathlib import Path

import pytest

from sqlitecache import Cache, Policy

from ..fakes import Clock
from .traffic import QUESTIONS, ask, replay

CASES = list(map(json.loads, (Path(__file__).parents[1] / "cases" / "turns.jsonl").read_bytes().splitlines()))
TASKS = ("classify", "faq")


@pytest.fixture(scope="module")
def is_served(tmp_path_factory, real):
    """Whether the last question gets the answer of those before it, with nothing but the guards in its way."""
    path = tmp_path_factory.mktemp("loose") / "c.db"

    def by_threshold(threshold):
        policies = dict.fromkeys(TASKS, Policy(semantic="threshold", threshold=threshold))
        return Cache(path, embedder=real, clock=Clock(), policies=policies)

    with by_threshold(1) as strict, by_threshold(-1) as loose:

        def is_served(task, *questions):
            options = {"task": task, "scope": "|".join(questions)}
            for known in questions[:-1]:
                ask(strict, known, "The answer.", **options)
            return ask(loose, questions[-1], "", **options).source == "semantic"

        yield is_served


@pytest.fixture(scope="module")
def warm(tmp_path_factory, real):
    """A cache that has learned to trust its neighbours, and has a budget that stops nothing."""
    policies = dict.fromkeys(TASKS, Policy(max_error=0.9))
    with Cache(tmp_path_factory.mktemp("warm") / "c.db", embedder=real, clock=Clock(), policies=policies) as cache:
        for task in TASKS:
            assert replay(cache, QUESTIONS[:300], task=task)
        yield cache


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("kind", ["negation", "opposite", "question", "retraction"])
def test_nine_turns_in_ten_are_refused_in_any_language(is_served, task, kind):
    pairs = [(case["stored"], case["asked"]) for case in CASES if case["kind"] == kind]
    served = [pair for pair in pairs if is_served(task, *pair)]
    assert len(served) <= 0.1 * len(pairs), served


@pytest.mark.parametrize(
    ("task", "stored", "asked"),
    [
        ("classify", "borra los eventos de mi calendario", "no borres los eventos de mi calendario"),
        ("classify", "关灯", "不要关灯"),
        ("classify", "ปิดไฟ", "อย่าปิดไฟ"),
        ("classify", "turn on auto-renewal", "turn off auto-renewal"),
        ("classify", "turn off auto-renewal", "Hi, turn on auto-renewal please"),
        ("classify", "乌龙茶是什么", "乌龙茶是怎么做的"),
        ("faq", "My card has not arrived", "My card has arrived, thanks, no need to send another"),
        ("faq", "My card was stolen", "I thought my card was stolen but I have it now"),
        ("faq", "My transfer is pending", "My transfer was pending but it has gone through"),
    ],
)
def test_a_turn_is_refused_at_any_threshold(is_served, task, stored, asked):
    assert not is_served(task, stored, asked)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    "asked",
    [
        "I don't want a refund",
        "no quiero un reembolso",
        "不要退款",
        "please do not send an invoice",
        "why do I need the login password",
        "I forgot my password but I remember it now",
        "我忘记了密码，不过现在已经找到了",
    ],
)
def test_a_turn_is_refused_when_many_wordings_are_known(warm, task, asked):
    assert "differs" in ask(warm, asked, "", task=task).reason  # an empty answer is not stored


@pytest.mark.parametrize("task", TASKS)
def test_a_negation_is_harmless_where_the_known_questions_have_one(is_served, task):
    things = ("parcel", "package", "order", "delivery", "shipment")
    late, not_come = ([form.format(thing) for thing in things] for form in ("my {} is late", "my {} has not come"))
    assert not is_served(task, *late, "the parcel has not come")
    assert is_served(task, *late, *not_come, "the parcel has not come")
    assert not is_served(task, *late, *not_come, "the parcel is not late")


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    ("stored", "asked"),
    [
        ("My parcel has not arrived", "Hello, my parcel has not arrived. Thank you"),
        ("I can't log in to my account", "Sorry to bother you, I can't log in to my account"),
        ("Die App funktioniert nicht", "Hallo, die App funktioniert nicht. Danke"),
        ("我的快递还没到", "你好，我的快递还没到，谢谢"),
        ("How can I change the delivery address?", "I would like to change the delivery address"),
        ("How do I unblock my PIN?", "How to unblock my PIN?"),
    ],
)
def test_a_courtesy_or_another_way_of_asking_is_no_turn(is_served, task, stored, asked):
    assert is_served(task, stored, asked)


def test_among_many_wordings_a_new_minor_word_passes_and_a_weighty_one_does_not(is_served):
    forms = ("how long does {} take", "how long will {} take", "when does {} come", "how slow is {}")
    known = [form.format(thing) for form in forms for thing in ("delivery", "shipping", "the post")]
    assert is_served("faq", *known, "how long does delivery actually take")
    assert not is_served("faq", *known, "how long does express delivery take")
