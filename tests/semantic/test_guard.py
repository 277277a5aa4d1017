"""The near-miss guard and the echo rule, on the real embedder. All the pairs are model-labelled."""

import json
from pathlib import Path

import pytest

from sqlitecache import Cache, Policy

from ..fakes import Clock
from .traffic import QUESTIONS, ask, replay

CASES = Path(__file__).parents[1] / "cases" / "near_misses.jsonl"
PAIRS = [(case["stored"], case["asked"]) for case in map(json.loads, CASES.read_text(encoding="utf-8").splitlines())]
PAIRS += [
    ("Wie aktiviere ich meine Karte?", "Wie deaktiviere ich meine Karte?"),
    ("Puis-je payer avec une carte ?", "Puis-je payer sans une carte ?"),
    ("Как включить уведомления?", "Как выключить уведомления?"),
    ("通知をオンにする方法", "通知をオフにする方法"),
    ("วิธีเปิดการแจ้งเตือน", "วิธีปิดการแจ้งเตือน"),
    ("Làm sao để bật thông báo?", "Làm sao để tắt thông báo?"),
    ("알림을 켜는 방법", "알림을 끄는 방법"),
    ("क्या मैं सामान वापस कर सकता हूँ", "क्या मैं सामान वापस नहीं कर सकता हूँ"),
    ("Hangi ürünler iade edilebilir?", "Hangi ürünler iade edilemez?"),
    ("什么是珍珠奶茶", "珍珠奶茶怎么做"),
    ("How do I move money from savings to checking?", "How can I send money to savings from checking?"),
    ("How much does it cost to ship a 2 kg parcel?", "What would you charge me for sending a package of 20 kg?"),
    ("Do you ship to Austria?", "Is delivery to Australia possible?"),
    ("How long does delivery take?", "How long does express delivery take?"),
]
LOOSEST = {"faq": Policy(semantic="threshold", threshold=-1)}
WORDINGS = ["{}", "Hi, {}", "{} Thanks", "Quick question: {}", "Hello, {} Thank you", "Sorry to bother you, {}"]


def faq(cache, text, reply="The stored answer.", **options):
    return ask(cache, text, reply, task="faq", **options)


@pytest.mark.parametrize(("stored", "asked"), PAIRS + [pair[::-1] for pair in PAIRS])
def test_a_near_miss_is_refused_at_any_threshold(open_real, stored, asked):
    cache = open_real(policies=LOOSEST)
    faq(cache, stored)
    assert "differs" in faq(cache, asked).reason


@pytest.fixture(scope="module")
def warm(tmp_path_factory, real):
    """A cache that has learned to trust its neighbours, and has a budget that stops nothing."""
    path = tmp_path_factory.mktemp("warm") / "cache.db"
    with Cache(path, embedder=real, clock=Clock(), policies={"faq": Policy(max_error=0.9)}) as cache:
        assert replay(cache, QUESTIONS[:300], task="faq")
        yield cache


@pytest.mark.parametrize(("stored", "asked"), PAIRS)
def test_a_near_miss_is_refused_when_many_wordings_are_known(warm, stored, asked):
    for wording in WORDINGS + [f"{wording} I am a {who}" for wording in WORDINGS for who in ("student", "nurse")]:
        faq(warm, wording.format(stored), scope=stored)
    assert "differs" in faq(warm, asked, scope=stored).reason


@pytest.mark.parametrize(
    ("stored", "asked"),
    [
        ("How do I get a refund?", "Hi, how can I get a refund, please?"),
        ("What is your return policy?", "What's your return policy?"),
        ("How do I cancel my subscription?", "I want to cancel my subscription"),
        ("How long does a refund take?", "When will I get my money back?"),
        ("How much does it cost to ship a 2 kg parcel?", "What would you charge me for sending a package of 2 kg?"),
        ("¿Cómo cambio mi contraseña?", "Hola, ¿cómo cambio mi contraseña?"),
        ("怎么修改收货地址", "你好，怎么修改收货地址"),
    ],
)
def test_a_rewording_passes(open_real, stored, asked):
    cache = open_real(policies=LOOSEST)
    faq(cache, stored)
    assert faq(cache, asked).source == "semantic"


def test_a_label_may_differ_in_a_number(open_real):
    cache = open_real(policies=LOOSEST)
    faq(cache, PAIRS[0][0], "shipping", answer_type="label")
    assert faq(cache, PAIRS[0][1], answer_type="label").source == "semantic"


@pytest.mark.parametrize(
    ("stored", "reply", "asked", "answer_type"),
    [
        ("Cancel order 88213", {"intent": "cancel", "order": 88213}, "Cancel my order", "label"),
        ("Send the invoice to ana@example.com", {"email": "ana@example.com"}, "Send me the invoice", "label"),
        ("Book a table for Maria", {"intent": "book", "name": "Maria"}, "Book a table for me", "label"),
        (
            "maria here, how long does a refund take",
            "Hi Maria, about a week.",
            "When will I get my money back?",
            "factual",
        ),
        ("我是王小明，退款要多久", "王小明您好，大约一周。", "钱什么时候能退回来", "factual"),
    ],
)
def test_an_answer_that_repeats_its_question_is_not_served_without_that_detail(
    open_real, stored, reply, asked, answer_type
):
    cache = open_real(policies=LOOSEST)
    faq(cache, stored, reply, answer_type=answer_type)
    assert faq(cache, asked, answer_type=answer_type).source == "model"
    faq(cache, stored, "All done.", answer_type=answer_type, scope="plain")
    assert faq(cache, asked, answer_type=answer_type, scope="plain").source == "semantic"
