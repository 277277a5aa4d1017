"""Put into words the decision that a request would get. Nothing is written."""

from typing import TYPE_CHECKING, Any

from .._engine.path import Engine
from .._rules.events import Event
from .._rules.keys import ResultId
from .._rules.text import iso, stored_answer
from .._stores import Store
from .bot_route import BotRoute
from .tracing import describe

if TYPE_CHECKING:
    from .._semantic.verdict import Verdict

_NEIGHBOURS_SHOWN = 5


def explain(store: Store, route: BotRoute, text: str, scope: str | None, now: float) -> dict[str, Any]:
    faults: list[Exception] = []
    embedder = None if route.own_embedder else route.embedder
    engine = Engine(store, embedder, lambda: now, on_fault=lambda _request, _event, error: faults.append(error))
    request = engine.request(text, route.options, scope)
    event, reason, history, hit, gate, verdict, doubted = engine.decide(request)
    own, complained = store.entry(request.slot), bool(history and history.complained)
    exact = own if hit and not verdict else None
    entry = exact or (verdict and verdict.entry)
    if exact and exact.negative:
        event = Event.NEGATIVE
    elif verdict and event == Event.AUDIT:  # the bot makes its own draw
        event, reason = Event.SEMANTIC, "It is safe to reuse. A few such requests go to the model as audits."
    found = (
        f"valid until {iso(exact.valid_until)}"
        if exact
        else reason
        if doubted
        else "its entry has expired"
        if own
        else "no entry"
    )
    checks = [
        ("exact entry", bool(exact), found),
        ("complaints", not complained, "an answer to it was reported wrong" if complained else "none"),
        ("answer type", not gate, gate or f"{route.options.answer_type} answers may be reused"),
        *_semantic_checks(route, verdict),
    ]
    return {
        "text": text,
        "normalized": request.text,
        "route": route.describe(),
        "checks": [{"name": name, "passed": passed, "why": why} for name, passed, why in checks],
        "nearest": _nearest(verdict, now) if verdict else [],
        "source": event.value if entry else "unknown" if event == Event.UNAVAILABLE else "model",
        "reason": f"{reason.partition(';')[0]}: {faults[0]}" if faults else reason,
        "id": entry and str(ResultId.parse(entry.id)._replace(asked=request.slot)),
        "entry": entry and describe(entry, now),
        "caveats": route.caveats(has_scope=request.scope is not None),
    }


def _semantic_checks(route: BotRoute, verdict: "Verdict | None") -> list[tuple[str, bool | None, str]]:
    rule, forecast = route.options.rule, verdict and verdict.forecast
    met = f"a stored question is at or above the threshold of {rule.threshold}"
    if forecast:
        met = f"the risk is {forecast.risk:.2%}, and the budget allows {forecast.limit:.2%}"
    checks: list[tuple[str, bool | None, str]] = []
    for check, name, passed in (
        ("rule", f"task rule ({rule.semantic})", met),
        ("deadline", "valid_until", "a live entry holds the answer"),
        ("guard", "near-miss guard", "nothing that matters differs"),
    ):
        if not verdict or not all(passed for _, passed, _ in checks):
            checks.append((name, None, "not reached"))
        else:
            checks.append((name, False, verdict.reason) if verdict.failed == check else (name, True, passed))
    return checks


def _nearest(verdict: "Verdict", now: float) -> list[dict[str, Any]]:
    return [
        {
            "id": other.entry_id,
            "cosine": round(float(cosine), 3),
            "live": other.live_until > now,
            "question": other.question,
            "answer": stored_answer(other.value) if other.group else None,
        }
        for cosine, other in sorted(verdict.ranked, key=lambda pair: -pair[0])[:_NEIGHBOURS_SHOWN]
    ]
