"""Download a model and convert it, once for each user: `python -m` this module, MODEL FOLDER.

That takes a process of its own, so that the bot never holds torch in memory, and the work outlasts a short program.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import filelock


def prepare(model: str, folder: Path) -> None:
    with tempfile.TemporaryFile("w+", errors="replace") as log:  # a pipe would break when this program ends
        done = subprocess.run(
            [sys.executable, "-P", "-m", __name__, model, folder],
            env={"HF_HUB_DISABLE_TELEMETRY": "1", **os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
        log.seek(0)
        errors = re.findall(r"^[\w.]+(?:Error|Exception): .*", log.read(), re.MULTILINE)
    if done.returncode:
        cause = errors[-1] if errors else f"exit status {done.returncode}"
        raise RuntimeError(f"cannot prepare the embedder {model}: {cause}")


def _convert(model: str, folder: Path) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(f"{folder}.lock"):
        if folder.exists():  # another process made it while this one waited
            return
        from .export import export  # brings in torch, which those that only wait must not load

        partial = Path(f"{folder}.partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        try:
            export(model, partial)
            partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)


if __name__ == "__main__":
    _convert(sys.argv[1], Path(sys.argv[2]))
