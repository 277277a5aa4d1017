"""An imported sheet answers mere rewordings from the first day, on the real embedder. All are model-labelled."""

import csv

import pytest

from sqlitecache import Policy

from ..cli.conftest import run, run_json
from .traffic import QUESTIONS, ask, replay

__all__ = ["run", "run_json"]

POLICY = "What is your refund policy?"
# Each imported question, with rewordings of it and then with questions that only look like it.
SHEET = {
    POLICY: (
        [
            "What is the refund policy?",
            "Hi, what's your refund policy, please?",
            "What are your refund policies?",
            "Good morning. What is your refund policy? Thanks in advance",
        ],
        ["What is my refund policy?", "What is your privacy policy?", "¿Cuál es su política de reembolso?"],
    ),
    "What is the phone number?": (["What is your phone number?"], ["What is my phone number?"]),
    "How do I reset the password?": (
        ["How can I reset my password?", "I want to reset my password", "how to reset password"],
        ["Why do I reset the password?", "I can't reset the password", "Did you reset the password?"],
    ),
    "How do I block my card?": (["How can I block a card?"], ["How do I unblock my card?", "Is my card blocked?"]),
    "What does a 1000 g parcel cost?": (
        ["Hello, what does a 1000 g parcel cost?"],
        ["What does a 10000 g parcel cost?"],
    ),
    "What is the plan for?": ([], ["What is plan A for?"]),
    "Who is the payer?": ([], ["Who is the payee?"]),
    "Wie lange dauert die Lieferung?": (
        ["Guten Tag, wie lange dauert eine Lieferung?"],
        ["Wie lange dauert die Zahlung?"],
    ),
    "Quelle est votre adresse ?": (["Bonjour, quelle est votre adresse ?"], ["Quelle est mon adresse ?"]),
    "怎么修改收货地址": (["请问怎么修改收货地址", "你好，怎么修改收货地址？谢谢"], ["怎么删除收货地址"]),
    "คืนสินค้าได้อย่างไร": (["สวัสดีค่ะ คืนสินค้าได้อย่างไร"], ["คืนสินค้าได้ที่ไหน"]),
}


def answer_to(question):
    return f"See section {list(SHEET).index(question)} of our help pages."


@pytest.fixture
def load(run, real, tmp_path, monkeypatch):
    monkeypatch.setattr("sqlitecache._semantic.onnx_model.OnnxEmbedder.load", lambda _name: real)

    def load(rows):
        with (tmp_path / "faq.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("question", "answer"), *rows])
        run("import", tmp_path / "faq.csv", "--task", "faq", "--model", "m")

    return load


@pytest.fixture
def bot(load, open_real):
    load((question, answer_to(question)) for question in SHEET)
    return open_real()


def faq(cache, text, reply=""):
    """By default the model's answer is empty, and so is not stored."""
    return ask(cache, text, reply, task="faq")


def test_a_mere_rewording_gets_the_imported_answer(bot):
    expected = {text: answer_to(question) for question, (texts, _) in SHEET.items() for text in texts}
    assert {text: faq(bot, text).value for text in expected} == expected


def test_a_question_that_only_looks_like_an_imported_one_goes_to_the_model(bot):
    assert not [text for _, texts in SHEET.values() for text in texts if faq(bot, text).source != "model"]


def test_these_hits_are_never_audited_and_teach_nothing(bot):
    before = faq(bot, "Do you sell hats?").reason
    assert "lessons so far" in before
    assert {faq(bot, text).source for texts, _ in SHEET.values() for text in texts * 3} == {"semantic"}
    assert bot.stats()["tasks"]["faq"]["audits"] == 0
    assert faq(bot, "Do you sell hats?").reason == before


def test_they_go_to_review_and_a_complaint_stops_them(bot, run_json, open_real):
    result = faq(bot, "What is the refund policy?")
    bot.close()
    (hit,) = run_json("review")["hits"]
    assert (hit["question"], hit["entry"]["question"]) == ("What is the refund policy?", POLICY)

    bot = open_real()
    assert bot.report_wrong(result.id)
    assert faq(bot, "What is the refund policy?").source == "model"


def test_they_end_with_the_imported_entry(bot, clock):
    clock.now += 7 * 86400
    assert faq(bot, "What is the refund policy?").source == "model"


def test_the_sheet_outranks_a_model_that_never_saw_it(load, open_real):
    load([("How do I get a refund?", "Use the form on our returns page.")])
    bot = open_real()
    assert replay(bot, QUESTIONS[:300], task="faq")
    assert faq(bot, "Hello, how can I get my refund?").value == "Use the form on our returns page."


def test_rows_that_the_sheet_tells_apart_are_not_mixed_up(load, open_real):
    load([("What is the fee?", "The bank charges a euro."), ("What is your fee?", "We charge nothing.")])
    bot = open_real()
    assert faq(bot, "Hello, what is your fee?").value == "We charge nothing."
    assert faq(bot, "What are the fees?").source == "model"


@pytest.mark.parametrize("policy", [Policy(max_error=0), Policy(threshold=0.9999), Policy(semantic="off")])
def test_a_policy_that_forbids_reuse_holds_for_a_sheet(bot, open_real, policy):
    assert faq(open_real(policies={"faq": policy}), "What is the refund policy?").source == "model"
