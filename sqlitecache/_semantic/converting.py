"""The process that `preparing` starts: `python -m` this module, MODEL FOLDER."""

import shutil
import sys
from pathlib import Path

import filelock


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
