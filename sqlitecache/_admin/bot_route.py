"""How a bot calls a task, as the file remembers it, and where the command line cannot do the same."""

import json
from dataclasses import dataclass

from .._rules.embedding import DEFAULT_MODEL
from .._rules.keys import Route, fingerprint
from .._rules.policy import TaskRule
from .._rules.requests import Options
from .._rules.stored import KnownRoute


@dataclass(frozen=True)
class BotRoute:
    """How to act as the bot does, and where the command line cannot."""

    options: Options
    embedder: str = DEFAULT_MODEL  # a name or a folder, unless `own_embedder`
    own_embedder: bool = False  # the bot passes an object, which only its process has
    own_same_answer: bool = False  # likewise a function; `options` has the default in its place
    scoped: bool = False
    known: bool = False  # whether a bot has stored an answer under it
    others: tuple[str, ...] = ()  # when it is not known, the routes that bots do use

    @property
    def name(self) -> str:
        return name_of(self.options.route)

    def describe(self) -> str:
        return _describe(self.options.route, self.options.param_names)

    def settings(self) -> str:
        """Return what to note about a route that an operator fills before any bot has used it."""
        return self.options.settings(
            embedder=self.embedder, own_embedder=self.own_embedder, scoped=False, imported=True
        )

    def caveats(self, *, has_scope: bool = False) -> list[str]:
        """Return a sentence for each way in which the command line's keys or verdicts may not be the bot's."""
        caveats = []
        if not self.known:
            caveats.append(
                f"No bot has stored an answer under {self.describe()}. A bot reaches these keys only with exactly"
                " that model, prompt version and parameters; a decorated function or a wrapped client never does."
            )
            caveats += [f"The bot uses {other}." for other in self.others]
        if self.scoped and not has_scope:
            caveats.append("The bot passes a scope on this route, and a scoped request sees only its scope's entries.")
        if self.own_embedder and self.options.rule.semantic != "off":
            caveats.append(
                f"The bot has its own embedder object, {self.embedder!r}, which the command line cannot load:"
                " only exact matches apply here."
            )
        if self.own_same_answer:
            caveats.append("The bot compares answers with its own function, which the command line cannot call.")
        return caveats


def name_of(route: Route) -> str:
    """Return the short name by which an operator picks a route."""
    return fingerprint(*route).hex()[:8]


def rebuild(known: KnownRoute) -> BotRoute:
    settings = json.loads(known.settings)
    own_same_answer = settings["rule"]["same_answer"] is True
    rule = TaskRule(**settings["rule"] | ({"same_answer": None} if own_same_answer else {}))
    options = Options(
        known.route, rule, settings["answer_type"], ttl=settings["ttl"], param_names=tuple(settings["params"])
    )
    return BotRoute(
        options, settings["embedder"], settings["own_embedder"], own_same_answer, settings["scoped"], is_a_bots(known)
    )


def is_a_bots(known: KnownRoute) -> bool:
    return not json.loads(known.settings).get("imported")


def _describe(route: Route, param_names: tuple[str, ...]) -> str:
    version = f"prompt version {route.prompt_version!r}" if route.prompt_version else "no prompt version"
    params = f"parameters {', '.join(map(repr, param_names))}" if param_names else "no parameters"
    if route.params and not param_names:
        params = "the parameters of an export"
    if param_names == ("arguments", "function", "params"):
        params = "a decorated function"
    return f"model {route.model!r}, {version}, {params}"
