"""Describe entries, and trace a served answer back to the one it came from."""

from collections.abc import Iterator
from typing import Any

from .._rules.keys import ResultId
from .._rules.stored import Entry, Example, Sample
from .._rules.text import answer_text, iso, stored_answer
from .._stores import Store


def describe(origin: Entry | Example, now: float) -> dict[str, Any]:
    """Return an entry as JSON values. An example, whose entry has gone, has fewer of them."""
    described = {
        "id": origin.id if isinstance(origin, Entry) else origin.entry_id,
        "question": origin.question,
        "answer": stored_answer(origin.value),
        "task": origin.task,
        "model": origin.model,
        "scope": origin.scope,
        "category": origin.category,
        "created_at": iso(origin.created_at),
        "live": False,
    }
    if not isinstance(origin, Entry):
        return described
    return described | {
        "answer": None if origin.negative else described["answer"],
        "live": origin.valid_until > now,
        "valid_until": iso(origin.valid_until) if origin.valid_until else None,
        "prompt_version": origin.prompt_version or None,
        "answer_type": origin.answer_type,
        "negative": bool(origin.negative),
        "hits": origin.hits,
        "complaints": origin.complaints,
        "tokens": origin.tokens,
    }


def answer_of(entry: dict[str, Any]) -> str:
    return "(the model could not answer)" if entry["answer"] is None else answer_text(entry["answer"])


def trace(store: Store, result: ResultId, now: float) -> dict[str, Any]:
    """Return the entry behind an id, the semantic hit if the id names one, and the entry's latest such hits."""
    origin, later, hit, hits = store.trace(result)
    if not (origin or hit or hits):
        replaced = f"its question now has another answer, {later.id}" if later else "it was never stored, or has gone"
        raise ValueError(f"the cache has nothing under {result}: {replaced}")
    return {
        "id": str(result),
        "semantic": result.is_semantic,
        "served": hit and _describe_hit(hit),
        "entry": origin and describe(origin, now),
        "semantic_hits": [_describe_hit(other) for other in hits if other != hit],
    }


def unreviewed(store: Store, task: str | None, since: float, now: float) -> Iterator[dict[str, Any]]:
    """Yield the semantic hits that have no verdict, in random order."""
    for result_id in store.unreviewed(task, since):
        origin, _, hit, _ = store.trace(ResultId.parse(result_id))
        if hit and origin:
            yield {"id": hit.id, "question": hit.question, "entry": describe(origin, now)}


def _describe_hit(hit: Sample) -> dict[str, Any]:
    return {"id": hit.id, "at": iso(hit.at), "question": hit.question, "verdict": hit.verdict}
