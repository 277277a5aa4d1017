"""Guess the languages of a log that does not name them."""

from collections import Counter
from collections.abc import Sequence

import py3langid

OTHER = "other"
_SAMPLE = 500  # characters
_MAIN_SHARE = 0.02
_MAX_LOSS = 10.0  # in nats


def guess_languages(texts: Sequence[str]) -> list[str]:
    """A short text fits many languages, so it goes to the log's commonest one that fits it nearly best."""
    fitting = {text: _fitting(text) for text in set(texts)}
    counts = Counter(language for text in texts for language in fitting[text])
    guesses = [max(fitting[text], key=counts.__getitem__) for text in texts]
    main = {language for language, n in Counter(guesses).items() if n >= _MAIN_SHARE * len(texts)}
    return [guess if guess in main else OTHER for guess in guesses]


def _fitting(text: str) -> list[str]:
    ranking = py3langid.rank(text[:_SAMPLE].encode(errors="replace").decode())
    return [language for language, score in ranking if ranking[0][1] - score <= _MAX_LOSS]
