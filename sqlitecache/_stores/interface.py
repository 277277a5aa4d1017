"""What a store does. Each call is one atomic step on plain values, and raises `StoreError` if it cannot be taken.

On a `remote` store, a call that covers many entries takes them in batches. Repeating one that failed finishes it.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from .._rules import stored
from .._rules.events import Event
from .._rules.keys import ResultId, Route
from .._rules.policy import DAY
from .._rules.requests import Request

LONGEST_SAMPLED = 24_000  # bytes
KEEP_HOURLY_STATISTICS = 3 * DAY  # then they are kept by the day
KEEP_COMPLAINTS = 30 * DAY

Revision = Callable[[bytes | None], bytes]
"""A pure function from a state to the next."""


class StoreError(Exception):
    """The file or the server is locked, full, damaged or out of reach. To a bot this is a miss."""


class CacheFileError(ValueError):
    """The path does not name a cache that this release can use. The file is left as it is."""


class Store(Protocol):
    path: Path | str  # a file, or the name of a server, which holds no password
    closed: bool
    remote: bool = False  # it is a server: every call waits on the network, and other machines share it
    no_search: str | None = None  # why this server gives no semantic hits

    @property
    def can_search(self) -> bool: ...

    def exists(self) -> bool:
        """Whether there is anything to open. It makes nothing."""

    def reopened(self, patience: float) -> "Store":
        """Return another way to the same cache, not yet opened, that is only to inspect it."""

    def open(self) -> None:
        """Connect now, letting go of a file that has been deleted, swapped, damaged or upgraded since the last time."""

    def close(self) -> None: ...

    # Requests

    def find(self, request: Request, now: float) -> stored.Hit | None:
        """Return a live entry if that takes no waiting. It never raises. An event loop may call it, unless the
        store is `remote`.
        """

    def history(self, request: Request, now: float, *, wait: bool = True) -> stored.History | None:
        """With `wait=False` it is as quick as `find`, and returns None when it cannot say at once."""

    def entry(self, slot: int) -> stored.Entry | None:
        """Return the entry in a slot, live or not."""

    def neighbourhood(self, pool: stored.Pool, bits: bytes, k: int, now: float, *, live: bool) -> stored.Neighbourhood:
        """Return the `k` examples whose bits differ least, with what has been learned about them."""

    def sample(self, pool: stored.Pool, k: int, now: float) -> list[stored.Neighbour]:
        """Pick `k` of a pool's examples, whatever their age or group. Leave out answers of over `LONGEST_SAMPLED`."""

    def live_entries(
        self, pool: stored.Pool, group: int, slots: Sequence[int], more: int, now: float
    ) -> list[stored.Entry]:
        """Return the entries that a group may serve: those in `slots`, in that order, then up to `more` others."""

    def commit(self, writes: Sequence[stored.Write], last_expiry: int) -> list[stored.Written | None]:
        """Store them all, or none. None stands for one that a complaint, or a later expiry than that, rules out.

        A `remote` store takes a long list some hundreds at a time, so as not to hold up its server.
        """

    def lease(self, slot: int, holder: str, seconds: float) -> bool:
        """Take or renew the right to ask the model. False while another has it. Only a `remote` store has leases."""
        return True

    def release(self, slot: int, holder: str, *, alone: bool) -> None:
        """Give a lease up. With `alone` nothing was stored, so those who wait all go on at once."""
        return

    def note_details(self, digests: Collection[int], slot: int, enough: int, now: float) -> bool:
        """Note the details in a question's answer. True if each has now been given for `enough` questions."""

    def record(
        self, counts: stored.Counts, hits: Mapping[int, int], samples: Sequence[tuple[stored.Sample, int]], now: float
    ) -> None:
        """Add counts, each slot's hits, and samples. One whose `last_expiry` precedes an erasure is dropped."""

    # Corrections, which survive a power cut

    def expire(self, selection: stored.Selection, now: float, deadline: float) -> int:
        """Move the deadline of live entries and their examples, and of calls under way. Return how many entries.

        It prolongs no negative, personal or timely entry.
        """

    def judge(self, result: ResultId, event: Event, now: float, revise: Revision) -> bool:
        """Record a complaint or a review, and `revise` its group's state. False if it had been recorded before."""

    def erase(self, covers: stored.Covers, revise: Revision, now: float, *, dry_run: bool) -> stored.Erased:
        """Remove words for good, categories' names included, and `revise` the groups that it belonged to."""

    def withdraw(self, result: ResultId) -> bool:
        """Take back a complaint. False if there was none."""

    def forget(self) -> None:
        """Drop what was learned from all questions together."""

    # Reading

    def entries(self, selection: stored.Selection, live_at: float | None, limit: int) -> list[stored.Entry]:
        """Return the newest."""

    def scan(self, selection: stored.Selection, now: float) -> Iterator[stored.Entry]:
        """Yield the live entries by task and category, then the oldest first, without holding them all."""

    def live_counts(self, selection: stored.Selection, now: float) -> dict[tuple[str, str], int]:
        """Count live entries by task, and category or ""."""

    def names(self, field: str) -> set[str]:
        """Return every "category", "task" or "model" that the store has seen."""

    def trace(self, result: ResultId) -> stored.Trace: ...

    def unreviewed(self, task: str | None, since: float) -> list[str]:
        """Return the ids of the samples that have no verdict, in random order."""

    def routes(self) -> list[stored.KnownRoute]:
        """Return every route, the latest first."""

    def route_contents(self, task: str) -> dict[Route, tuple[int, str]]:
        """Return, for each of a task's routes, how many entries it has and the latest one's question."""

    def counts(self, since: float) -> stored.Counts:
        """Add up the periods that start at `since` or later. Each sum stands under its latest period."""

    def timeline(self, since: float) -> list[tuple[int, str, str, int]]:
        """Return (period, task, event, n) for the periods that start at `since` or later."""

    def totals(self) -> list[tuple[str, str, int]]:
        """Return (task, event, n) since the store was made."""

    def highlights(self, since: float, now: float, soon: float, limit: int) -> stored.Highlights: ...

    # Upkeep

    def upkeep(self, now: float, max_size: int) -> Iterator[None]:
        """Do a running bot's upkeep, yielding between steps that are short enough to hold up no request."""

    def prune(self, now: float, max_size: int) -> tuple[int, int]:
        """Do all the upkeep that is due, give free space back, and return the bytes used before and after."""

    def check(self) -> stored.Health: ...

    def back_up(self, target: Path, *, overwrite: bool) -> None: ...

    def contents(self, now: float) -> Iterator[stored.Content]:
        """Yield what is live or learned, as of one moment. Statistics and samples are left out."""
        raise ValueError("only a file can be copied: from Redis, use `sqlitecache export` or Redis's own replication")

    def fill(self, contents: Iterable[stored.Content], now: float) -> None:
        """Make a new cache of another's contents."""
        raise ValueError("the target must be a Redis URL: `sqlitecache backup` copies to a file")
