"""`warm` and `prune`: get ready for a bot, and tidy up after one."""

import re
import sys

import click

from .._admin.bot_route import rebuild
from .._engine.housekeeper import MIN_SIZE
from .._engine.path import Engine
from .._rules.embedding import DEFAULT_MODEL
from .._stores import store_at
from .common import PATIENCE, db_option, examples, has_cache, json_option, now, open_store
from .terminal import print_json, progress, say

_SIZE = re.compile(r"(\d{1,15}(?:\.\d+)?) ?([kmg]?)b?")
_BYTES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9}


@click.command(epilog=examples("warm"))
@click.option("--embedder", metavar="NAME", help="A name or a folder. Default: the bot's, else the built-in one.")
@db_option
@json_option
def warm(embedder: str | None, db: str | None, as_json: bool) -> None:
    """Download and prepare the embedder, so that a bot starts quickly.

    It needs no cache file and creates none, so it suits an image's build step.
    """
    unopened = store_at(db, create=False, patience=PATIENCE)
    names = [embedder] if embedder else _embedders_in_use(db)
    for name in names:
        try:
            with progress(f"Preparing {name}"):
                Engine(unopened, name, now).lazy.warm()
        except Exception as error:
            cause = " ".join(str(error).split())
            raise ValueError(f"the embedder {name!r} could not be loaded: {cause}") from error
    if as_json:
        print_json({"embedders": names})
    else:
        say(f"Ready: {', '.join(names)}" if names else "Nothing to prepare: the bot passes its own embedder object.")


def _embedders_in_use(db: str | None) -> list[str]:
    if not has_cache(db):
        return [DEFAULT_MODEL]
    latest = {known.route.task: rebuild(known) for known in reversed(open_store(db).routes())}.values()
    return sorted({route.embedder for route in latest if not route.own_embedder}) if latest else [DEFAULT_MODEL]


def size(typed: str) -> int:
    found = _SIZE.fullmatch(typed.strip().lower())
    if not found or (in_bytes := int(float(found[1]) * _BYTES[found[2]])) < MIN_SIZE:
        raise click.BadParameter(f"{typed!r} is not a size of at least {_megabytes(MIN_SIZE)}, such as 500MB or 2GB")
    return in_bytes


@click.command(epilog=examples("prune", "prune --max-size 200MB"))
@click.option("--max-size", type=size, help="Also evict the least used entries down to this size, such as 200MB.")
@db_option
@json_option
def prune(max_size: int | None, db: str | None, as_json: bool) -> None:
    """Remove what has expired, and give the space back.

    A running bot does the removing by itself, but never shrinks the file. Without --max-size nothing live is evicted.
    """
    with progress("Pruning"):
        before, after = open_store(db, changing=True).prune(now(), max_size or sys.maxsize)
    if as_json:
        print_json({"bytes_before": before, "bytes_after": after})
    else:
        say(f"The cache took {_megabytes(before)} and now takes {_megabytes(after)}.")


def _megabytes(in_bytes: int) -> str:
    return f"{in_bytes / 1e6:,.1f} MB"
