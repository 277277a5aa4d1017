"""The default embedder: an int8 ONNX copy of a sentence-transformers model, made once per user."""

import functools
import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
import platformdirs
from numpy.typing import NDArray
from tokenizers import Tokenizer

from .._rules.embedding import DEFAULT_MODEL
from .._rules.keys import fingerprint
from .preparing import prepare

MODEL_FILE = "model.onnx"
TOKENIZER_FILE = "tokenizer.json"
PROMPT_FILE = "prompt.txt"
_EXPORT_VERSION = 2
_WITH_PROMPT = ".2"  # earlier copies left out the model's prompt, so they are made again, but the default has none
_MAX_UNKNOWN_SHARE = 0.2  # of a text's characters
_BATCH = 32


class OnnxEmbedder:
    def __init__(self, name: str, folder: Path, first_format_name: str | None = None) -> None:
        self._prompt = (folder / PROMPT_FILE).read_text("utf-8") if (folder / PROMPT_FILE).exists() else ""
        self.name = f"{name}-{fingerprint(self._prompt).hex()[:6]}" if self._prompt else name
        self.first_format_name = None if self._prompt else first_format_name  # a prompt changes the vectors
        # Shared by threads without a lock: only changing its settings needs one, and they are fixed.
        self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER_FILE))
        self._encode = functools.lru_cache(maxsize=16)(self._tokenizer.encode)  # `can_read` comes before `embed`
        self._window: int = (self._tokenizer.truncation or {})["max_length"]
        self._unknown = {self._tokenizer.token_to_id(token) for token in ("<unk>", "[UNK]")}
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL  # done by the export
        options.intra_op_num_threads = min(4, os.cpu_count() or 1)
        # Idle threads that keep spinning would take the processor from the bot.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(folder / MODEL_FILE, options, providers=["CPUExecutionProvider"])

    @classmethod
    def load(cls, model: str) -> "OnnxEmbedder":
        """Load a model by its name or folder, exporting it first if this user never has."""
        source, folder = _locate(model)
        if not folder.exists():
            prepare(source, folder)
        try:
            return cls(folder.name.removesuffix(_WITH_PROMPT), folder, _first_format_name(source))
        except Exception as error:
            raise RuntimeError(f"cannot load {folder}; delete it to have it made again: {error}") from error

    @staticmethod
    def is_prepared(model: str) -> bool:
        """Whether loading it takes no download and no conversion."""
        return _locate(model)[1].exists()

    def can_read(self, text: str) -> bool:
        """False when the model would stop before the text ends, or does not know its characters."""
        tokens = self._encode(self._prompt + text)
        unknown = sum(
            end - start
            for token, (start, end) in zip(tokens.ids, tokens.offsets, strict=True)
            if token in self._unknown
        )
        fits = len(tokens.ids) < self._window
        return fits and unknown <= _MAX_UNKNOWN_SHARE * len(text)

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        ids = [self._encode(self._prompt + text).ids for text in texts]
        by_length = defaultdict(list)
        for position, tokens in enumerate(ids):
            by_length[len(tokens)].append(position)
        vectors: dict[int, NDArray[np.float32]] = {}
        for positions in by_length.values():
            for start in range(0, len(positions), _BATCH):
                batch = positions[start : start + _BATCH]
                (output,) = self._session.run(None, {"ids": np.array([ids[at] for at in batch], dtype=np.int64)})
                vectors.update(zip(batch, output, strict=True))
        return np.array([vectors[position] for position in range(len(ids))])


def models_folder() -> Path:
    return Path(os.environ.get("SQLITECACHE_MODELS") or platformdirs.user_cache_path("sqlitecache"))


@functools.cache
def _digest(path: Path, *_version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _first_format_name(source: str) -> str | None:
    """Return what the first file format called a model's folder, which it knew by its files' times."""
    folder = Path(source)
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    identity = [(str(path.relative_to(folder)), path.stat().st_size, path.stat().st_mtime) for path in files]
    return _name(folder.name, identity) if files else None


def _name(label: str, identity: object) -> str:
    return re.sub(r"[^\w.-]", "-", label) + f"-{fingerprint(identity, _EXPORT_VERSION).hex()[:12]}"


def _locate(model: str) -> tuple[str, Path]:
    """Return what to convert, and the folder of its converted copy."""
    source = Path(model).expanduser()
    files = sorted(path for path in source.rglob("*") if path.is_file())
    # A folder is named by its contents alone: machines then share vectors, and a model retrained in place is another.
    # Hidden files are left out, since git and downloaders keep their own times there.
    names = {path.relative_to(source).as_posix(): path for path in files}
    identity = sorted(
        (name, _digest(path, path.stat().st_mtime_ns, path.stat().st_size))
        for name, path in names.items()
        if "/." not in f"/{name}"
    )
    name = _name("folder", identity) if files else _name(source.name, model)
    return str(source) if files else model, models_folder() / (name if model == DEFAULT_MODEL else name + _WITH_PROMPT)
