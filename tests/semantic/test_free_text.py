"""A model words one answer differently every time."""

import random

import pytest

from sqlitecache import Policy
from sqlitecache._semantic.embedder import Vectors
from sqlitecache._semantic.lexicon import Lexicon
from sqlitecache._semantic.sameness import same_answer

from .test_changes import CHANGES
from .traffic import QUESTIONS, ask, replay

REPLIES = {
    "refund": [
        "Open Orders and choose Refund. The money reaches your card within 5 working days.",
        "You can ask for a refund under Orders, and it takes up to 5 working days to reach your card.",
    ],
    "password": [
        "Choose Forgot Password on the sign-in page and we will email you a reset link.",
        "We can email you a link to reset it: just tap Forgot Password when you sign in.",
    ],
    "shipping": [
        "Shipping costs 4 euros, and is free for orders over 50 euros.",
        "For orders over 50 euros we ship for free; below that, delivery is 4 euros.",
    ],
    "hours": ["We are open from 9 to 18 on weekdays.", "On weekdays the shop opens at 9 and closes at 18."],
    "invoice": [
        "Every invoice can be downloaded as a PDF from the Orders page of your account.",
        "Go to the Orders page in your account, where you can download each invoice as a PDF.",
    ],
}


@pytest.fixture(scope="module")
def same(real):
    lexicon = Lexicon(Vectors(real))
    return lambda a, b: same_answer(a, b, None, lambda: lexicon)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        *REPLIES.values(),
        ("退款会在5个工作日内退回到您的银行卡。", "您的银行卡将在5个工作日内收到退款，请耐心等待。"),
        ({"text": REPLIES["refund"][0], "sure": True}, {"text": REPLIES["refund"][1], "sure": True}),
    ],
)
def test_wording_makes_no_difference(same, a, b):
    assert same(a, b)
    assert same(b, a)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (REPLIES["refund"][0], REPLIES["refund"][1].replace("5", "15")),
        (REPLIES["refund"][0], REPLIES["invoice"][0]),
        ("A refund takes five working days.", "It takes seven working days to get a refund."),
        ("A refund takes about a week to reach your card.", "Expect the refund on your card in about two weeks."),
        ("The shop is open on Saturday.", "The shop is open on Sunday."),
        ("We deliver to Austria within a week.", "Delivery to Australia takes us about a week."),
        ("Sale items can be returned in any shop.", "Sale items cannot be returned in any shop."),
        ("You can get a refund on sale items.", "Sale items are not refundable, I'm afraid."),
        ("Yes, we ship to Canada by air.", "No, we don't offer air shipping to Canada."),
        ("We ship to Canada from our warehouse.", "We don't offer shipping to Canada from the warehouse."),
        ("Notifications are turned on by default.", "Notifications are turned off by default."),
        ("特价商品可以在七天内退货。", "特价商品不可以在七天内退货。"),
        ("Los artículos rebajados se pueden devolver.", "No se pueden devolver los artículos rebajados."),
        ("Refunds take about a week to arrive.", "Los reembolsos tardan una semana en llegar."),
        ("Yes", "No"),
        ({"open": True}, {"open": 1}),
    ],
)
def test_a_changed_number_name_negation_or_language_does(same, a, b):
    assert not same(a, b)
    assert not same(b, a)


@pytest.mark.parametrize(("a", "b"), [CHANGES[at] for at in (0, 1, 2, 7, 8, 9, 10, 11, 12, 14)])
def test_a_quantity_is_its_number_its_unit_and_what_it_is_said_of(same, a, b):
    assert not same(a, b)
    assert not same(b, a)


def test_reworded_answers_are_reused(open_real):
    cache, rng = open_real(), random.Random(0)
    results = [(ask(cache, text, rng.choice(REPLIES[intent]), task="faq"), intent) for text, intent in QUESTIONS[:700]]
    hits = [result.value in REPLIES[intent] for result, intent in results if result.source == "semantic"]
    assert len(hits) > 200
    assert all(hits)


def test_a_callers_own_comparison_decides(open_real):
    questions = [(text, f"{intent} {'*' * at}") for at, (text, intent) in enumerate(QUESTIONS[:400])]
    by_first_word = Policy(answer_type="label", same_answer=lambda a, b: a.split()[0] == b.split()[0])
    cache = open_real(policies={"own": by_first_word})
    assert not replay(cache, questions)
    assert len(replay(cache, questions, task="own")) > 100
