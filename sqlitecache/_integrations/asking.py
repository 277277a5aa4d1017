"""One question put to the cache by an integration: how it is keyed, and how the model's reply is stored."""

import json
from collections.abc import Sequence
from hashlib import sha256
from typing import Any, NamedTuple

import orjson

from .._cache import Cache
from .._engine.miss import Miss
from .._rules.events import Event
from .._rules.keys import ResultId, nested
from .._rules.requests import Request
from .._rules.values import Result, is_empty, is_unanswerable, to_json
from .conversation import Conversation, Json
from .settings import Settings

_SCOPED = "the request names its end user, so only that user's answers count (per_user=False shares them)"


class Prompt(NamedTuple):
    """What an integration has read from a request."""

    conversation: Conversation
    model: str
    params: Json  # everything else that can change the answer
    end_users: Sequence[str] = ()
    wants_json: bool = False
    uncacheable: str | None = None  # why


class Reply(NamedTuple):
    """What an integration has read from the model's reply."""

    texts: list[str]  # one for each choice
    flaw: str | None = None  # why it may not be stored
    envelope: Any = None
    tokens: int = 0


class Asking:
    def __init__(self, cache: Cache, settings: Settings, prompt: Prompt) -> None:
        self.engine = cache.engine
        self._wants_json = prompt.wants_json
        self._uncacheable = _why_uncacheable(settings, prompt)
        self._end_users = prompt.end_users if settings.per_user and not self._uncacheable else ()
        self.request = self._key(settings, prompt)

    def _key(self, settings: Settings, prompt: Prompt) -> Request:
        scope, nesting = nested([*settings.scopes, *self._end_users])
        own = {"params": settings.params, "model": settings.model and prompt.model, "scopes": nesting}
        params = _condensed({"messages": prompt.conversation.context, **prompt.params})
        params |= {f"cache.{name}": value for name, value in own.items() if value}
        options = settings.options._replace(
            model=settings.model or prompt.model,
            params=None if self._uncacheable else params,
            ttl=0 if self._uncacheable else settings.ttl,
        )
        request = self.engine.request(prompt.conversation.question, options, scope)
        if settings.anonymous and not self._end_users and request.options.answer_type == "personal":
            return self.engine.request(prompt.conversation.question, options)  # strangers share the shop's scope
        return request

    def count_scoping(self) -> None:
        if self._end_users:
            self.engine.meter.count(self.request, Event.SCOPED_TO_USER)

    def explained(self, result: Result) -> Result:
        """Add to the reason what only the integration knows."""
        if self._uncacheable:
            result.reason = f"The request was not cached because {self._uncacheable}."
        elif self._end_users:
            result.reason = f"{result.reason.removesuffix('.')}; {_SCOPED}."
        return result

    def settle(self, miss: Miss, reply: Reply) -> Result:
        """Store the reply if it may be. If the result is negative, its value must replace the reply's text."""
        values = [_parsed(text) if self._wants_json else text for text in reply.texts]
        refused = any(map(is_unanswerable, values))
        value = values[0] if len(values) == 1 else values
        flaw = reply.flaw or ("it is empty" if any(map(is_empty, values or [None])) else None)
        if refused and len(values) > 1:
            flaw = "one of its choices is unanswerable"
        if not flaw:
            return self.explained(miss.finish(value, json.dumps(reply.envelope, separators=(",", ":")), reply.tokens))
        result = miss.skip(value, flaw)
        if refused:
            options = self.request.options
            result.value, result.negative = options.rule.fallback_for(self.request.typed, options.answer_type), True
        return self.explained(result)


def is_borrowed(result: Result) -> bool:
    """Whether a hit was written for another question, of which nothing may show. A waiter's can be, too."""
    return ResultId.parse(result.id).is_semantic


def text_of(value: Any) -> str:
    """Return a stored value, or a fallback, as a model would have written it."""
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False, default=str)


def _why_uncacheable(settings: Settings, prompt: Prompt) -> str | None:
    if settings.bypass:
        return "the caller bypassed the cache"
    if prompt.uncacheable:
        return prompt.uncacheable
    if prompt.conversation.used_tools and not settings.after_tools:
        return "it holds tool results (after_tools=True allows them)"
    return None if prompt.conversation.question.strip() else "it has no question in a user message"


def _condensed(params: Json) -> Json:
    """Return the names and one digest. These are plain JSON, often with a long prompt, and can be hashed quickly."""
    try:
        digest = sha256(orjson.dumps(params, option=orjson.OPT_SORT_KEYS)).hexdigest()
    except TypeError:  # a lone surrogate, a huge number or deep nesting
        return params
    return dict.fromkeys(params, "") | {"messages": digest}


def _parsed(text: str) -> Any:
    """Return structured output as an object, so that layout does not matter and `same_answer` can name a field."""
    try:
        value = json.loads(text)
        to_json(value)  # refuses NaN and deep nesting
    except (TypeError, ValueError, RecursionError):
        return text
    return value if isinstance(value, dict) else text
