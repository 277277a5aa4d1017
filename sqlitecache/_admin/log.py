"""A log of past traffic: its usable rows, in the order in which to replay them."""

import random
from dataclasses import dataclass

from .._tables.limits import FileError
from .._tables.reader import COMMON_ROLES, Contents, Record
from .destination import Skipped

ROLES = (*COMMON_ROLES, "language", "time", "date")


@dataclass
class Log:
    records: list[Record]
    timed: bool  # whether the clock follows the rows' times
    skipped: Skipped
    notes: list[str]

    @property
    def default_task(self) -> str:
        return "classify" if all(record.only_label for record in self.records) else "faq"


def as_log(contents: Contents, seed: int | None = None) -> Log:
    """Order the rows by the shuffle that `seed` gives, else by their times, else as they are."""
    skipped = Skipped()
    for record in contents.records:
        if record.lacks:  # a real log has empty messages and failed calls
            skipped.add(record, f"the {record.lacks} is empty")
    records = [record for record in contents.records if not record.lacks]
    if not records:
        raise FileError(f"no row can be replayed ({skipped})")
    timed = any(record.time for record in records)
    if timed and (untimed := next((record for record in records if not record.time), None)):
        raise FileError(
            "it has no time, though others do: fill it in, or pass --column time= --column date=", untimed.row
        )
    if seed is not None:
        records = random.Random(seed).sample(records, len(records))
    elif timed:
        records.sort(key=lambda record: record.time.timestamp() if record.time else 0)
    return Log(records, timed and seed is None, skipped, contents.notes)
