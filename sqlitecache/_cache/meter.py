"""Count what happens in memory, so that no request waits for a write."""

import logging
import math
import threading
import time
from collections import Counter, deque

from .._rules.events import HITS, Event
from .._rules.forks import ForkAware
from .._rules.policy import HOUR
from .._store import Store, entries, tallies
from .._store.tallies import CountKey, LatencyKey, Served

log = logging.getLogger("sqlitecache")

_BUCKETS_PER_DOUBLING = 8
_MAX_WAITING_SAMPLES = 10_000
_MAX_WAITING_SLOTS = 100_000

Finished = tuple[float, str, str | None, Event, float, int, int]
"""A request: when, task, category, how it ended, its seconds, the slot that served it or 0, the tokens saved."""


def seconds_in(bucket: int) -> float:
    return float(2 ** ((bucket + 0.5) / _BUCKETS_PER_DOUBLING))


class Meter(ForkAware):
    def __init__(self) -> None:
        self.after_fork(child=True)
        self._logged_at: dict[tuple[Event, type], float] = {}
        super().__init__()

    def after_fork(self, *, child: bool) -> None:
        if child:  # what was counted so far is the parent's to write
            self.lock = threading.RLock()
            self.finished: deque[Finished] = deque()
            self.served: deque[tuple[Served, int]] = deque(maxlen=_MAX_WAITING_SAMPLES)
            self.counts: Counter[CountKey] = Counter()
            self.latencies: Counter[LatencyKey] = Counter()
            self._others: deque[CountKey] = deque()
            self._hits: Counter[int] = Counter()

    def count(self, now: float, task: str, category: str | None, event: Event) -> None:
        """Count something that is not the end of a request."""
        self._others.append((period_of(now), task, category or "", event))

    def fault(self, now: float, task: str, event: Event, error: Exception) -> None:
        self.count(now, task, None, event)
        self.log_once(event, error)

    def log_once(self, event: Event, error: Exception) -> None:
        """Log a kind of fault at most once an hour."""
        kind = (event, type(error.__cause__ or error))
        if time.monotonic() - self._logged_at.get(kind, -math.inf) > HOUR:
            self._logged_at[kind] = time.monotonic()
            part = "cache file" if event == Event.FILE_FAULT else "semantic tier"
            log.warning("The %s failed, so requests that need it go to the model: %s", part, error)

    def add_up(self) -> None:
        """Move what has been noted into `counts` and `latencies`. The caller holds the lock."""
        for _ in range(len(self._others)):
            self.counts[self._others.popleft()] += 1
        batch = [self.finished.popleft() for _ in range(len(self.finished))]
        kinds = Counter(
            (now // HOUR, task, category, event, math.log2(seconds or 1e-9) * _BUCKETS_PER_DOUBLING // 1, tokens)
            for now, task, category, event, seconds, _, tokens in batch
        )
        for (hour, task, category, event, bucket, tokens), n in kinds.items():
            period = period_of(hour * HOUR)
            self.counts[period, task, category or "", event] += n
            self.latencies[period, task, event in HITS, int(bucket)] += n
            if tokens:
                self.counts[period, task, category or "", Event.TOKENS_SAVED] += n * tokens
        if len(self._hits) < _MAX_WAITING_SLOTS:
            self._hits.update([request[5] for request in batch if request[5]])

    def flush(self, store: Store, now: float) -> None:
        """Write the counts to the file. If that fails, they wait for the next try."""
        with self.lock:
            self.add_up()
            if not (self.counts or self.served):
                return
            served = [self.served.popleft() for _ in range(len(self.served))]
            with store.write() as db:
                tallies.add_counts(db, self.counts)
                tallies.add_latencies(db, self.latencies)
                tallies.add_served(db, served)
                entries.note_hits(db, sorted(self._hits.items()), now)
            for written in (self.counts, self.latencies, self._hits):
                written.clear()


def period_of(now: float) -> int:
    return int(now // HOUR) * HOUR
