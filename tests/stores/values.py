"""Plain values for a store, and short ways to hand them over."""

import random

from sqlitecache._engine.admission import draft
from sqlitecache._rules.keys import ResultId
from sqlitecache._rules.requests import GivenOptions, Requests
from sqlitecache._rules.stored import Counts, Example, Lesson, Pool, Sample, Update, Write
from sqlitecache._rules.values import Answer

from ..helpers import DAY, HOUR

NOW = 1_800_000_000.0
POOL = Pool("faq", 2**62 + 1, 2**62 + 2)  # too large for a float to hold
GROUP, OTHER_GROUP = 2**62 + 3, 2**62 + 4


def request(text, scope=None, task="faq", model="m", **options):
    return Requests({}).request(text, GivenOptions(task, model, **{"ttl": HOUR, **options}), scope)


def entry(text, value="yes", at=NOW, **options):
    return draft(request(text, **options), Answer(value), at).entry._replace(cautions=0)


def result(origin, asked=None):
    """The id of an entry, or of its hit for another question."""
    own = ResultId.parse(origin.id)
    return own._replace(asked=request(asked).slot) if asked else own


def bits(distance):
    """Bits that differ from `bits(0)` in so many places."""
    return sum(1 << place for place in random.Random(distance).sample(range(1024), distance)).to_bytes(128)


def example(of, group=GROUP, distance=0, pool=POOL):
    shared = {name: getattr(of, name) for name in Example._fields if name in of._fields}
    return Example(
        **shared,
        pool=pool.id,
        group=group,
        entry_id=of.id,
        live_until=of.valid_until,
        forget_at=of.created_at + 30 * DAY,
        surprise=False,
        bits=bits(distance),
        sketch=b"\n\x00\xff" + of.question.encode(),
        imported=False,
    )


def taught(of, group=GROUP, distance=0, pool=POOL, **update):
    """A write of an entry with its example."""
    return Write(of, Lesson(pool, [], [], lambda _: Update(example=example(of, group, distance, pool), **update)))


def last_expiry(store):
    return store.history(request("anything"), NOW).last_expiry


def put(store, *writes):
    """Commit entries or writes, as a request that has just begun."""
    return store.commit([one if isinstance(one, Write) else Write(one) for one in writes], last_expiry(store))


def found(store, text, at=NOW, **options):
    """Return the JSON that a request is served. Both ways of asking must agree."""
    asked = request(text, **options)
    hit = store.history(asked, at).hit
    assert store.find(asked, at) == hit
    return hit and hit.value


def near(store, k=48, at=NOW, pool=POOL, live=False):
    return store.neighbourhood(pool, bits(0), k, at, live=live)


def questions(rows):
    return sorted(row.question for row in rows)


def note_sample(store, origin, asked, at=NOW, since=None):
    hit = result(origin, asked)
    sample = Sample(str(hit), at, origin.task, origin.scope, origin.category, asked, "")
    store.record(Counts({}, {}), {}, [(sample, last_expiry(store) if since is None else since)], at)
    return hit


def marked(state):
    return (state or b"") + b"!"
