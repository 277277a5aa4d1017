"""Stand-in traffic for a shop. The questions were written for this project; none is from a real customer."""

import itertools
import random

_OPENINGS = {
    "en": ["", "Hi, ", "Hello, ", "Quick question: ", "Sorry to bother you, ", "Good morning, "],
    "es": ["", "Hola, ", "Buenas tardes, ", "Una pregunta: ", "Perdona, "],
    "zh": ["", "你好，", "请问", "打扰一下，", "客服，"],
}
_CLOSINGS = {"en": ["", ", please", " - thanks"], "es": ["", ", por favor", ", gracias"], "zh": ["", "，谢谢", "呀"]}

# Each question is a way to ask, joined to a thing to ask about.
_TOPICS = {
    ("refund", "en"): (
        ["how do I get", "can I have", "I would like", "what is the way to request", "I need"],
        ["a refund", "my money back", "a refund for my purchase", "the payment refunded"],
    ),
    ("password", "en"): (
        ["how do I reset", "I forgot", "help me recover", "where can I change", "I cannot remember"],
        ["my password", "the login password", "my account password", "the passcode for the site"],
    ),
    ("shipping", "en"): (
        ["how much is", "what do you charge for", "what is the price of", "is there a fee for", "tell me the cost of"],
        ["shipping", "delivery", "postage", "home delivery"],
    ),
    ("hours", "en"): (
        ["what are", "tell me", "where can I see", "I want to know", "could you share"],
        ["your opening hours", "the store hours", "the times that the shop is open", "your business hours"],
    ),
    ("invoice", "en"): (
        ["how do I download", "where can I find", "can you send", "I need", "how can I print"],
        ["an invoice", "my receipt", "the tax invoice", "a copy of the bill"],
    ),
    ("refund", "es"): (
        ["cómo pido", "quiero", "necesito", "puedo solicitar"],
        ["un reembolso", "la devolución del dinero", "el reembolso de mi compra"],
    ),
    ("shipping", "es"): (
        ["cuánto cuesta", "cuánto cobran por", "qué precio tiene", "hay que pagar"],
        ["el envío", "la entrega", "el envío a domicilio"],
    ),
    ("refund", "zh"): (["怎么", "如何", "我想", "在哪里可以"], ["退款", "申请退款", "把钱退回来"]),
    ("password", "zh"): (["怎么重置", "我忘记了", "如何找回", "在哪里修改"], ["密码", "登录密码", "账号的密码"]),
}


def questions(seed: int = 0) -> list[tuple[str, str]]:
    """Return some 2,500 different questions, each with its intent, in a random order."""
    found = [
        (f"{opening}{ask}{'' if language == 'zh' else ' '}{thing}{closing}", intent)
        for (intent, language), (asks, things) in _TOPICS.items()
        for opening, ask, thing, closing in itertools.product(_OPENINGS[language], asks, things, _CLOSINGS[language])
    ]
    return random.Random(seed).sample(found, len(found))
