"""A support bot for any OpenAI-compatible endpoint. It answers each line that you type.

pip install ".[openai]"
OPENAI_BASE_URL=http://localhost:8000/v1 OPENAI_API_KEY=... BOT_MODEL=... python examples/bot.py
"""

import os
import sys

from openai import OpenAI

from sqlitecache import Answer, Cache

MODEL = os.environ.get("BOT_MODEL") or sys.exit("Set BOT_MODEL to the name of the endpoint's model.")
INTENT_PROMPT = "Reply with one word: order, if the customer asks about an order of their own; otherwise general."
ANSWER_PROMPT = (
    "Answer the customer briefly, in their language, from these facts alone. "
    "If they do not hold the answer, reply with the one word UNANSWERABLE.\n"
)
HANDBOOK = "Refunds reach the card within five working days. Shipping is free from 50 euros. We open from 9 to 18."
ORDERS = {"customer-1": "Order 1042 left the warehouse today."}

client = OpenAI()
cache = Cache()


def complete(prompt: str, text: str) -> str:
    messages = [{"role": "system", "content": prompt}, {"role": "user", "content": text}]
    return client.chat.completions.create(model=MODEL, messages=messages).choices[0].message.content or ""


@cache.cached(task="classify", model=MODEL, params={"prompt": INTENT_PROMPT})
def intent(text: str) -> str:
    return complete(INTENT_PROMPT, text).strip(" .\n").lower()


def reply(customer: str, text: str) -> str:
    if intent(text) == "order":
        # An order's status is personal: it is kept for this customer alone, briefly, and never matched by meaning.
        def look_up_order(text: str) -> Answer:
            return Answer(complete(ANSWER_PROMPT + ORDERS[customer], text), answer_type="personal", ttl=60)

        result = cache.get_or_call(text, look_up_order, task="order_status", model=MODEL, scope=customer)
    else:
        prompt = ANSWER_PROMPT + HANDBOOK
        result = cache.get_or_call(
            text, lambda text: complete(prompt, text), task="faq", model=MODEL, params={"prompt": prompt}
        )
    return f"{result.value}  [{result.source}]"


if __name__ == "__main__":
    for line in filter(str.strip, sys.stdin):
        print(reply("customer-1", line.strip()))
