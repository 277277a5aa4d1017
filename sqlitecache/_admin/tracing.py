"""Describe entries, and trace a served answer back to the one it came from."""

from typing import Any

from .._cache.operations import Source, source_of
from .._rules.keys import ResultId
from .._rules.text import answer_text, iso, stored_answer
from .._store import Connection, entries, tallies
from .._store.entries import Entry
from .._store.tallies import Served

_HITS_SHOWN = 10


def describe(source: Source, now: float) -> dict[str, Any]:
    """Return an entry as JSON values. An example, whose entry has gone, has fewer of them."""
    described = {
        "id": source.id if isinstance(source, Entry) else source.entry_id,
        "question": source.question,
        "answer": stored_answer(source.value),
        "task": source.task,
        "model": source.model,
        "scope": source.scope,
        "category": source.category,
        "created_at": iso(source.created_at),
        "live": False,
    }
    if not isinstance(source, Entry):
        return described
    return described | {
        "answer": None if source.negative else described["answer"],
        "live": source.valid_until > now,
        "valid_until": iso(source.valid_until) if source.valid_until else None,
        "prompt_version": source.prompt_version or None,
        "answer_type": source.answer_type,
        "negative": bool(source.negative),
        "hits": source.hits,
        "complaints": source.complaints,
        "tokens": source.tokens,
    }


def answer_of(entry: dict[str, Any]) -> str:
    return "(the model could not answer)" if entry["answer"] is None else answer_text(entry["answer"])


def trace(db: Connection, result: ResultId, now: float) -> dict[str, Any]:
    """Return the entry behind an id, the semantic hit if the id names one, and the entry's latest such hits."""
    source, hit = source_of(db, result), tallies.served(db, str(result))
    hits = tallies.served_from(db, result.entry_id, _HITS_SHOWN)
    if not (source or hit or hits):
        later = entries.get(db, result.source)
        replaced = f"its question now has another answer, {later.id}" if later else "it was never stored, or has gone"
        raise ValueError(f"the cache has nothing under {result}: {replaced}")
    return {
        "id": str(result),
        "semantic": result.asked != result.source,
        "served": hit and _describe_hit(hit),
        "entry": source and describe(source, now),
        "semantic_hits": [_describe_hit(other) for other in hits if other != hit],
    }


def _describe_hit(hit: Served) -> dict[str, Any]:
    return {"id": hit.id, "at": iso(hit.at), "question": hit.question, "verdict": hit.verdict}
