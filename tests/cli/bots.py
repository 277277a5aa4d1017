"""Ways to fill a cache as a bot would."""

from sqlitecache import Policy

LOOSE = {"classify": Policy(semantic="threshold", threshold=0.7)}
STORED = "where is my parcel today"
SIMILAR = "where is my parcel now"
HOSTILE = "\x1b[2J\x9b31m\u202e[bold]<script>alert(1)</script>\"'"


def ask(cache, text, answer="an answer", **options):
    return cache.get_or_call(text, lambda _: answer, **{"task": "classify", "model": "m"} | options)


def semantic_hit(cache, asked=SIMILAR, **options):
    """Return a stored answer's result, and that of a similar question which it answered."""
    stored, hit = ask(cache, STORED, "tracking", **options), ask(cache, asked, "never asked", **options)
    assert hit.source == "semantic"
    return stored, hit
