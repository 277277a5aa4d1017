"""Export live answers to a file that `import` reads back as they were."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from .._rules.keys import Route
from .._rules.outputs import private_output
from .._rules.policy import TaskRule
from .._rules.requests import Options, Requests
from .._rules.stored import Entry, Selection
from .._rules.text import iso
from .._rules.values import from_json
from .._stores import Store
from .._tables.reader import NO_PARAMS
from .._tables.writer import COLUMNS, Fields, writer_for


def export(
    store: Store, selection: Selection, target: Path, now: float, *, scoped: bool, overwrite: bool
) -> dict[str, int]:
    """Write the selected entries, those with a scope only if `scoped`. The file appears whole or not at all."""
    write, requests, counts = writer_for(target), Requests({}), Counter(exported=0, scoped=0, scoped_left_out=0)

    def chosen() -> Iterator[Fields]:
        for entry in (entry for entry in store.scan(selection, now) if not entry.negative):
            if entry.scope is None or scoped:
                counts.update(exported=1, scoped=int(entry.scope is not None))
                yield _fields(entry, requests)
            else:
                counts["scoped_left_out"] += 1

    with private_output(target, store.path, overwrite=overwrite) as draft, draft.open("wb") as file:
        write(file, chosen())
    return dict(counts)


def _fields(entry: Entry, requests: Requests) -> Fields:
    normalising = Options(Route(entry.task, entry.model, entry.prompt_version, entry.params), TaskRule())
    return {name: getattr(entry, name, None) for name in COLUMNS} | {
        "answer": from_json(entry.value),
        "valid_until": iso(entry.valid_until),
        "params_digest": entry.params or NO_PARAMS,
        "normalize": requests.request(entry.question, normalising, entry.scope).key == entry.key,
    }
