"""A call's options, checked, and the request that they make with a text."""

import dataclasses
import json
import marshal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from .keys import Route, asker_digest, fingerprint, key_of, params_digest, slot_of
from .limits import MAX_TEXT_CHARS, TooLargeError
from .normalize import normalize
from .policy import AnswerType, Duration, Policy, TaskRule, check_answer_type, check_name, rule_for, seconds, timestamp
from .values import Answer, storable

_REMEMBERED_OPTIONS = 1024
_MAX_REMEMBERED_PARAMS = 20_000  # bytes
_REMEMBERED_CHARS = 8_000_000
# Normalising removes this mark, so a text keyed as typed never meets an entry from before the policy changed.
_AS_TYPED = "\N{ZERO WIDTH SPACE}"


class GivenOptions(NamedTuple):
    """The options of a request, as its caller gave them."""

    task: str
    model: str
    prompt_version: str | int | None = None
    answer_type: AnswerType | None = None
    category: str | None = None
    ttl: Duration | None = None
    valid_until: datetime | None = None
    params: Mapping[str, object] | None = None


@dataclass(frozen=True, slots=True, eq=False)  # known by identity, which is quick to hash
class Options:
    """The options once they are checked, with the task's rule."""

    route: Route
    rule: TaskRule
    declared_type: AnswerType | None = None
    category: str | None = None
    ttl: float | None = None
    valid_until: float | None = None
    param_names: tuple[str, ...] = ()
    too_large: str | None = None  # why the parameters cannot be keyed
    answer_type: AnswerType = dataclasses.field(init=False)
    unscoped_prefix: bytes = dataclasses.field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "answer_type", self.rule.type_for(self.declared_type))
        object.__setattr__(self, "unscoped_prefix", self.route.prefix(None))

    @property
    def expects_to_reuse(self) -> bool:
        """Whether an answer may go to similar questions, unless it says otherwise itself."""
        return self.rule.reuses(self.answer_type)

    @property
    def expects_to_store(self) -> bool:
        """Whether an answer will be stored, unless it says otherwise itself."""
        return bool(self.rule.ttl or self.ttl or self.valid_until)

    def deadline(self, answer: Answer, now: float) -> float:
        """Return the earliest end that the call or the answer names, else the end of the task's lifetime."""
        ttls = [now + ttl for ttl in (self.ttl, seconds("ttl", answer.ttl)) if ttl is not None]
        dates = [date for date in (self.valid_until, timestamp(answer.valid_until)) if date is not None]
        if not ttls and self.rule.own_ttl:  # a date replaces a built-in lifetime, but lifts none that the user set
            ttls = [now + self.rule.ttl]
        return min(ttls + dates, default=now + self.rule.ttl)

    def settings(self, **more: object) -> str:
        """Return what the command line needs to act as the bot does, as JSON. A function shows only as true."""
        rule = {
            field.name: getattr(self.rule, field.name)
            for field in dataclasses.fields(self.rule)
            if field.name != "fallback"
        }
        described = {"rule": rule, "answer_type": self.declared_type, "ttl": self.ttl, "params": self.param_names}
        return json.dumps(described | more, default=callable)


class Request(NamedTuple):
    typed: str
    text: str  # as it is keyed: normalised, unless the policy says not to
    options: Options
    scope: str | None
    key: bytes  # empty when the request must not touch the store
    slot: int
    asker: str = ""  # digests of the end user's names
    whole: bool = False  # the key holds everything that the model reads

    def slot_under(self, route: Route) -> int:
        return slot_of(_key(route.prefix(self.scope), self.options.rule.normalize, self.text))


class Requests:
    """Makes requests. It remembers recent options and texts, since a hit is by nature a repeat."""

    def __init__(self, policies: Mapping[str, Policy]) -> None:
        self._policies = policies
        self._options: dict[tuple[object, ...], Options] = {}
        self._requests: dict[tuple[Options, str | None, str], Request] = {}
        self._chars = 0

    def options(self, given: GivenOptions) -> Options:
        try:
            # The quickest way to tell plain values apart, 1 from True included. It is never stored or loaded.
            plain = marshal.dumps(given.params)  # type: ignore[arg-type]
            return self._options[memo := (given[:-1], plain)]
        except KeyError:
            memorable = len(plain) <= _MAX_REMEMBERED_PARAMS
        except (TypeError, ValueError):
            memorable = False
        options = _checked(given, self._policies)
        self._chars += 1000  # a remembered request keeps its options alive
        if memorable:
            if len(self._options) >= _REMEMBERED_OPTIONS:
                self._options = {}
            self._options[memo] = options
        return options

    def request(
        self,
        typed: str,
        options: GivenOptions | Options,
        scope: str | int | None = None,
        *,
        asker: str | Sequence[str] | None = None,
        whole: bool = False,
    ) -> Request:
        """Key a text. `asker` is the end user's name or names, and `whole` says that the model reads nothing else."""
        if type(options) is not Options:
            options = self.options(options)  # type: ignore[arg-type]
        if not isinstance(typed, str):
            raise TypeError(f"the text must be a string, not {type(typed).__name__}")
        name = None if scope is None else _name_or_number("scope", scope)
        if name is not None and not name.strip():
            name = None  # a missing customer id must not become a scope that strangers share
        request = self._requests.get((options, name, typed)) or self._remember(options, name, typed)
        if asker or whole:
            names = [asker] if isinstance(asker, str) else asker or ()
            return request._replace(asker=" ".join(map(asker_digest, names)), whole=whole)
        return request

    def _remember(self, options: Options, scope: str | None, typed: str) -> Request:
        unscoped_personal = scope is None and options.answer_type == "personal"
        if unscoped_personal or options.ttl == 0 or options.too_large or len(typed) > MAX_TEXT_CHARS:
            return Request(typed, typed, options, scope, b"", 0)
        self._chars += len(typed) + 300  # a request and its place in the dict cost about this much
        if self._chars > _REMEMBERED_CHARS:
            self._requests, self._chars = {}, len(typed)
        text = normalize(typed) if options.rule.normalize else typed
        key = _key(
            options.unscoped_prefix if scope is None else options.route.prefix(scope), options.rule.normalize, text
        )
        request = self._requests[options, scope, typed] = Request(typed, text, options, scope, key, slot_of(key))
        return request


def _key(prefix: bytes, normalized: bool, text: str) -> bytes:
    return key_of(prefix, text if normalized else _AS_TYPED + text)


def _checked(given: GivenOptions, policies: Mapping[str, Policy]) -> Options:
    check_name("task", given.task, required=True)
    check_name("model", given.model, required=True)
    check_name("category", given.category)
    check_answer_type(given.answer_type)
    try:
        digest, too_large = params_digest(given.params), None
    except TooLargeError as error:
        digest, too_large = "", str(error)
    return Options(
        _route(given.task, given.model, _name_or_number("prompt_version", given.prompt_version), digest),
        rule_for(given.task, policies.get(given.task)),
        given.answer_type,
        storable(given.category) if given.category else None,
        seconds("ttl", given.ttl),
        timestamp(given.valid_until),
        tuple(sorted(str(name)[:40] for name in given.params or ())[:20]),
        too_large,
    )


def _route(task: str, model: str, prompt_version: str, digest: str) -> Route:
    route = Route(storable(task), storable(model), storable(prompt_version), digest)
    if route[:3] == (task, model, prompt_version):
        return route
    # A lone surrogate, once spelled out, looks like a name that was typed that way.
    return route._replace(params=fingerprint(task, model, prompt_version, digest).hex())


def _name_or_number(option: str, value: str | int | None) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | None):
        raise TypeError(f"{option} must be a string or a whole number, not {type(value).__name__}")
    return "" if value is None else str(value)
