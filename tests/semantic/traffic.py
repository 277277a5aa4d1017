"""Put stand-in questions through a cache."""

from examples import shop

QUESTIONS = shop.questions()


def ask(cache, text, reply, **options):
    return cache.get_or_call(text, lambda _: reply, **{"task": "classify", "model": "m", **options})


def replay(cache, questions, **options):
    """Return the semantic hits, each with whether it was what the model would have said."""
    results = [(ask(cache, text, reply, **options), reply) for text, reply in questions]
    return [(result, result.value == reply) for result, reply in results if result.source == "semantic"]


def wrong(hits):
    return sum(not right for _, right in hits)


def about(intent, questions):
    return [question for question in questions if question[1] == intent]
