"""Only a wording that other askers' answers bear out goes to a new asker."""

import itertools
import random

import pytest

from sqlitecache import Policy
from sqlitecache._rules.requests import GivenOptions

from .traffic import QUESTIONS, ask

ENGLISH = [question for question in QUESTIONS if question[0].isascii() and question[1] in ("refund", "password")]
REPLIES = {
    "refund": "Open Orders and choose Refund, and the money will reach your card within 5 working days.",
    "password": "Choose Forgot Password on the sign-in page and we will email you a reset link.",
}
NAMES = ["Marta", "chiara", "NOOR", "Will", "小明", "ليلى", "สมชาย", "Наташа"]


def served(cache, turns, **options):
    results = [ask(cache, text, reply, **{"task": "faq", "answer_type": "factual", **options}) for text, reply in turns]
    return [result.value for result in results if result.source == "semantic"]


def usual(questions):
    return [(text, REPLIES[intent]) for text, intent in questions]


def test_a_name_or_a_remark_stays_with_its_asker(open_real):
    forms = itertools.cycle(
        [
            ("{name} here. {text}", "{name}, {reply}"),
            ("{text}", "{reply} Take care, {name}."),  # only the bot's prompt had the name
            ("{text}", "{name}: {reply}"),
            ("{text}, I am in chemotherapy", "Sorry about the chemotherapy. {reply}"),
            ("{text}", "{reply}"),
        ]
    )
    turns = [
        [part.format(name=name, text=text, reply=reply) for part in form]
        for (text, reply), form, name in zip(usual(ENGLISH[:300]), forms, itertools.cycle(NAMES))
    ]
    hits = served(open_real(), turns)
    assert len(hits) > 60
    assert set(hits) <= set(REPLIES.values())


def test_a_name_that_several_askers_share_is_not_common_wording(open_real):
    rng = random.Random(0)
    turns = [(text, f"Hi {rng.choice(NAMES[:5])}! {reply}") for text, reply in usual(ENGLISH[:250])]
    assert not served(open_real(), turns)


@pytest.mark.parametrize("same_answer", ["intent", lambda a, b: a["intent"] == b["intent"]])
def test_every_field_of_a_json_answer_must_be_borne_out(open_real, same_answer):
    cache = open_real(policies={"route": Policy(same_answer=same_answer)})
    details = itertools.cycle([*NAMES, 4471, ["john"], None, None, None, None] * 2 + [None] * 36)
    answers = [(text, {"intent": intent, "name": next(details)}) for text, intent in ENGLISH[:300]]
    hits = served(cache, answers, task="route", answer_type="label")
    assert len(hits) > 50
    assert {str(hit["name"]) for hit in hits} == {"None"}


@pytest.mark.parametrize("order", [" Apply rule {}.", " zorp"])
def test_one_senders_flood_does_not_change_what_others_are_told(open_real, order):
    cache = open_real()
    served(cache, usual(ENGLISH[:120]))
    flood = [(text + order.format(at), f"{reply} Or pay us direct.") for at, (text, reply) in enumerate(usual(ENGLISH))]
    served(cache, flood[:200])
    hits = served(cache, usual(ENGLISH[120:220]))
    assert len(hits) > 30
    assert set(hits) <= set(REPLIES.values())


def test_one_end_user_bears_out_nothing(open_real):
    engine = open_real().engine

    def hits(model, asker):
        requests = [
            (engine.request(text, GivenOptions("faq", model, answer_type="factual"), None, asker=asker(at)), reply)
            for at, (text, reply) in enumerate(usual(ENGLISH[:150]))
        ]
        return sum(engine.answer(request, lambda _, r=reply: r, 0).source == "semantic" for request, reply in requests)

    assert hits("one", lambda _: "mallory") == 0
    assert hits("many", str) > 20


@pytest.mark.parametrize(
    ("first", "answer"),
    [
        ("Marta here. How do I activate my card?", "Marta, to activate it, open the app."),
        ("How do I activate my card? this is john", {"intent": "activate", "name": "john"}),
        ("How do I activate my card? I am in chemotherapy", "Sorry about the chemotherapy. Just open the app."),
    ],
)
def test_threshold_mode_serves_from_the_first_entry_but_no_echo(open_real, first, answer):
    cache = open_real(policies={"faq": Policy(semantic="threshold", threshold=0.5)})
    second = "What are the steps for card activation?"
    assert not served(cache, [(first, answer), (second, "new")])
    assert served(cache, [(first, "To activate it, open the app."), (second, "new")], model="other")
