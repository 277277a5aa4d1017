"""Drive the cache at random beside a plain dictionary that follows the rules."""

import itertools
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from sqlitecache import Answer, Cache, Policy
from sqlitecache._rules.stored import Selection

from ..fakes import Clock, WordEmbedder
from ..helpers import DAY, HOUR, ask, checked
from .harness import scaled

POLICIES = {"classify": Policy(semantic="threshold", ttl=HOUR), "notes": Policy(ttl=HOUR)}
CAP = 1_000_000

tasks = st.sampled_from(["classify", "classify", "notes"])
scopes = st.sampled_from([None, None, "ann", "bob"])
categories = st.sampled_from(["refunds", "hours"])
# The same words in another order are a paraphrase to the embedder.
texts = st.sampled_from(["card lost", "lost card", "card lost", "lost card", "pin blocked"])


@dataclass
class Kept:
    value: str | None  # None for a negative entry
    id: str
    category: str
    reusable: bool
    until: float
    personal: bool
    ended_for: dict  # when it ends for the requests of each other category


def topic(key):
    task, scope, text = key
    return task, scope, sorted(text.split())


class Rules(RuleBasedStateMachine):
    def __init__(self, place=None):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.path, self.clock, self.serial = place or self.folder / "cache.db", Clock(), itertools.count()
        self.kept, self.served, self.complaints = {}, [], set()
        self.cache = self.open()

    def open(self, **options):
        return Cache(self.path, policies=POLICIES, embedder=WordEmbedder(), clock=self.clock, **options)

    def teardown(self):
        self.cache.close()
        shutil.rmtree(self.folder)

    def stored_bytes(self):
        return b"".join(file.read_bytes() for file in self.folder.iterdir())

    def live(self, category=None):
        ends = {key: min(kept.until, kept.ended_for.get(category, kept.until)) for key, kept in self.kept.items()}
        return {key: self.kept[key] for key, end in ends.items() if end > self.clock.now}

    def sources_for(self, key, category):
        live = self.live(category)
        return {other: kept for other, kept in live.items() if kept.reusable and topic(other) == topic(key)}

    @rule(
        task=tasks,
        scope=scopes,
        text=texts,
        category=categories,
        ttl=st.sampled_from([None, 60, DAY]),
        kind=st.sampled_from(["plain"] * 5 + ["open", "personal", "negative", "empty"]),
    )
    def get(self, task, scope, text, category, ttl, kind):
        key, live = (task, scope, text), self.live(category)
        value = {"negative": "UNANSWERABLE", "empty": ""}.get(kind, f"answer-{next(self.serial)}")
        answer = Answer(value, answer_type=kind if kind in ("open", "personal") else None)
        result = ask(self.cache, text, answer, task=task, scope=scope, category=category, ttl=ttl)
        said, source = None if result.negative else result.value, key
        if key in live:
            assert (result.source, said) == ("exact" if live[key].value else "negative", live[key].value)
        elif result.source == "semantic":
            (source,) = [other for other, kept in self.sources_for(key, category).items() if kept.value == said]
        else:
            assert (result.source, said) == ("model", None if kind == "negative" else value)
            may_miss = self.complaints or self.cache.engine.store.no_search
            assert may_miss or not self.sources_for(key, category), "a safe paraphrase missed"
            if kind != "empty" and (kind != "personal" or scope) and (key, said) not in self.complaints:
                lifetime = min(ttl or HOUR, HOUR / 2) if result.negative else ttl or HOUR
                reusable = task == "classify" and kind == "plain"
                self.kept[key] = Kept(
                    said, result.id, category, reusable, self.clock.now + lifetime, kind == "personal", {}
                )
        assert result.source == "model" or (key, said) not in self.complaints
        if kind != "empty" or result.source != "model":
            self.served.append((result.id, key, source, said))

    @precondition(lambda self: self.served)
    @rule(back=st.integers(1, 3), text=texts)
    def follow_up(self, back, text):
        task, scope, _ = self.served[-back:][0][1]
        self.get(task, scope, text, "refunds", None, "plain")

    @rule(seconds=st.sampled_from([1, 59, 60, HOUR / 2, HOUR, DAY]))
    def wait(self, seconds):
        self.clock.now += seconds

    @precondition(lambda self: self.live())
    @rule(early=st.sampled_from([0, 0.5]))
    def ask_at_the_next_deadline(self, early):
        key, kept = min(self.live().items(), key=lambda item: item[1].until)
        self.clock.now = max(self.clock.now, kept.until - early)
        self.get(*key, kept.category, None, "plain")

    @rule(category=categories, after=st.sampled_from([0, 60, DAY]))
    def expire_a_category(self, category, after):
        end, chosen = self.clock.now + after, []
        for kept in self.live(category).values():
            if kept.category != category:
                kept.ended_for[category] = end
            elif end <= kept.until or (kept.value and not kept.personal):
                chosen.append(kept)
        assert self.cache.expire(category=category, after=after) == len(chosen)
        for kept in chosen:
            kept.until = end

    @precondition(lambda self: self.served)
    @rule(back=st.integers(1, 3))
    def expire_an_id(self, back):
        result_id, _, source, said = self.served[-back:][0]
        is_live = source in self.live() and self.kept[source].value == said
        assert self.cache.expire(id=result_id) == is_live
        if is_live:
            del self.kept[source]

    @precondition(lambda self: self.served)
    @rule(back=st.integers(1, 3))
    def complain(self, back):
        result_id, key, _, said = self.served[-back:][0]
        assert self.cache.report_wrong(result_id)
        self.complaints.add((key, said))
        if key in self.kept and self.kept[key].value == said:
            del self.kept[key]

    @rule(scope=st.sampled_from(["ann", "bob"]))
    def erase_a_scope(self, scope):
        self.cache.erase(scope=scope)
        words = [f'"{kept.value}"'.encode() for key, kept in self.kept.items() if key[1] == scope and kept.value]
        self.kept = {key: kept for key, kept in self.kept.items() if key[1] != scope}
        self.cache.close()  # reading the file while it is open would drop its locks
        on_disk = self.stored_bytes()
        assert not [word for word in words if word in on_disk]
        self.cache = self.open()

    @rule()
    def evict(self):
        """Any entry may go, but it must go whole."""
        with self.open(max_size=CAP) as small:
            for n in range(3):
                ask(small, f"filler {n}", "x" * (CAP // 2), task="filler")
            small.expire(task="filler", after=1)
            small.prune()
            small.expire(task="filler")
        left = {entry.id for entry in self.cache.engine.store.entries(Selection(), None, 1000)}
        self.kept = {key: kept for key, kept in self.kept.items() if kept.id in left}

    @rule(prune=st.booleans())
    def reopen(self, prune):
        if prune:
            self.cache.prune()
        self.cache.close()
        self.cache = self.open()

    @invariant()
    def the_file_is_sound_and_holds_what_it_should(self):
        checked(self.path)
        total = self.cache.stats()["total"]
        assert (total["entries"], total["file_faults"], total["semantic_faults"]) == (len(self.live()), 0, 0)


TestRules = Rules.TestCase
TestRules.settings = settings(max_examples=scaled(20, 500), stateful_step_count=30, suppress_health_check=HealthCheck)


def test_the_rules_hold_on_redis(shared_redis):
    place, admin = shared_redis

    class OnRedis(Rules):
        def __init__(self):
            admin.flushall()
            super().__init__(place)

        def stored_bytes(self):
            hashes = (admin.hvals(key) for key in admin.scan_iter(_type="hash"))
            return b"".join(itertools.chain.from_iterable(hashes)).replace(b"\\", b"")

    run_state_machine_as_test(OnRedis, settings=settings(TestRules.settings, max_examples=scaled(6, 200)))
