import re
from pathlib import Path

from langchain_core.globals import set_llm_cache

import sqlitecache

from .wire import Say

PAGE = Path(__file__).parents[2] / "docs" / "integrations.md"


def test_the_examples_run_and_hit_the_second_time(provider, open_cache, monkeypatch, capsys):
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    for name in ("OPENAI_BASE_URL", "OPENAI_API_BASE"):
        monkeypatch.setenv(name, f"{provider.url}/v1")
    monkeypatch.setattr(sqlitecache, "Cache", lambda _: open_cache())
    examples = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    assert examples
    try:
        for example in examples:
            for source in ("model", "exact"):
                exec(example, {})
                assert capsys.readouterr().out.startswith(f"{Say().text} {source} ")
    finally:
        set_llm_cache(None)
