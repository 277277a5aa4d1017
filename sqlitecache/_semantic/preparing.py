"""Download a model and convert it, once for each user.

That takes a process of its own, so that the bot never holds torch in memory, and the work outlasts a short program.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path


def prepare(model: str, folder: Path) -> None:
    with tempfile.TemporaryFile("w+", errors="replace") as log:  # a pipe would break when this program ends
        done = subprocess.run(
            [sys.executable, "-P", "-m", f"{__package__}.converting", model, folder],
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
