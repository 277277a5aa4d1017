"""What an imported sheet answers on its first day, with no help from the model."""

import json
import subprocess
import sys
from pathlib import Path

from sqlitecache import Cache
from sqlitecache._rules.normalize import normalize

from .questions import Question, Remembered, shuffled
from .timing import header, row

SETS = ("banking77", "massive_es", "massive_zh")
IMPORTED, ASKED = 2000, 2000


def run(data: Path, folder: Path) -> None:
    header("Set", "Imported", "Asked", "Answered", "With another label")
    for name in SETS:
        questions = list({normalize(question.text): question for question in shuffled(data, name, 0)}.values())
        sheet, asked = questions[:IMPORTED], questions[IMPORTED:][:ASKED]
        with Cache(_imported(sheet, folder / name), embedder=Remembered(data, name)) as cache:
            # An empty answer is not stored, so the sheet is all that the cache ever knows.
            results = [cache.get_or_call(one.text, lambda _: "", task="faq", model="stand-in") for one in asked]
        right = [hit.value in one.right for hit, one in zip(results, asked, strict=True) if hit.source == "semantic"]
        row(name, len(sheet), len(asked), len(right), right.count(False))


def _imported(questions: list[Question], stem: Path) -> Path:
    sheet, db = stem.with_suffix(".jsonl"), stem.with_suffix(".db")
    sheet.write_text("".join(json.dumps({"question": one.text, "answer": one.reply}) + "\n" for one in questions))
    command = ["import", sheet, "--db", db, "--task", "faq", "--model", "stand-in"]
    subprocess.run([sys.executable, "-m", "sqlitecache", *command], check=True, stdout=subprocess.DEVNULL)
    return db
