"""Say what the cache would do with a text, by asking the request path's own tiers. Nothing is written."""

from typing import Any

from .._cache.meter import Meter
from .._cache.path import why_unkeyed
from .._cache.tiers import Tiers, closed_gate
from .._rules.events import Event
from .._rules.keys import ResultId
from .._rules.requests import Request, Requests
from .._rules.text import iso, stored_answer
from .._semantic.search import NEVER_SERVED, Search
from .._semantic.verdict import Verdict
from .._store import Store, entries, evidence, histories
from .bot_route import BotRoute
from .tracing import describe

_NEIGHBOURS_SHOWN = 5


def explain(store: Store, route: BotRoute, text: str, scope: str | None, now: float) -> dict[str, Any]:
    request = Requests({}).request(text, route.options, scope)
    tiers = Tiers(store, Meter(), route.embedder, lambda: now)
    with store.read() as db:
        own = entries.get(db, request.slot) if request.key else None
        exact = own and entries.get_live(db, now, own.slot, own.id)
        history = histories.of(db, request.slot, request.options.route)
        complained = history.complained
        gate = closed_gate(request, history) if request.key else why_unkeyed(request).reason
    verdict = Verdict(Event.GATE, gate) if gate else _consult(tiers, route, request, now)
    event, reason, entry = verdict.event, verdict.reason, verdict.source
    if exact:
        event = Event.NEGATIVE if exact.negative else Event.EXACT
        reason, entry = "the same question was answered before", exact
    elif verdict.search:
        lookup = tiers.look_up(request)
        if lookup.event == Event.AUDIT:  # the bot makes its own draw
            reason += " A few such requests go to the model as audits."
        else:
            event, reason, entry = lookup.event, lookup.reason, entry if lookup.found else None
    found = f"valid until {iso(exact.valid_until)}" if exact else "its entry has expired" if own else "no entry"
    return {
        "text": text,
        "normalized": request.text,
        "route": route.describe(),
        "checks": [
            _check("exact entry", bool(exact), found),
            _check("complaints", not complained, "an answer to it was reported wrong" if complained else "none"),
            _check("answer type", not gate, gate or f"{route.options.answer_type} answers may be reused"),
            *_semantic_checks(request, verdict),
        ],
        "nearest": _nearest(store, verdict.search, now) if verdict.search else [],
        "source": event.value if entry else "unknown" if event == Event.UNAVAILABLE else "model",
        "reason": reason,
        "id": entry and str(ResultId.parse(entry.id)._replace(asked=request.slot)),
        "entry": entry and describe(entry, now),
        "caveats": route.caveats(has_scope=request.scope is not None),
    }


def _consult(tiers: Tiers, route: BotRoute, request: Request, now: float) -> Verdict:
    if route.own_embedder:
        return Verdict(Event.UNAVAILABLE, "only the bot can search with its own embedder")
    try:
        return tiers.semantic.consult(request, now)
    except Exception as error:  # noqa: BLE001 - an embedder can fail in any way, and the exact tier can still be shown
        return Verdict(Event.UNAVAILABLE, f"the semantic tier failed: {error}")


def _semantic_checks(request: Request, verdict: Verdict) -> list[dict[str, Any]]:
    """The tier stops at the first check that fails, and its event says which that was."""
    rule, forecast = request.options.rule, verdict.search and verdict.search.forecast
    if forecast:
        met = f"the risk is {forecast.risk:.2%}, and the budget allows {forecast.limit:.2%}"
    else:
        met = f"a stored question is at or above the threshold of {rule.threshold}"
    checks = [
        (f"task rule ({rule.semantic})", met, (Event.NEW, Event.LEARNING, Event.UNSURE)),
        ("valid_until", "a live entry holds the answer", (Event.EXPIRED,)),
        ("near-miss guard", "nothing that matters differs", (Event.NEAR_MISS,)),
    ]
    reached, results = verdict.event not in (Event.GATE, Event.UNAVAILABLE), []
    for name, passed, failures in checks:
        failed = verdict.event in failures
        results.append(
            _check(name, not failed, verdict.reason if failed else passed)
            if reached
            else _check(name, None, "not reached")
        )
        reached &= not failed
    return results


def _check(name: str, passed: bool | None, why: str) -> dict[str, Any]:
    return {"name": name, "passed": passed, "why": why}


def _nearest(store: Store, search: Search, now: float) -> list[dict[str, Any]]:
    closest = sorted(search.ranked, key=lambda pair: -pair[0])[:_NEIGHBOURS_SHOWN]
    with store.read() as db:
        values = evidence.values(db, [other.slot for _, other in closest])
    return [
        {
            "id": other.entry_id,
            "cosine": round(float(cosine), 3),
            "live": other.live_until > now,
            "question": other.question,
            "answer": None if other.answer == NEVER_SERVED else stored_answer(values[other.slot]),
        }
        for cosine, other in closest
        if other.slot in values
    ]
