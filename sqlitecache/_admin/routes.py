"""Find the route that a bot really uses, so that an operator reaches its keys without retyping its parameters."""

import dataclasses
import json
import textwrap
from typing import Any

from .._rules.keys import params_digest
from .._rules.requests import GivenOptions, Requests
from .._rules.stored import KnownRoute
from .._rules.text import moment
from .._stores import Store
from .bot_route import BotRoute, is_a_bots, name_of, rebuild

_LISTED = 12


class RouteError(ValueError):
    """What the operator typed names no route, or several. The message lists the choices, one on each line."""


def find_route(
    store: Store | None,
    task: str,
    *,
    model: str | None = None,
    prompt_version: str | None = None,
    route: str | None = None,
    params: str | None = None,
    digest: str | None = None,
) -> BotRoute:
    """Return the one route that fits, or raise `RouteError`. An option left as None matches any.

    `route` is a name from the list of choices, `params` a JSON object, and `store` None for a file yet to be made.
    `digest` stands for parameters that only an export knows. If no bot has used such a route,
    it is made from what was typed, and `known` is False.
    """
    typed_params = None if params is None else parse_params(params)
    wanted = (task, model, prompt_version, digest if typed_params is None else params_digest(typed_params))
    everything = store.routes() if store else []
    of_task = [known for known in everything if known.route.task == task]
    fitting = [
        known
        for known in of_task
        if all(want in (None, have) for want, have in zip(wanted, known.route, strict=True))
        and (route is None or name_of(known.route) == route.strip().lower())
    ]
    if store and fitting:
        chosen = rebuild(_choose(store, fitting))
        return chosen if chosen.known else dataclasses.replace(chosen, others=_used_by_bots(of_task))
    if store and of_task and (route or not model):
        raise RouteError(_with_choices(f"task {task!r} has no such route; pick one with --route:", store, of_task))
    if route or not model:
        tasks = ", ".join(sorted({repr(known.route.task) for known in everything})) or "none"
        raise RouteError(f"no bot has stored an answer for task {task!r} (tasks with answers: {tasks}): pass --model")
    # A policy belongs to the task and an embedder to the bot, so both carry over to a route that is new.
    typed = Requests({}).options(GivenOptions(task, model, prompt_version, params=typed_params))
    if digest and typed_params is None:
        typed = dataclasses.replace(typed, route=typed.route._replace(params=digest))
    bots = [known for known in of_task or everything if is_a_bots(known)]
    if not bots:
        return BotRoute(typed)
    sibling = rebuild(bots[0])
    if not of_task:
        return BotRoute(typed, sibling.embedder, sibling.own_embedder)
    options = dataclasses.replace(sibling.options, route=typed.route, param_names=typed.param_names)
    return dataclasses.replace(sibling, options=options, known=False, others=_used_by_bots(of_task))


def _used_by_bots(of_task: list[KnownRoute]) -> tuple[str, ...]:
    busiest = sorted(filter(is_a_bots, of_task), key=lambda known: known.uses == 1)
    return tuple(f"{bot.describe()} (--route {bot.name})" for bot in map(rebuild, busiest[:3]))


def _choose(store: Store, fitting: list[KnownRoute]) -> KnownRoute:
    fitting = list(filter(is_a_bots, fitting)) or fitting
    if len(fitting) > 1:
        # Each turn of a chat leaves a route with one answer. A new model or prompt version is never such a one-off.
        contents = store.route_contents(fitting[0].route.task)
        regular = [known for known in fitting if known.uses > 1 or contents.get(known.route, (0,))[0] > 1]
        versions = {(known.route.model, known.route.prompt_version) for known in regular}
        fitting = regular + [k for k in fitting if (k.route.model, k.route.prompt_version) not in versions]
    if len(fitting) > 1:
        heading = f"task {fitting[0].route.task!r} is called in {len(fitting)} ways; pick one with --route:"
        raise RouteError(_with_choices(heading, store, fitting))
    return fitting[0]


def _with_choices(heading: str, store: Store, choices: list[KnownRoute]) -> str:
    contents, lines = store.route_contents(choices[0].route.task), [heading]
    for known in choices[:_LISTED]:
        entries, question = contents.get(known.route, (0, ""))
        used = moment(known.used_at)
        latest = f" for {textwrap.shorten(question[:45], 45)!r}" if question else ""
        lines.append(f"  {name_of(known.route)}  {rebuild(known).describe()}; {entries:,} stored, last {used}{latest}")
    if len(choices) > _LISTED:
        lines.append(f"  and {len(choices) - _LISTED} more: narrow them with --model or --prompt-version")
    return "\n".join(lines)


def parse_params(params: str) -> dict[str, Any]:
    try:
        parsed = json.loads(params)
    except (ValueError, RecursionError):
        parsed = None
    if not isinstance(parsed, dict):
        raise RouteError("""--params must be a JSON object, such as '{"temperature": 0}'""")
    return parsed
