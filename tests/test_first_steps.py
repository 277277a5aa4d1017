"""What a new user runs: the README's code, the examples, and the wheel."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

from .integrations.provider import serving
from .integrations.wire import Say

ROOT = Path(__file__).parents[1]


def python(*arguments, cwd, stdin="", **environment):
    done = subprocess.run(
        [sys.executable, *arguments], cwd=cwd, env=os.environ | environment, input=stdin, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def endpoint(provider):
    return {"OPENAI_BASE_URL": f"{provider.url}/v1", "OPENAI_API_KEY": "none"}


def test_the_readmes_code_prints_what_its_comments_say(tmp_path):
    code = "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL))
    promised = re.findall(r"^print\(.*  # (\w+)", code, re.MULTILINE)
    with serving() as provider:
        assert python("-c", code, cwd=tmp_path, **endpoint(provider)).split() == promised != []


def test_the_demo_shows_every_tier(tmp_path):
    shown = python(ROOT / "examples" / "demo.py", cwd=tmp_path)
    for sign in ("exact    怎么 退款", "negative ASDF", "1 model", " shared", "$ sqlitecache expire"):
        assert sign in shown
    reused = [int(share) for share in re.findall(r"(\d+)% reused, 0 wrong", shown)]
    assert reused[0] < 50 < reused[-1]


def test_the_example_bot_reuses_answers(tmp_path):
    with serving() as provider:
        provider.say = lambda body: Say("order" if "order" in body["messages"][-1]["content"] else "general")
        typed = "Do you ship?\ndo you ship\nWhere is my order?\n"
        shown = python(ROOT / "examples" / "bot.py", cwd=tmp_path, stdin=typed, BOT_MODEL="m", **endpoint(provider))
    assert re.findall(r"\[(\w+)]", shown) == ["model", "exact", "model"]
    assert "personal" in python("-m", "sqlitecache", "list", "--task", "order_status", "--json", cwd=tmp_path)


def test_the_wheel_works_outside_the_checkout(tmp_path):
    python("-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT, cwd=tmp_path)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path)
    script = "import sqlitecache as s; s.Cache().get_or_call('hi', str, task='chat', model='m'); print(s.__file__)"
    assert python("-c", script, cwd=tmp_path).startswith(str(tmp_path))
    python("-m", "sqlitecache", "report", "--output", "page.html", cwd=tmp_path)
    assert "chat" in (tmp_path / "page.html").read_text(encoding="utf-8")
    assert (tmp_path / "sqlitecache" / "py.typed").exists()
