"""Turn a file's rows into entries under the routes that the bot uses. `import` and `replay --into` share this."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._engine import admission
from .._rules.keys import params_digest
from .._rules.policy import AnswerType
from .._rules.requests import Requests
from .._stores import Store
from .._tables.limits import FileError
from .._tables.reader import ROUTE_ROLES, Record
from .bot_route import BotRoute
from .loading import Item
from .routes import find_route, parse_params

_MAX_NOTES = 6


@dataclass(frozen=True)
class Destination:
    """What the operator typed about where a file's answers belong."""

    task: str | None = None
    model: str | None = None
    prompt_version: str | None = None
    route: str | None = None
    params: str | None = None
    embedder: str | None = None
    ttl: float | None = None
    answer_type: AnswerType | None = None  # this and the category are for the rows that name none
    category: str | None = None


@dataclass
class Skipped:
    """The rows that were left out, by reason."""

    rows: defaultdict[str, list[int]] = field(default_factory=lambda: defaultdict(list))

    def add(self, record: Record, why: str) -> None:
        self.rows[why].append(record.row)

    def figures(self) -> list[dict[str, Any]]:
        return [{"reason": why, "count": len(rows), "rows": sorted(rows)[:10]} for why, rows in self.rows.items()]

    def __str__(self) -> str:
        return "; ".join(f"row {rows[0]}{' and others' * (len(rows) > 1)}: {why}" for why, rows in self.rows.items())


class Placer:
    """`store` is None for a cache that is yet to be made."""

    def __init__(self, store: Store | None, destination: Destination, now: float) -> None:
        self._store, self._destination, self._now = store, destination, now
        self._requests = Requests({})
        self._routes: dict[tuple[str | None, ...], tuple[BotRoute, str]] = {}
        self._has_scopes = False
        self.skipped = Skipped()

    @property
    def routes(self) -> list[BotRoute]:
        return list({route.name: route for route, _ in self._routes.values()}.values())

    def notes(self) -> list[str]:
        caveats = (caveat for route in self.routes for caveat in route.caveats(has_scope=self._has_scopes))
        return list(dict.fromkeys(caveats))[:_MAX_NOTES]

    def figures(self) -> list[dict[str, Any]]:
        return [
            {"task": bot.options.route.task, "route": bot.name, "description": bot.describe(), "known": bot.known}
            for bot in self.routes
        ]

    def place(
        self, records: Sequence[Record], default_task: str | None = None
    ) -> Iterator[tuple[Record, Item, str | None]]:
        """Yield each row that is meant for the destination, with its item and why that may not be stored."""
        typed = self._typed_route(records, default_task)
        # An option picks among the rows when they differ, and otherwise replaces what they say.
        for role, wanted in typed.items():
            if wanted is not None and len({getattr(record, role) for record in records} - {None}) > 1:
                for record in records:
                    if getattr(record, role) not in (None, wanted):
                        self.skipped.add(record, f"it has another {role} (--column {role}= ignores that column)")
                records = [record for record in records if getattr(record, role) in (None, wanted)]
        self._has_scopes = all(record.scope for record in records)
        for record in records:
            task, *rest = (getattr(record, role) if wanted is None else wanted for role, wanted in typed.items())
            if not (task := task or default_task):
                raise FileError("it does not say which task it is for: pass --task", record.row)
            item, why_not = self._item(record, *self._route(task, *rest))
            yield record, item, why_not

    def _typed_route(self, records: Sequence[Record], default_task: str | None) -> dict[str, str | None]:
        to = self._destination
        typed = [to.task, to.model, to.prompt_version, to.params and params_digest(parse_params(to.params))]
        if to.route:
            typed = list(self._route(to.task or records[0].task or default_task or "", *typed[1:])[0].options.route)
        return dict(zip(ROUTE_ROLES, typed, strict=True))

    def _route(self, task: str, *rest: str | None) -> tuple[BotRoute, str]:
        if (task, *rest) not in self._routes:
            to, (model, version, digest) = self._destination, rest
            bot = find_route(
                self._store, task, model=model, prompt_version=version, route=to.route, params=to.params, digest=digest
            )
            if to.embedder:
                if bot.known and to.embedder != bot.embedder:
                    raise ValueError(
                        f"the bot's embedder is {bot.embedder!r}, and it would never see another's vectors"
                    )
                bot = bot if bot.known else dataclasses.replace(bot, embedder=to.embedder, own_embedder=False)
            self._routes[task, *rest] = bot, bot.settings()
        return self._routes[task, *rest]

    def _item(self, record: Record, bot: BotRoute, settings: str) -> tuple[Item, str | None]:
        to, options = self._destination, bot.options
        answer = record.answer(to.answer_type, to.category)
        # A row's own date stands, whatever the bot's policy.
        options = dataclasses.replace(options, rule=dataclasses.replace(options.rule, own_ttl=False))
        if to.ttl is not None:
            options = dataclasses.replace(options, ttl=to.ttl)
        if not bot.known:  # the row is all there is to show how the bot will call
            rule = options.rule if record.normalize else dataclasses.replace(options.rule, normalize=False)
            declared = options.declared_type or (answer.answer_type if rule.answer_type == "open" else None)
            options = dataclasses.replace(options, rule=rule, declared_type=declared)
        request = self._requests.request(record.question, options, record.scope)
        entry, why_not = admission.draft(request, answer, self._now)
        if why_not == admission.NO_LIFETIME:
            past = record.valid_until and record.valid_until.timestamp() <= self._now
            why_not = "its valid_until has passed" if past else "its task stores no answers without a --ttl"
        if entry.negative:
            why_not = "its answer is UNANSWERABLE"
        return Item(request, entry, None if bot.own_embedder else bot.embedder, settings), why_not
