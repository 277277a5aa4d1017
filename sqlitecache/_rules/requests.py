"""A call's options, checked, and the request that they make with a text."""

import dataclasses
import json
import marshal
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from .keys import Route, fingerprint, key_of, params_digest, slot_of
from .limits import MAX_TEXT_CHARS, TooLargeError
from .normalize import normalize
from .policy import AnswerType, Duration, Policy, TaskRule, check_answer_type, check_name, rule_for, seconds, timestamp
from .values import Answer, storable

_REMEMBERED_OPTIONS = 1024
_MAX_REMEMBERED_PARAMS = 20_000  # bytes
_REMEMBERED_CHARS = 8_000_000
# Normalising removes this mark, so a text keyed as typed never meets an entry from before the policy changed.
_AS_TYPED = "\N{ZERO WIDTH SPACE}"


@dataclass(frozen=True, slots=True)
class Options:
    """Everything about a request but its text and scope."""

    route: Route
    rule: TaskRule
    declared_type: AnswerType | None = None
    category: str | None = None
    ttl: float | None = None
    valid_until: float | None = None
    param_names: tuple[str, ...] = ()
    too_large: str | None = None  # why the parameters cannot be keyed
    answer_type: AnswerType = dataclasses.field(init=False)
    unscoped_context: bytes = dataclasses.field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "answer_type", self.rule.type_for(self.declared_type))
        object.__setattr__(self, "unscoped_context", self.route.context(None))

    @property
    def expects_to_store(self) -> bool:
        """Whether an answer will be stored, unless it says otherwise itself."""
        return bool(self.rule.ttl or self.ttl or self.valid_until)

    def deadline(self, answer: Answer, now: float) -> float:
        """Return the earliest end that the call or the answer names, else the end of the task's lifetime."""
        ttls = [now + ttl for ttl in (self.ttl, seconds("ttl", answer.ttl)) if ttl is not None]
        dates = [date for date in (self.valid_until, timestamp(answer.valid_until)) if date is not None]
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


@dataclass(slots=True)
class Request:
    typed: str
    text: str  # as it is keyed: normalised, unless the policy says not to
    options: Options
    scope: str | None
    key: bytes
    slot: int

    def key_under(self, route: Route) -> bytes:
        """Return the key that this request would have under another route."""
        return key_of(route.context(self.scope), self.text if self.options.rule.normalize else _AS_TYPED + self.text)


class Requests:
    """Makes requests. It remembers recent options and texts, since a hit is by nature a repeat."""

    def __init__(self, policies: Mapping[str, Policy]) -> None:
        self._policies = policies
        self._options: dict[tuple[object, ...], Options] = {}
        self._keyed: dict[tuple[bytes, bool, str], tuple[str, bytes, int]] = {}
        self._chars = 0

    def options(
        self,
        task: str,
        model: str,
        prompt_version: str | int | None = None,
        params: Mapping[str, object] | None = None,
        answer_type: AnswerType | None = None,
        category: str | None = None,
        ttl: Duration | None = None,
        valid_until: datetime | None = None,
    ) -> Options:
        try:
            # The quickest way to tell plain values apart, 1 from True included. It is never stored or loaded.
            plain = marshal.dumps(params)  # type: ignore[arg-type]
            memo = (task, model, prompt_version, plain, answer_type, category, ttl, valid_until)
            return self._options[memo]
        except KeyError:
            memorable = len(plain) <= _MAX_REMEMBERED_PARAMS
        except (TypeError, ValueError):
            memorable = False
        check_name("task", task, required=True)
        check_name("model", model, required=True)
        check_name("category", category)
        check_answer_type(answer_type)
        try:
            digest, too_large = params_digest(params), None
        except TooLargeError as error:
            digest, too_large = "", str(error)
        options = Options(
            _route(task, model, _name_or_number("prompt_version", prompt_version), digest),
            rule_for(task, self._policies.get(task)),
            answer_type,
            storable(category) if category else None,
            seconds("ttl", ttl),
            timestamp(valid_until),
            tuple(sorted(str(name)[:40] for name in params or ())[:20]),
            too_large,
        )
        if memorable:
            if len(self._options) >= _REMEMBERED_OPTIONS:
                self._options = {}
            self._options[memo] = options
        return options

    def request(self, typed: str, options: Options, scope: str | int | None = None) -> Request:
        """Key a text. The key is empty when the request must not touch the file."""
        if not isinstance(typed, str):
            raise TypeError(f"the text must be a string, not {type(typed).__name__}")
        name = None if scope is None else _name_or_number("scope", scope)
        if name is not None and not name.strip():
            name = None  # a missing customer id must not become a scope that strangers share
        unscoped_personal = name is None and options.answer_type == "personal"
        if unscoped_personal or options.ttl == 0 or options.too_large or len(typed) > MAX_TEXT_CHARS:
            return Request(typed, typed, options, name, b"", 0)
        context = options.unscoped_context if name is None else options.route.context(name)
        asked = context, options.rule.normalize, typed
        text, key, slot = self._keyed.get(asked) or self._key(*asked)
        return Request(typed, text, options, name, key, slot)

    def _key(self, context: bytes, normalizing: bool, typed: str) -> tuple[str, bytes, int]:
        self._chars += len(typed) + 200  # a key and its place in the dict cost about this much
        if self._chars > _REMEMBERED_CHARS:
            self._keyed, self._chars = {}, len(typed)
        text = normalize(typed) if normalizing else typed
        key = key_of(context, text if normalizing else _AS_TYPED + text)
        keyed = self._keyed[context, normalizing, typed] = text, key, slot_of(key)
        return keyed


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
