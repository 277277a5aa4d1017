"""Start a new cache from the contents of another store."""

from collections.abc import Iterable
from functools import partial

from ..._rules.stored import CategoryEnd, Complaint, Content, Entry, Example, GroupState, KnownRoute
from ..interface import StoreError
from . import entries, examples, layout
from .corrections import note_end
from .layout import CONTROL
from .server import Server, batches
from .transaction import Transaction


class Filling(Server):
    def fill(self, contents: Iterable[Content], now: float) -> None:
        if self.exists():  # the copy could bring back what has been corrected there
            raise ValueError(f"there is a cache at {self.path} already: copy before any bot starts, or to a new prefix")
        self.open()
        version = first = self.epoch
        usable = (one for one in contents if self.can_search or not isinstance(one, Example))
        for batch in batches(usable):
            version = self.change(partial(self._add, batch, first, version, now), growing=True)

    def _add(self, batch: list[Content], first: int, version: int, now: float, transaction: Transaction) -> int:
        """The other store's expiries are numbered on from `first`. Return the version that this batch leaves."""
        if transaction.number("version") != version:
            raise StoreError(f"{self.path} was corrected during the copy, which has stopped")
        for one in batch:
            if isinstance(one, Complaint):
                field = layout.complaints_field(one.slot)
                known = layout.load(transaction.get(CONTROL, field), {})
                transaction.set(CONTROL, field, layout.dump(known | {one.tag: one.at}))
            elif isinstance(one, CategoryEnd):
                version = max(version, first + one.seq)
                note_end(transaction, one._replace(seq=first + one.seq))
            elif isinstance(one, Entry):
                version = max(version, first + one.last_expiry)
                entries.put(transaction, one._replace(last_expiry=first + one.last_expiry), now)
            elif isinstance(one, Example):
                transaction.do("drop_example", one.slot)
                examples.add(transaction, one, now)
            elif isinstance(one, GroupState):
                examples.save_state(transaction, *one)
            elif isinstance(one, KnownRoute):
                entries.note_route(transaction, one)
            else:
                examples.save_learner(transaction, *one)
        transaction.do("HSET", CONTROL, "version", version)
        return version
