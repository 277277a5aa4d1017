"""The keys, and how values are written in them. Each key starts with "{prefix}:", so all lie on one Cluster node.

control            hash: format, version, epoch, floor, erased, expiries, complaints:SLOT and ends:CATEGORY
entry:SLOT         hash: head, words, hits, used_at and calls
example:SLOT       hash: pool, group, live_until, forget_at, value, about and sketch
vectors:POOL       vector set of slots
group:POOL:GROUP   sorted set of slots, by live_until
state:POOL:GROUP   hash: state
learner:ID         hash: state and lessons
lease:SLOT         text: its holder
routes, details, samples, counts, latencies, totals: a hash each

Each correction raises `version`, which is the engine's `last_expiry`. Nothing that was asked for before `epoch` is
served, nothing from before `floor` is stored, and no sample from before `erased` is kept.
"""

import struct
from typing import Any

import orjson

from ..._rules.keys import Route, fingerprint
from ..._rules.policy import DAY
from ..._rules.stored import CategoryEnd, Entry, Example, KnownRoute, Neighbour, Sample

CONTROL, ROUTES, DETAILS, SAMPLES = "control", "routes", "details", "samples"
COUNTS, LATENCIES, TOTALS = "counts", "latencies", "totals"
ENTRY_FIELDS = ("head", "words", "hits", "used_at", "calls")

_WORDS = ("value", "question", "envelope")  # apart from the head, so that counting and expiring never read them
_EXAMPLE_FIELDS = ("pool", "group", "live_until", "forget_at", "value")  # those that the script reads or changes
_LONGEST_LIFE = 36500 * DAY
_FLOATS = [struct.pack("<8f", *(1 if byte >> bit & 1 else -1 for bit in range(8))) for byte in range(256)]

dump = orjson.dumps


def load(raw: bytes | None, default: Any = None) -> Any:
    return orjson.loads(raw) if raw else default


def entry_key(slot: int) -> str:
    return f"entry:{slot}"


def example_key(slot: int) -> str:
    return f"example:{slot}"


def group_key(pool: int, group: int) -> str:
    return f"group:{pool}:{group}"


def state_key(pool: int, group: int) -> str:
    return f"state:{pool}:{group}"


def learner_key(learner: int) -> str:
    return f"learner:{learner}"


def ids_in(key: str) -> list[int]:
    return [int(part) for part in key.split(":")[1:]]


def complaints_field(slot: int | str) -> str:
    """It holds when each tag was reported."""
    return f"complaints:{slot}"


def ends_field(category: str) -> str:
    return f"ends:{category}"


def routes_field(route: Route) -> str:
    """It holds the routes that differ in model or prompt version alone."""
    return fingerprint(route.task, route.params)[:16].hex()


def milliseconds(seconds: float) -> int:
    return max(1, int(1000 * min(seconds, _LONGEST_LIFE)))


def vector(bits: bytes) -> bytes:
    """Redis takes floats, and keeps their signs."""
    return b"".join([_FLOATS[byte] for byte in bits])


def dump_head(entry: Entry) -> bytes:
    head = {name: value for name, value in entry._asdict().items() if name not in (*_WORDS, "hits")}
    return dump(head | {"key": entry.key.hex()})


def dump_words(entry: Entry) -> bytes:
    return dump([getattr(entry, name) for name in _WORDS])


def make_entry(head: dict[str, Any], words: list[Any], epoch: int) -> Entry:
    head["key"] = bytes.fromhex(head["key"])
    head["value"], head["question"], head["envelope"] = words
    if head["last_expiry"] < epoch:
        head["valid_until"] = 0.0
    return Entry(**head)


def dump_about(example: Example) -> bytes:
    about = {name: value for name, value in example._asdict().items() if name not in (*_EXAMPLE_FIELDS, "sketch")}
    return dump(about | {"bits": example.bits.hex()})


def example_fields(raw: bytes) -> dict[str, Any]:
    text, _, sketch = raw.partition(b"\n")
    *changing, about = orjson.loads(text)
    fields: dict[str, Any] = about
    fields.update(zip(_EXAMPLE_FIELDS, changing, strict=True), sketch=sketch)
    return fields


def load_example(raw: bytes) -> Example:
    fields = example_fields(raw)
    fields["bits"] = bytes.fromhex(fields["bits"])
    return Example(**fields)


def load_neighbours(raws: list[bytes], pool: int, now: float) -> list[Neighbour]:
    return [
        Neighbour._make([fields[name] for name in Neighbour._fields])
        for fields in map(example_fields, raws)
        if fields["pool"] == pool and fields["forget_at"] > now
    ]


def load_ends(raw: bytes | None) -> list[CategoryEnd]:
    return list(map(CategoryEnd._make, load(raw, ())))


def load_routes(raw: bytes | None) -> list[KnownRoute]:
    return [KnownRoute(Route(*route), *rest) for route, *rest in load(raw, ())]


def load_sample(raw: bytes) -> Sample:
    return Sample(*load(raw))


def dump_rows(rows: list[Any]) -> bytes | None:
    """Write named tuples as lists. None, which deletes a field, stands for no rows."""
    return dump(rows, default=list) if rows else None
