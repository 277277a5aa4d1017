"""Note how a bot calls each route, so that the command line can reach the same keys."""

import math

from .._rules.embedding import Embedder
from .._rules.keys import Route
from .._rules.requests import Request
from .._rules.stored import Entry, KnownRoute

_NOTE_EVERY = 60  # seconds
_REMEMBERED = 1000


class RouteNotes:
    def __init__(self, embedder: str | Embedder | None) -> None:
        self._embedder = {
            "embedder": getattr(embedder, "name", embedder),
            "own_embedder": not isinstance(embedder, str),
        }
        self._noted_at: dict[tuple[Route, bool], float] = {}

    def due(self, request: Request, entry: Entry) -> KnownRoute | None:
        """Return a note to store with the entry, unless there was one lately."""
        options, now = request.options, entry.created_at
        route, has_examples = options.route, options.rule.reuses(entry.answer_type)
        if abs(now - self._noted_at.get((route, has_examples), -math.inf)) < _NOTE_EVERY:
            return None
        if len(self._noted_at) >= _REMEMBERED:
            self._noted_at = {}
        self._noted_at[route, has_examples] = now
        return KnownRoute(
            route, options.settings(**self._embedder, scoped=request.scope is not None), has_examples, 1, now
        )
