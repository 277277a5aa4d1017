"""The default embedder, as a bot gets it."""

import os
import subprocess
import sys
import threading

import pytest

from sqlitecache import Policy
from sqlitecache._rules.embedding import DEFAULT_MODEL
from sqlitecache._semantic.onnx_model import OnnxEmbedder, _locate

from .traffic import ask

THRESHOLD = {"classify": Policy(semantic="threshold")}


@pytest.fixture
def default(open_cache, real):
    """`real` has prepared the model, which no request would wait for."""
    return open_cache(embedder=None, policies=THRESHOLD)


def test_a_paraphrase_hits_and_another_question_does_not(default):
    ask(default, "How do I reset my password?", "password")
    assert ask(default, "How can I reset the password?", "?").source == "semantic"
    assert ask(default, "How much is shipping?", "shipping").source == "model"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Read the handbook with care. " * 40 + "Refund?", "Read the handbook with care. " * 40 + "Opening hours?"),
        ("ᎣᏏᏲ ᏙᎯᏧ", "ᏩᏙ ᎤᏍᏗ"),
    ],
)
def test_text_that_the_embedder_cannot_read_is_exact_only(default, first, second):
    ask(default, first, "a")
    assert "cannot read" in ask(default, second, "b").reason
    assert ask(default, first, "c").source == "exact"


def test_requests_that_arrive_while_it_loads_do_not_queue(default, real, monkeypatch):
    loading, go_on = threading.Event(), threading.Event()

    def load(_):
        loading.set()
        go_on.wait()
        return real

    monkeypatch.setattr(OnnxEmbedder, "load", load)
    first = threading.Thread(target=ask, args=(default, "How do I reset my password?", "password"))
    first.start()
    loading.wait()
    meanwhile = ask(default, "How much is shipping?", "shipping")
    go_on.set()
    first.join()
    assert "still loading" in meanwhile.reason
    assert ask(default, "How can I reset the password?", "?").source == "semantic"


@pytest.mark.usefixtures("real")
def test_a_bot_never_imports_torch(path):
    script = "import sys, sqlitecache; assert sqlitecache.Cache(sys.argv[1]).warm(); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, path], check=True)


def test_a_folder_is_known_by_its_contents_and_the_default_by_its_released_name(tmp_path):
    def name_of(folder, weights, time):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / ".downloaded").write_text(str(time))
        (tmp_path / folder / "weights").write_text(weights)
        os.utime(tmp_path / folder / "weights", (time, time))
        return _locate(str(tmp_path / folder))[1].name

    assert name_of("here", "a", 1) == name_of("there", "a", 2) != name_of("there", "b", 3)
    assert _locate(DEFAULT_MODEL)[1].name == "paraphrase-multilingual-MiniLM-L12-v2-391352f4d14d"
