"""Bring in the semantic step on first need: it takes NumPy, which exact-only callers never load."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from .._rules.embedding import Embedder
from .._rules.forks import ForkAware, notice_fork
from .._rules.requests import Request
from .._stores import Store

if TYPE_CHECKING:
    from .._semantic.ownership import Ownership
    from .similar import Similar


class Lazy(ForkAware):
    """`embedder` is None where only the bot has it."""

    def __init__(self, store: Store, embedder: str | Embedder | None, clock: Callable[[], float]) -> None:
        self._store, self.embedder, self._clock = store, embedder, clock
        self._similar: Similar | None = None
        self._inherited: list[Similar | None] = []
        super().__init__()

    def start_afresh(self) -> None:
        # An embedder's threads do not survive a fork. It is kept, since freeing it would wait for them.
        self._inherited.append(self._similar)
        self._similar, self.in_use = None, False
        self._ownership: Ownership | None = None
        self._making, self._fitting = threading.Lock(), threading.Lock()

    @property
    def loaded(self) -> bool:
        return self._similar is not None and self._similar.embedder.loaded

    def may_embed(self, request: Request) -> bool:
        return (request.options.rule.may_load_embedder and self.embedder is not None) or self.loaded

    def similar(self) -> "Similar":
        notice_fork()
        if self._similar is None:
            from .similar import Similar

            self.in_use = True
            with self._making:
                self._similar = self._similar or Similar(self._store, self.embedder or "", self._clock)
        return self._similar

    def ownership(self) -> "Ownership":
        """Raises `EmbedderBusyError` while the embedder is being loaded."""
        from .._semantic.ownership import Ownership

        vectors = self.similar().embedder.get()
        with self._fitting:
            self._ownership = self._ownership or Ownership(vectors)
            return self._ownership

    def warm(self) -> None:
        self.similar().warm()
        self.ownership()
