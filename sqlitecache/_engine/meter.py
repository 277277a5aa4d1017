"""Count what happens in memory, so that no request waits for a write."""

import logging
import math
import threading
import time
from collections import Counter, deque
from collections.abc import Callable

from .._rules.events import BUCKETS_PER_DOUBLING, HITS, Event, period_of
from .._rules.forks import ForkAware, notice_fork
from .._rules.policy import HOUR
from .._rules.requests import Request
from .._rules.stored import Counts, Sample
from .._stores import Store

log = logging.getLogger("sqlitecache")

_MAX_WAITING_SAMPLES = 10_000
_MAX_WAITING_SLOTS = 100_000

Fault = Callable[[Request, Event, Exception], None]
Finished = tuple[float, str, str | None, Event, float, int, int]
"""A request: when, task, category, how it ended, its seconds, the slot that served it or 0, the tokens saved."""


class Meter(ForkAware):
    def __init__(self, store: Store, clock: Callable[[], float]) -> None:
        self._store, self._clock = store, clock
        self._logged_at: dict[tuple[Event, type], float] = {}
        super().__init__()

    def start_afresh(self) -> None:
        self.lock = threading.RLock()
        self.finished: deque[Finished] = deque()
        self.samples: deque[tuple[Sample, int]] = deque(maxlen=_MAX_WAITING_SAMPLES)
        self._others: deque[tuple[int, str, str, str]] = deque()
        self._events: Counter[tuple[int, str, str, str]] = Counter()
        self._latencies: Counter[tuple[int, str, bool, int]] = Counter()
        self._hits: Counter[int] = Counter()

    def note_end(self, request: Request, event: Event, started: float, category: str | None = None) -> None:
        """Count a request that no entry served."""
        task, category = request.options.route.task, category or request.options.category
        self.finished.append((self._clock(), task, category, event, time.perf_counter() - started, 0, 0))

    def count(self, request: Request, event: Event, category: str | None = None) -> None:
        """Count something that is not the end of a request."""
        options = request.options
        self._others.append((period_of(self._clock()), options.route.task, category or options.category or "", event))

    def fault(self, request: Request, event: Event, error: Exception) -> None:
        self.count(request, event)
        self.log_once(event, error)

    def log_once(self, event: Event, error: Exception) -> None:
        """Log a kind of fault at most once an hour."""
        kind = (event, type(error.__cause__ or error))
        if time.monotonic() - self._logged_at.get(kind, -math.inf) > HOUR:
            self._logged_at[kind] = time.monotonic()
            part = "cache file" if event == Event.FILE_FAULT else "semantic tier"
            log.warning("The %s failed, so requests that need it go to the model: %s", part, error)

    def add_up(self) -> Counts:
        """Return the counts that are still to be written. They hold still while the caller has the lock."""
        with self.lock:
            self._events.update([self._others.popleft() for _ in range(len(self._others))])
            batch = [self.finished.popleft() for _ in range(len(self.finished))]
            kinds = Counter(
                (now // HOUR, task, category, event, math.log2(seconds or 1e-9) * BUCKETS_PER_DOUBLING // 1, tokens)
                for now, task, category, event, seconds, _, tokens in batch
            )
            for (hour, task, category, event, bucket, tokens), n in kinds.items():
                period = period_of(hour * HOUR)
                self._events[period, task, category or "", event] += n
                self._latencies[period, task, event in HITS, int(bucket)] += n
                if tokens:
                    self._events[period, task, category or "", Event.TOKENS_SAVED] += n * tokens
            if len(self._hits) < _MAX_WAITING_SLOTS:
                self._hits.update([slot for _, _, _, _, _, slot, _ in batch if slot])
            return Counts(self._events, self._latencies)

    def flush(self) -> None:
        """Write the counts to the store. If that fails, they wait for the next try."""
        notice_fork()
        with self.lock:
            if (counts := self.add_up()).events or self.samples:
                samples = [self.samples.popleft() for _ in range(len(self.samples))]
                self._store.record(counts, self._hits, samples, self._clock())
                for written in (self._events, self._latencies, self._hits):
                    written.clear()
