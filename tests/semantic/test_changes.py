"""A reply is judged against what its group's replies always say, and how much they vary."""

import functools
import json
import random
from pathlib import Path

import pytest

from sqlitecache._reports.alerts import find_alerts

from .traffic import QUESTIONS, about, ask

CHANGES = [
    tuple(json.loads(line).values())
    for line in (Path(__file__).parents[1] / "cases/changed_answers.jsonl").read_text("utf-8").splitlines()
]
ENGLISH = [question for question in QUESTIONS if question[0].isascii()]
REFUNDS = [text for text, _ in about("refund", ENGLISH)]
PASSWORDS = [text for text, _ in about("password", ENGLISH)]
RESET = "Choose Forgot Password on the sign-in page and we will email you a reset link."

# Each slot is filled at random, so no reply comes twice.
OPENINGS = (
    "{Thanks|Thank you|Many thanks} for {asking|writing|reaching out|getting in touch|your message|contacting us}.",
    "{I am|We are} {happy|glad|pleased|delighted|here|ready} to {help|assist|explain|guide you|sort this out}.",
    "{Good|Great|Fair|Common} {question|point}, and {easily|quickly|simply|soon} {answered|solved|settled}.",
)
CLOSINGS = (
    "{Let us know|Write again|Get back to me|Just reply} if {anything|something|any step} is {unclear|confusing|hard}.",
    "{Have|Enjoy} a {nice|lovely|wonderful|pleasant} {afternoon|evening|time}, and {take care|stay well|good luck}.",
    "{Our|The} {team|staff|crew} {remains|stays} {available|around|on hand} for {further|more|other} {doubts|matters}.",
)
TOPICS = {
    "refund": (
        "To {request|claim|get|start} a refund, {open|visit|go to|find} the {purchase|order|item} in your history.",
        "{Then|Next|Now|There} {pick|select|choose|state} a {reason|cause|motive} for {returning|sending back} it.",
        "The money {goes|returns|is paid|travels} to the {original|same|usual} {card|payment method|wallet}.",
    ),
    "password": (
        "To {reset|recover|change|renew} your password, {tap|press|click|use} the link {below|under|beside} the login.",
        "An email {with|holding|containing} a {secure|private|single use} code {follows|arrives|comes} {fast|soon}.",
        "{Type|Enter|Paste} it, and {invent|create|set|think up} a {strong|long|fresh|unique} secret.",
    ),
    "invoice": (
        "{Every|Each|Any} invoice {sits|is kept|is stored|waits} in the billing {section|area|tab|corner} of the site.",
        "{Download|Save|Print|Export} the {document|file|copy|paper} {whenever|any time|as often as} you {like|wish}.",
        "It {lists|shows|includes|details} tax and {totals|amounts|sums} for your {accountant|records|books|employer}.",
    ),
}
ON_TOPIC = [question for question in ENGLISH if question[1] in TOPICS][:300]


def long_reply(rng, intent, fact=""):
    parts = [*rng.sample(OPENINGS, 2), *TOPICS[intent], fact, *rng.sample(CLOSINGS, 2)]
    pieces = " ".join(filter(None, parts)).replace("}", "{").split("{")
    return "".join(rng.choice(piece.split("|")) for piece in pieces)


@pytest.fixture
def faq(open_real):
    cache = open_real()
    return cache, functools.partial(ask, cache, task="faq", answer_type="factual", ttl=86400)


def warm(say, refund, password=lambda: RESET):
    for text, other in zip(REFUNDS[:70], PASSWORDS, strict=False):
        say(other, password())
        say(text, refund())


@pytest.mark.parametrize(("before", "after"), [CHANGES[at] for at in (0, 3, 6)])
def test_a_changed_answer_stops_going_out_and_is_reported(faq, clock, before, after):
    cache, say = faq
    warm(say, lambda: before)
    assert say(REFUNDS[0], after).value == before
    told = [say(text, after) for text in REFUNDS[70:170]]
    assert sum(result.value == before for result in told) <= 10
    assert any(result.source == "semantic" for result in told[50:])
    assert say(REFUNDS[0], after).value == after
    assert say(PASSWORDS[0], "another").source == "exact"
    assert cache.stats()["tasks"]["faq"]["answers_changed"] == 1
    assert "answer_changed" in [alert.kind for alert in find_alerts(cache.engine.store, clock())]


def test_a_sentence_that_every_reply_has_gained_is_a_change(faq):
    _, say = faq
    before = CHANGES[0][0]
    warm(say, lambda: before)
    told = [say(text, f"{before} Sale items only earn store credit.").value for text in REFUNDS[70:170]]
    assert before not in told[30:]


def test_long_replies_that_never_repeat_are_reused(faq):
    (cache, say), rng, topics = faq, random.Random(0), {}
    hits = []
    for text, intent in ON_TOPIC:
        topics[reply := long_reply(rng, intent)] = intent
        if (result := say(text, reply)).source == "semantic":
            hits.append(topics[result.value] == intent)
    assert len(hits) > 75
    assert all(hits)
    assert not cache.stats()["total"]["answers_changed"]


@pytest.mark.parametrize(("before", "after"), [CHANGES[at] for at in (0, 3)])
def test_a_changed_fact_inside_long_replies_is_noticed(faq, before, after):
    (cache, say), rng = faq, random.Random(0)
    warm(say, lambda: long_reply(rng, "refund", before), lambda: long_reply(rng, "password"))
    assert cache.stats()["total"]["semantic"] > 10
    told = [say(text, long_reply(rng, "refund", after)).value for text in REFUNDS[70:150]]
    assert sum(before in value for value in told) <= 15
    assert cache.stats()["total"]["answers_changed"] >= 1


def test_a_long_reply_with_one_askers_detail_is_not_served(faq):
    (_, say), rng = faq, random.Random(0)
    details = ["Take care, Marta.", "Sorry about your divorce.", "ok then, kofi.", "Your ticket is 48213.", *[""] * 8]
    told = [say(text, long_reply(rng, intent, rng.choice(details))) for text, intent in ON_TOPIC]
    hits = [result.value for result in told if result.source == "semantic"]
    assert len(hits) > 75
    assert not [value for value in hits if any(detail and detail in value for detail in details)]
