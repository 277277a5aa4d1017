"""One question put to the cache by an integration: how it is keyed, and how the model's reply is stored."""

from collections.abc import Sequence
from functools import partial
from hashlib import sha256
from typing import NamedTuple

import orjson

from .._cache import Cache
from .._engine.miss import Miss
from .._rules.events import Event
from .._rules.keys import nested
from .._rules.requests import Request
from .._rules.values import Answer, Result, is_empty, is_unanswerable, without_reasoning
from .conversation import Conversation, Json
from .outputs import Output, parsed
from .replies import REASONING_TAG, Reply, sealed
from .settings import Settings

_SCOPED = "the request names its end user, so only that user's answers count (per_user=False shares them)"


class Prompt(NamedTuple):
    """What an integration has read from a request."""

    conversation: Conversation
    model: str
    params: Json  # everything else that can change the answer
    end_users: Sequence[str] = ()
    output: Output | None = None
    uncacheable: str | None = None  # why


class Asking:
    def __init__(self, cache: Cache, settings: Settings, prompt: Prompt) -> None:
        self.engine = cache.engine
        self.output = prompt.output
        self._uncacheable = _why_uncacheable(settings, prompt)
        self._end_users = prompt.end_users if settings.per_user and not self._uncacheable else ()
        self.request = self._key(settings, prompt)

    def _key(self, settings: Settings, prompt: Prompt) -> Request:
        scope, nesting = nested([*settings.scopes, *self._end_users])
        own = {"params": settings.params, "model": settings.model and prompt.model, "scopes": nesting}
        own["account"] = settings.account
        params = _condensed({"messages": prompt.conversation.context, **prompt.params})
        params |= {f"cache.{name}": value for name, value in own.items() if value}
        options = settings.options._replace(
            model=settings.model or prompt.model,
            params=None if self._uncacheable else params,
            ttl=0 if self._uncacheable else settings.ttl,
        )
        # The end user is the asker even where answers are shared, so that `erase` can find their words.
        keyed = partial(self.engine.request, prompt.conversation.question, options, asker=prompt.end_users, whole=True)
        request = keyed(scope)
        if settings.anonymous and not self._end_users and request.options.answer_type == "personal":
            return keyed(None)  # strangers share the shop's scope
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
        texts = list(map(without_reasoning, reply.texts))  # the envelope keeps the reasoning, for exact hits
        values = list(map(parsed, texts)) if self.output else texts
        refused = any(map(is_unanswerable, values))
        value = values[0] if len(values) == 1 else values
        flaw = reply.flaw or (None if refused else self._flaw(texts, values))
        if refused and len(values) > 1:
            flaw = "one of its choices is unanswerable"
        if not flaw:
            answer = Answer(value, answer_type="open" if reply.exact_only and not refused else None)
            return self.explained(miss.finish(answer, sealed(reply.envelope), reply.tokens))
        result = miss.skip(value, flaw)
        if refused:
            options = self.request.options
            result.value, result.negative = options.rule.fallback_for(self.request.typed, options.answer_type), True
        return self.explained(result)

    def _flaw(self, texts: list[str], values: Sequence[object]) -> str | None:
        if any(map(is_empty, values or [None])):
            return "it is empty"
        if any(REASONING_TAG.match(text.lstrip()) for text in texts):
            return "its reasoning never ends"
        return next(filter(None, map(self.output.flaw, texts)), None) if self.output else None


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
