"""Expire answers, judge them, and erase a customer's words. The library and the command line share these."""

import difflib
import json
import unicodedata

import regex

from .._rules.events import Event
from .._rules.keys import ResultId, asker_digest, lies_in
from .._rules.normalize import PILE_OF_MARKS, plain_characters
from .._rules.policy import Duration, check_name, seconds
from .._rules.stored import Covers, Erased, Selection, Words
from .._rules.values import storable, texts_in
from .._stores import Store

_LISTED = 30
# Thai and Indic marks are vowels, so only these are left out.
_ACCENT = regex.compile(r"(?<=[\p{Cased}\p{Arabic}\p{Hebrew}])\p{Mn}+|['\N{MODIFIER LETTER APOSTROPHE}]")
_GAP = regex.compile(r"[\s\p{Pd}\p{Ps}\p{Pe}.,/_+]+")
_STROKED = str.maketrans("øłđħı", "oldhi")  # letters whose accents are no marks of their own
_IDLE_SPACE = regex.compile(r" (?:(?<!\p{Cased} )|(?!\p{Cased}))")  # as in 4111 1111, or between Chinese words


def select(*, id: str | None = None, **names: str | None) -> Selection:
    for option, name in names.items():
        check_name(option, name)
    stored = {option: name and storable(name) for option, name in names.items()}
    return Selection(**stored, id=None if id is None else ResultId.parse(id))


def check_names(store: Store, selection: Selection) -> None:
    """Raise `ValueError`, with the names that exist, if the selection has one that the store has never seen.

    It reads every entry, so call it only once the selection has turned out empty.
    """
    for field, plural in (("category", "categories"), ("task", "tasks"), ("model", "models")):
        name = getattr(selection, field)
        if name is not None and name not in (known := store.names(field)):
            likeliest = sorted(known, key=lambda other: (-difflib.SequenceMatcher(a=name, b=other).ratio(), other))
            more = f" and {len(known) - _LISTED:,} more" if len(known) > _LISTED else ""
            listed = ", ".join(map(repr, likeliest[:_LISTED])) or "none"
            raise ValueError(f"there is no {field} {name!r}; the cache has these {plural}: {listed}{more}")


def expire(store: Store, selection: Selection, after: Duration, now: float, *, dry_run: bool = False) -> int:
    """End the selected entries `after` from now, and return how many were live."""
    delay = seconds("after", after)
    if selection == Selection():
        raise ValueError("say what to expire: a category, a task, a model or an id")
    if dry_run:
        return sum(store.live_counts(selection, now).values())
    return store.expire(selection, now, now + delay if delay else 0.0)  # 0 holds for a process whose clock is behind


def judge(store: Store, result: ResultId, event: Event, now: float) -> bool:
    """Record a complaint or a review. Return False if that had been done before."""
    from .._semantic.records import with_verdict  # brings in NumPy, which most commands never need

    return store.judge(result, event, now, lambda state: with_verdict(state, wrong=event != Event.REVIEW_RIGHT))


def erase(
    store: Store,
    now: float,
    *,
    scope: str | int | None,
    id: str | None,
    matching: str | None,
    all: bool,
    dry_run: bool = False,
) -> Erased:
    from .._semantic.records import without_profile  # likewise

    if not isinstance(all, bool):
        raise TypeError(f"all must be True or False, not {all!r}")
    if sum(option is not None for option in (scope, id, matching)) + all != 1:
        raise ValueError("say what to erase with exactly one of scope, id, matching and all")
    if all and not dry_run:
        store.forget()
    return store.erase(_target(scope, id, matching), without_profile, now, dry_run=dry_run)


def _target(scope: str | int | None, id: str | None, matching: str | None) -> Covers:
    if scope is not None:
        check_name("scope", str(scope) if type(scope) is int else scope, required=True)
        name, digest = storable(str(scope)), asker_digest(str(scope))
        return lambda words: lies_in(words.scope or "", name) or digest in words.asker or words.category == name
    if id is not None:
        result = ResultId.parse(id)
        return {result.origin, result.asked}
    if matching is None:
        return lambda _: True
    check_name("matching", matching)
    if not (phrase := _fold(storable(matching))):
        raise ValueError("matching must not be empty, or only punctuation: it would match everything")
    digest = asker_digest(matching)

    def covers(words: Words) -> bool:
        texts = (words.question, words.scope, words.category, *_spellings(words.value), *_spellings(words.envelope))
        return digest in words.asker or any(phrase in _fold(text) for text in texts if text)

    return covers


def _spellings(encoded: str | None) -> list[str]:
    """Return stored JSON as it is and, if it has escapes that could hide a phrase, its strings too."""
    if not encoded or "\\" not in encoded:
        return [encoded or ""]
    try:
        return [encoded, *texts_in(json.loads(encoded, object_pairs_hook=lambda pairs: list(map(list, pairs))))]
    except ValueError:  # a damaged row must not stop an erasure
        return [encoded]


def _fold(text: str) -> str:
    """Drop case, width, accents, punctuation and idle spaces, so that a name is found however it was typed."""
    if not text.isascii() and not PILE_OF_MARKS.search(text):
        text = unicodedata.normalize("NFD", plain_characters(text).casefold()).translate(_STROKED)
    return _IDLE_SPACE.sub("", _GAP.sub(" ", _ACCENT.sub("", text.casefold())).strip())
