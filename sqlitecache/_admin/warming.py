"""Teach a real cache from a past log, without putting the log's answers before customers unasked."""

from dataclasses import dataclass
from typing import Any

from .._rules.text import iso
from .._stores import Store
from .._tables.limits import FileError
from .._tables.reader import Record
from .bot_route import BotRoute
from .destination import Destination, Placer
from .loading import Item, Loader, Progress
from .log import Log

# The log is replayed this many seconds ago. An entry that ends now is then live for the replay, and never for the bot.
_A_MOMENT = 0.001


@dataclass
class Warming:
    placer: Placer
    items: list[Item]
    notes: list[str]
    now: float

    def run(self, store: Store, progress: Progress) -> dict[str, Any]:
        loader = Loader(store, self.now - _A_MOMENT)
        stored = list(loader.learn_from(self.items, progress, ended_by=self.now))
        deadlines = [entry.valid_until for entry in stored if entry.valid_until > self.now]
        return {
            "questions": len(self.items),
            "stored": len(stored),
            "live": len(deadlines),
            "first_expiry": iso(min(deadlines)) if deadlines else None,
            "last_expiry": iso(max(deadlines)) if deadlines else None,
            "learning": sorted(loader.still_learning),
            "skipped": self.placer.skipped.figures(),
            "routes": self.placer.figures(),
            "notes": self.notes,
        }


def plan_warming(log: Log, store: Store | None, destination: Destination, now: float, *, serve: bool) -> Warming:
    """Check the log. Its labels will be live, and its written answers only if `serve`."""
    placer = Placer(store, destination, now - _A_MOMENT)
    placer.skipped = log.skipped
    latest: dict[bytes, Item] = {}
    rows = list(placer.place(log.records, log.default_task))
    personal = {item.request.text for _, item, _ in rows if item.entry.answer_type == "personal"}
    for record, item, why_not in rows:
        if item.request.scope is None and item.request.text in personal:
            why_not = why_not or "another row marks its question as personal"
        if why_not:
            placer.skipped.add(record, why_not)
            continue
        live = serve or item.entry.answer_type == "label"
        deadline = max(now, _deadline(record, item, now)) if live else now
        if deadline > now or item.needs_vector:
            latest[item.request.key] = item._replace(entry=item.entry._replace(valid_until=deadline))
        else:
            placer.skipped.add(record, "it would not be live, and the semantic tier cannot learn from it")
    for route in placer.routes:
        _check_route(route, has_scopes=any(record.scope for record in log.records))
    if not latest:
        raise FileError(f"no row can warm the cache ({placer.skipped})")
    return Warming(placer, list(latest.values()), [*log.notes, *placer.notes()], now)


def _deadline(record: Record, item: Item, now: float) -> float:
    """An answer's lifetime began when the model gave it."""
    given_at = min(record.time.timestamp(), now) if record.time else now
    return item.request.options.deadline(record.answer(), given_at)


def _check_route(route: BotRoute, *, has_scopes: bool) -> None:
    task = f"task {route.options.route.task!r} cannot be warmed"
    if (route.own_embedder or route.own_same_answer) and route.options.rule.semantic != "off":
        own = "embedder object" if route.own_embedder else "same_answer function"
        raise ValueError(f"{task} from here: the bot has its own {own}. Pass the log through its get_or_call")
    if route.scoped and not has_scopes:
        raise ValueError(f"{task} from this log: the bot passes a scope, and the log has no scope column")
