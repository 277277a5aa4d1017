import json
from pathlib import Path

import numpy as np
import pytest

from sqlitecache._rules.details import foreign_details
from sqlitecache._rules.normalize import normalize
from sqlitecache._semantic.embedder import Vectors
from sqlitecache._semantic.ownership import Judgement, Ownership
from sqlitecache._semantic.ownership_model import PROBES, examples, shipped
from sqlitecache._semantic.passages import passages

from ..fakes import FlatEmbedder, WordEmbedder

SHARED = Judgement(personal=False, timely=False, details=frozenset())
POLICY = "You can exchange any item within 28 days, in a shop or by post. Exchanges are free for unworn items. "
COMPLAINT = (
    "Hello, my name is Ana Ruiz and I live at 5 Elm Street. My order 4711 was due on Monday but it has still not "
    "arrived, and the tracking page has not changed for six days. I need it for my daughter's birthday on Saturday."
)


def cases(name):
    lines = (Path(__file__).parents[1] / "cases" / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]


def mistakes(ownership, rows):
    """Return the share of each kind of answer that is treated wrongly."""
    wrong = {"personal": [], "timely": [], "general": []}
    for row in rows:
        found = ownership.judge(row["question"], row["answer"])
        right = {"personal": found.personal or found.details, "timely": found.timely or found.personal}
        wrong[row["kind"]].append(not right.get(row["kind"], found == SHARED))
    return {kind: np.mean(flags) for kind, flags in wrong.items()}


class Altered:
    """The real embedder with its vectors changed, under another name."""

    name = "altered"

    def __init__(self, real, change=lambda vectors: vectors):
        self.real, self.change, self.calls = real, change, []

    def embed(self, texts):
        self.calls.append(texts)
        vectors = np.array(self.real.embed(texts))
        return self.change(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


@pytest.fixture(scope="module")
def ownership(real):
    return Ownership(Vectors(real))


@pytest.mark.parametrize(
    ("answer", "details"),
    [
        ("Order 4711 is on its way to 5 Elm Street.", {"4711", "5elmstreet"}),
        ("It is JD014600003828.", {"jd014600003828"}),
        ("Your reference is QX7R2M, or KX-20931.", {"qx7r2m", "kx20931"}),
        ("We have R.Okafor@example.com.", {"r.okafor@example.com"}),
        ("邮箱是li@example.cn。", {"li@example.cn"}),
        ("We'll ring +44 161 496 0753.", {"441614960753"}),
        ("The card ending in 2019.", {"2019"}),
        ("You have $512.40, and owe $318.", {"51240", "318"}),
        ("Имате 1 082,40 лв.", {"108240"}),
        ("رصيدك ١٢٥٠ ريال.", {"1250"}),
        ("Llega a Calle Mayor 12.", {"callemayor12"}),
        ("Wir liefern in die Gartenstraße 8.", {"gartenstrasse8"}),
        ("送到中山路88号。", {"中山路88号"}),
        ("Hi Carmen! Refunds take five days.", {"carmen"}),
        ("Sehr geehrter Herr Braun,\ndas dauert fünf Tage.", {"braun"}),
        ("Здравствуйте, Ольга! Это займёт пять дней.", {"ольга"}),
        ("尊敬的王先生，退款需要五天。", {"王"}),
        ("田中様、返金には5日かかります。", {"田中"}),
        ("김민수 고객님, 환불은 5일 걸립니다.", {"김민수"}),
        ("مرحبا أحمد، يستغرق الاسترداد خمسة أيام.", {"أحمد"}),
        ({"reply": {"lines": ["Fine.", "Call 0161 496 0753."]}}, {"01614960753"}),
        ({"first_name": "Omar", "due": 41.2, "order": 88213}, {"omar", "4120", "88213"}),
    ],
)
def test_details_are_found_in_any_script_and_field(answer, details):
    assert foreign_details("A question?", answer) == details


@pytest.mark.parametrize(
    "answer",
    [
        *("5 working days", "within 30 days", "answer 1", "answer 12345", "v2", "9 to 18", "9.00-17.30", "lost_card"),
        *("Up to £5,000 or 10 000 €, at 2.75%, since 2019.", "A 128GB iPhone15 is $500.", "From 1000-2000 points."),
        *("Hi there! Hello, I'm Mia.", "Dear Customer,", "Sorry, Wi-Fi is extra.", "Vielen Dank!", "Hello World"),
        *("尊敬的客户您好", "お客様、2名様ですね。", "안녕하세요 고객님", "مرحبا بك، أهلا وسهلا.", "สวัสดีค่ะคุณลูกค้า"),
        *({"intent": "lost_card", "confidence": 0.9312}, {"name": "get_refund"}, [], None, True, 17),
    ],
)
def test_ordinary_figures_labels_and_greetings_are_no_details(answer):
    assert not foreign_details("A question?", answer)


def test_what_the_question_holds_is_not_foreign():
    question = "I'm carmen (C.R@example.com, 01614960753). Is #４７１１ for 1250 going to 5 elm street?"
    answer = "Hi Carmen! Order 4711, for $1,250.00, goes to 5 Elm Street. We have c.r@example.com and 0161 496 0753."
    assert not foreign_details(question, answer)
    assert foreign_details(question, answer.replace("4711", "4712")) == {"4712"}


@pytest.mark.parametrize("name", ["whose_answer", "whose_held_out"])
def test_answers_that_were_not_fitted_to_are_told_apart(ownership, name):
    wrong = mistakes(ownership, cases(name))
    assert wrong["personal"] <= (0 if name == "whose_answer" else 0.05)
    assert wrong["timely"] <= (0 if name == "whose_answer" else 0.1)
    assert wrong["general"] <= 0.15
    assert not {(row["question"], str(row["answer"])) for row in cases(name)}.intersection(
        (row["question"], str(row["answer"])) for row in examples("answers")
    )


def test_a_shops_own_number_is_shared_and_the_moment_is_not_personal(ownership):
    assert ownership.judge("What is your phone number?", "You can call us on 0800 555 0142.") == SHARED
    assert ownership.judge("Are you open today?", "Yes, until 6 pm.") == SHARED._replace(timely=True)


@pytest.mark.parametrize(
    "answer",
    [
        POLICY * 5 + "The dress you bought was delivered to you on Monday. " + POLICY * 2,
        POLICY * 5000 + "The dress you bought was delivered to you on Monday.",
        "Tervehdys Johanna, " + POLICY,
        "You can exchange any item within 28 days, Gareth.",
        {"answer": POLICY, "note": "Your dress left our warehouse this morning."},
    ],
    ids=["past the window", "at the very end", "an unlisted greeting", "a closing name", "another field"],
)
def test_one_personal_part_makes_a_reply_personal(ownership, answer):
    assert ownership.judge("How do exchanges work?", POLICY * 7) == SHARED
    assert ownership.judge("How do exchanges work?", answer).personal


def test_a_huge_answer_costs_one_small_call_and_its_unread_details_are_held(real):
    embedder = Altered(real)
    ownership = Ownership(Vectors(embedder))
    embedder.calls.clear()
    found = ownership.judge("How do exchanges work?", POLICY * 5000 + "Quote RF-88213. " + POLICY * 5000)
    assert found.details == {"rf88213"}
    assert len(embedder.calls) == 1
    assert sum(map(len, embedder.calls[0])) < 6000


@pytest.mark.parametrize("question", ["Where is my order?", "Are you open today?", "我的余额是多少"])
def test_labels_and_stand_ins_pass(ownership, question):
    labels = ["order_status", "reverted_card_payment?", "en", "Card arrival", "订单查询", "transfer not seen by payee"]
    stand_ins = ["an answer", "answer 17", "ok", "The stored answer.", f"reply to {question}", "word " * 500]
    for answer in [*labels, *stand_ins, {"intent": "track_order", "confidence": 0.93}, ["billing", "late"], 3, False]:
        assert ownership.judge(question, answer) == SHARED, answer


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("Where is my order?", "Wo ist meine Bestellung?"),
        ("Where is my order?", "我的订单在哪里？"),
        ("Are you open today?", "¿Abren hoy?"),
        ("My balance is 512.40 and my card was blocked.", "Mi saldo es 512,40 y mi tarjeta fue bloqueada."),
        ("My balance is 512.40 and my card was blocked this morning.", "Card blocked this morning, balance 512.40."),
        ("Translate to French: Your parcel left the warehouse today.", "Votre colis a quitté l'entrepôt aujourd'hui."),
        ("Fix the grammar: your payment have been recieved", "Your payment has been received."),
        (COMPLAINT, "Order 4711 has not arrived. Tracking is stuck. It is needed by Saturday."),
        (COMPLAINT, "El pedido 4711 de Ana Ruiz lleva retraso y lo necesita para el sábado."),
        (COMPLAINT, {"name": "Ana Ruiz", "address": "5 Elm Street", "order": 4711, "status": "late"}),
    ],
)
def test_what_is_made_from_the_text_passes(ownership, text, answer):
    assert ownership.judge(text, answer) == SHARED


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("Has my order shipped?", "Your order has shipped."),
        ("is my card blocked", "Your card is blocked."),
        ("我的订单发货了吗", "您的订单已发货。"),
        ("cancel my order", "Your order has been cancelled."),
        (COMPLAINT, "Your parcel is at our Leeds depot and will be delivered on Thursday."),
        (f"You work for a shop. Be brief and polite. {POLICY}\nWhere is my order?", "Your order is out for delivery."),
    ],
)
def test_a_reply_in_the_words_of_its_question_is_still_personal(ownership, text, answer):
    assert ownership.judge(text, answer).personal


@pytest.mark.parametrize("question", ["", " ", "?", "\ud800", "a" * 50_000])
@pytest.mark.parametrize("answer", ["", ", ,", "\ud800 said it.", {"": ""}, [[None]], "🙂" * 999], ids=range(6))
def test_odd_texts_hold_no_details(ownership, question, answer):
    assert not ownership.judge(question, answer).details


@pytest.mark.parametrize("embedder", [WordEmbedder(), FlatEmbedder()], ids=["words", "flat"])
def test_a_useless_embedder_leaves_the_details_alone_to_go_by(embedder):
    ownership = Ownership(Vectors(embedder))
    assert ownership.judge("Where is my order?", "It left today.") == SHARED
    assert ownership.judge("Where is my order?", "Order 4711 left today.").details == {"4711"}
    assert ownership.judge("How do refunds work?", "Hi Carmen! They take five days.").personal
    assert len(getattr(embedder, "seen", [])) <= len(PROBES)


def test_an_embedder_that_passes_the_probe_but_fails_cross_validation_is_not_used(real):
    class KnowsOnlyTheProbes:
        name = "lucky"

        def embed(self, texts):
            noise = np.random.default_rng(0).normal(size=(len(texts), 64))
            return [np.eye(64)[PROBES.index(t) // 2] if t in PROBES else n for t, n in zip(texts, noise, strict=True)]

    assert mistakes(Ownership(Vectors(KnowsOnlyTheProbes())), cases("whose_answer"))["timely"] == 1


def test_another_embedder_is_fitted_from_a_part_of_the_examples(real):
    turn = np.random.default_rng(0).normal(size=(384, 500))
    embedder = Altered(real, lambda vectors: vectors @ turn + 2)  # another size, and all texts close together
    ownership = Ownership(Vectors(embedder))
    assert sum(map(len, embedder.calls)) < 1100
    wrong = mistakes(ownership, cases("whose_answer"))
    assert max(wrong.values()) <= 0.15


def test_the_shipped_weights_serve_slightly_different_vectors(real):
    rng = np.random.default_rng(0)
    embedder = Altered(real, lambda vectors: vectors + rng.normal(scale=0.005, size=vectors.shape))  # cosine 0.995
    ownership = Ownership(Vectors(embedder))
    assert embedder.calls == [list(PROBES)]
    wrong = mistakes(ownership, cases("whose_answer"))
    assert wrong["personal"] == wrong["timely"] == 0
    assert wrong["general"] <= 0.15


def test_the_shipped_weights_match_the_examples(real):
    """If this fails, run `python -m benchmarks.fit_ownership`."""
    model, vectors, names = shipped(), Vectors(real), examples("names")
    rows = [(row, passage) for row in examples("answers") for passage in passages(row["question"], row["answer"])]
    assert (len(model.passages), len(model.phrases)) == (len(rows), len(names))
    for stored, texts in [
        (model.passages, [passage for _, passage in rows]),
        (model.questions[model.question_of], [normalize(row["question"]) for row, _ in rows]),
        (model.phrases, [row["phrase"] for row in names]),
    ]:
        assert (stored[::20] * model.place(vectors.of(texts[::20]))).sum(axis=1).min() > 0.9
    assert np.mean((model.naming(model.phrases) > 0) == [row["named"] for row in names]) > 0.99
    for at, (row, _) in enumerate(rows):
        scores = model.score(model.questions[model.question_of[at]], model.passages[[at]], model.traits[[at]])
        # Ridge regression misses each label by just its weight times the ridge.
        assert scores.particular + model.cut + 0.1 * model.weights[at, 0] == pytest.approx(
            -1 if row["kind"] == "general" else 1, abs=0.02
        )
