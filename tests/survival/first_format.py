"""The recipe for first_format.sql: a cache in the first format, with every kind of row.

`python -m tests.survival.first_format` writes it. Once that format is released, the dump must never change.
"""

import contextlib
import tempfile
from pathlib import Path

import apsw
import sqlite_vec

from sqlitecache import Cache, Policy
from sqlitecache._stores.sqlite.schema import MIGRATIONS

from ..fakes import Clock, WordEmbedder
from ..helpers import ask

DUMP = Path(__file__).with_suffix(".sql")
TABLES = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND name NOT LIKE 'vectors%'"
SETTINGS = {"policies": {"classify": Policy(semantic="threshold")}, "embedder": WordEmbedder()}
ANSWERS = [
    ("card lost", "lost_card", {"task": "classify"}),
    ("怎么退款", "请在订单页申请退款。", {"task": "faq", "category": "refunds", "prompt_version": 7}),
    ("when do you open", "At nine.", {"task": "faq"}),
    ("when do you open the shop", "At nine.", {"task": "faq"}),
    ("sum this up", {"points": [1, "two"]}, {"task": "summarize", "params": {"temperature": 0}}),
    ("my balance", "12 euros", {"answer_type": "personal", "scope": "customer-1"}),
]


def fill(cache):
    for text, answer, options in ANSWERS:
        ask(cache, text, answer, **options)
    ask(cache, "lost card", task="classify")
    ask(cache, "asdf", "UNANSWERABLE", task="faq")
    cache.report_wrong(ask(cache, "is it free", "a wrong answer").id)
    cache.expire(id=ask(cache, "old offer").id)


def restore(path):
    with contextlib.closing(apsw.Connection(str(path))) as db:
        db.enable_load_extension(True)
        db.load_extension(sqlite_vec.loadable_path())
        db.execute(DUMP.read_text(encoding="utf-8")).fetchall()


def dump(db):
    yield "-- Written by first_format.py.\nBEGIN;"
    yield from (f"PRAGMA {name} = {db.pragma(name)};" for name in ("application_id", "user_version"))
    yield (MIGRATIONS / "0001_initial.sql").read_text(encoding="utf-8")
    for (table,) in db.execute(TABLES).fetchall():
        for row in db.execute(f"SELECT * FROM {table}"):
            yield f"INSERT INTO {table} VALUES ({', '.join(map(apsw.format_sql_value, row))});"
    yield (MIGRATIONS / "vectors.sql").read_text(encoding="utf-8")
    yield "COMMIT;\nPRAGMA journal_mode = WAL;\n"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        with Cache(Path(folder, "cache.db"), clock=Clock(), **SETTINGS) as cache:
            fill(cache)
        with contextlib.closing(apsw.Connection(str(cache.path))) as db:
            assert db.pragma("user_version") == 1, "only the first format can be written with this recipe"
            DUMP.write_text("\n".join(dump(db)), encoding="utf-8")
