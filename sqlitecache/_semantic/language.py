"""Whether two texts are in one language."""

import functools

import py3langid

_SAMPLE = 500  # characters
# In nats. Short texts fit many languages, so two differ only when no one language fits both nearly as well.
_MAX_LOSS = 6.0


@functools.lru_cache(maxsize=1024)
def _losses(text: str) -> dict[str, float]:
    """Return, best first, the languages that fit a text, with how much worse than the best each fits."""
    ranking = py3langid.rank(text)
    best = ranking[0][1]
    return {language: best - score for language, score in ranking if best - score <= _MAX_LOSS}


def same_language(a: str, b: str) -> bool:
    first, second = _losses(a[:_SAMPLE]), _losses(b[:_SAMPLE])
    return any(first[language] + second[language] <= _MAX_LOSS for language in first.keys() & second.keys())
