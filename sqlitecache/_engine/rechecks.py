"""Ask the model again, now and then, about a popular answer that it may have made from more than the question."""

from .._rules.events import Event
from .._rules.requests import Request
from .._rules.stored import RECHECK, UNCONFIRMED, Entry
from .._rules.values import bare, from_json
from .lazy import Lazy
from .meter import Fault

_EVERY = 60  # requests
_REST = 60  # seconds
_CONFIRMATIONS = 3  # after a change; each further one doubles it, so an answer that differs by asker stays stopped
_MOST_DOUBLINGS = 8
_REMEMBERED = 100_000


class Rechecks:
    def __init__(self, lazy: Lazy, fault: Fault) -> None:
        self._lazy, self._fault = lazy, fault
        self._requests: dict[int, int] = {}  # by slot
        self._due: set[int] = set()
        self._resting: dict[int, float] = {}  # until when

    def count(self, slot: int) -> bool:
        """Count a request for an entry. True if it is the one to go to the model."""
        n = self._requests[slot] = self._requests.get(slot, 0) + 1
        if n == 1 and len(self._requests) > _REMEMBERED:
            self._requests, self._due = {}, set()
        if n % _EVERY:
            return False
        self._due.add(slot)
        return True

    def rest(self, slot: int, now: float) -> None:
        """The tail of a stampede is no sign that an answer has been popular for a while."""
        if len(self._resting) > _REMEMBERED:
            self._resting = {}
        self._resting[slot] = now + _REST

    def take(self, slot: int, now: float) -> bool:
        """True for one caller after `count` has been."""
        try:
            self._due.remove(slot)
        except KeyError:
            return False
        return now >= self._resting.get(slot, now)

    def revise(self, request: Request, old: Entry, new: Entry | None) -> Entry | None:
        """Return what to store in place of `old`, if anything. `new` is None for an answer that may not be stored."""
        try:
            agreed = new is not None and (old.value == new.value or not self._conflict(request, old, new))
        except Exception as error:  # noqa: BLE001 - an embedder, or a caller's same_answer, can fail in any way
            self._fault(request, Event.SEMANTIC_FAULT, error)
            return None
        if not agreed:  # the new answer is not served until the model has repeated it, and does not outlive the old
            new = new or old
            return new._replace(
                valid_until=min(old.valid_until, new.valid_until),
                cautions=new.cautions | UNCONFIRMED | RECHECK,
                changes=old.changes + 1,
                unconfirmed=_CONFIRMATIONS << min(old.changes, _MOST_DOUBLINGS),
            )
        if not old.unconfirmed:
            return None
        left = old.unconfirmed - 1
        return old._replace(unconfirmed=left, cautions=old.cautions if left else old.cautions & ~UNCONFIRMED)

    def _conflict(self, request: Request, old: Entry, new: Entry) -> bool:
        from .._semantic.conflicts import conflict  # brings in NumPy, which exact-only callers never need

        first, second = (from_json(bare(entry.value)) for entry in (old, new))
        lexicon = self._lazy.similar().lexicon() if self._lazy.loaded else None
        return new.negative or conflict(old.question, first, second, request.options.rule.same_answer, lexicon)
