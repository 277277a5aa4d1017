"""Run the benchmarks beside the real peers, and print Markdown tables.

python -m benchmarks DATA [PART ...]
"""

import argparse
import importlib
import tempfile
from pathlib import Path

PARTS = (
    "exact",
    "growth",
    "processes",
    "stampede",
    "wrappers",
    "traffic",
    "reuse",
    "change",
    "replies",
    "shared",
    "sheet",
)

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("data", type=Path, help="the folder of labelled questions that docs/performance.md describes")
parser.add_argument("parts", nargs="*", metavar="part", help=f"any of {', '.join(PARTS)}; all by default")

if __name__ == "__main__":
    args = parser.parse_args()
    if unknown := set(args.parts).difference(PARTS):
        parser.error(f"there is no part named {', '.join(sorted(unknown))}")
    if not (args.data / "banking77.jsonl").is_file():
        parser.error(f"{args.data} has no banking77.jsonl")
    for name in args.parts or PARTS:
        part = importlib.import_module(f"benchmarks.{name}")
        print(f"\n## {name}: {part.__doc__.splitlines()[0]}")
        with tempfile.TemporaryDirectory() as folder:
            part.run(args.data, Path(folder))
