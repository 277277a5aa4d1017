"""The routes that bots have stored answers under."""

from typing import NamedTuple

from apsw import Connection

from .._rules.keys import Route
from .rows import rows

_IS_ROUTE = "(task, model, prompt_version, params) = (?, ?, ?, ?)"


class KnownRoute(NamedTuple):
    route: Route
    settings: str  # JSON
    uses: int
    used_at: float


def note(db: Connection, route: Route, settings: str, has_examples: bool, now: float) -> None:
    db.execute(
        "INSERT INTO routes VALUES (?, ?, ?, ?, ?, ?, 1, ?) ON CONFLICT DO UPDATE SET settings = excluded.settings,"
        " has_examples = has_examples OR excluded.has_examples, uses = uses + 1, used_at = excluded.used_at",
        (*route, settings, has_examples, now),
    )


def note_import(db: Connection, route: Route, settings: str, has_examples: bool, now: float) -> None:
    """Note a route that an operator filled. It counts as no use, and a bot's own settings stay."""
    db.execute(
        "INSERT INTO routes VALUES (?, ?, ?, ?, ?, ?, 0, ?)"
        " ON CONFLICT DO UPDATE SET has_examples = has_examples OR excluded.has_examples",
        (*route, settings, has_examples, now),
    )


def known(db: Connection) -> list[KnownRoute]:
    """Return every route, the latest first."""
    found = rows(
        db, "SELECT task, model, prompt_version, params, settings, uses, used_at FROM routes ORDER BY used_at DESC"
    )
    return [KnownRoute(Route(*row[:4]), *row[4:]) for row in found]


def other_versions(db: Connection, route: Route) -> list[Route]:
    """Return the latest routes that differ from this one in model or prompt version alone."""
    found = rows(
        db,
        "SELECT task, model, prompt_version, params FROM routes"
        " WHERE task = ?1 AND params = ?4 AND (model, prompt_version) != (?2, ?3) ORDER BY used_at DESC LIMIT 2",
        route,
    )
    return [Route(*row) for row in found]


def contents(db: Connection, task: str) -> dict[Route, tuple[int, str]]:
    """Return, for each of a task's routes, how many entries it has and the latest one's question."""
    found = rows(
        db,
        "SELECT task, model, prompt_version, params, count(*), question, max(created_at) FROM entries"
        " WHERE task = ? GROUP BY 1, 2, 3, 4",
        (task,),
    )
    return {Route(*row[:4]): (row[4], row[5]) for row in found}
