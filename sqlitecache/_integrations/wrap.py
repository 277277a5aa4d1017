"""`wrap` and `result_of`. Importing this module imports no SDK."""

import sys
from collections.abc import Mapping
from datetime import datetime
from typing import Any, TypeVar

from .._cache import Cache
from .._rules.policy import AnswerType, Duration
from .._rules.values import Result
from .settings import Settings

Client = TypeVar("Client")

# For each SDK: its sync and async clients, and its oldest major version that sends through httpx2.
_SDKS = {"openai": ("OpenAI", "AsyncOpenAI", 3), "anthropic": ("Anthropic", "AsyncAnthropic", 2)}


def wrap(
    client: Client,
    cache: Cache,
    *,
    task: str,
    model: str | None = None,
    prompt_version: str | int | None = None,
    params: Mapping[str, object] | None = None,
    answer_type: AnswerType | None = None,
    category: str | None = None,
    ttl: Duration | None = None,
    valid_until: datetime | None = None,
    scope: str | int | None = None,
    per_user: bool = True,
    after_tools: bool = False,
) -> Client:
    """Return a copy of an OpenAI or Anthropic client that caches chat completions, Responses or Messages.

    The options are those of `get_or_call`; `model` defaults to the one that each request names.
    `per_user=False` shares answers between requests that name different end users.
    `after_tools=True` also caches replies that are built on tool results.
    """
    sdk, is_async = _identify(client)
    check_cache(cache)
    settings = Settings(
        task, model, prompt_version, params, answer_type, category, ttl, valid_until, scope, per_user, after_tools
    ).checked()

    from .dialects.chat import Chat
    from .dialects.messages import Messages
    from .dialects.responses import Responses
    from .sdk.clients import AsyncCachingClient, CachingClient  # brings in httpx2, which comes with the SDKs
    from .sdk.gateway import Gateway

    gateway = Gateway(cache, settings, (Chat(), Responses()) if sdk == "openai" else (Messages(),))
    original: Any = client
    stand_in = (AsyncCachingClient if is_async else CachingClient)(original._client, gateway)
    wrapped: Client = original.with_options(http_client=stand_in)
    return wrapped


def result_of(reply: object) -> Result:
    """Return the source, id and reason of a wrapped client's reply, stream or raw response.

    When a stream comes from the model, its result gets its id and value at the end of the stream.
    """
    responses = [getattr(reply, name, None) for name in ("response", "_response", "http_response")]
    request_ids = [getattr(getattr(response, "headers", None), "request_id", None) for response in responses]
    for request_id in (getattr(reply, "_request_id", None), *request_ids):
        if isinstance(result := getattr(request_id, "result", None), Result):
            return result
    raise ValueError(
        f"this {type(reply).__name__} is not a wrapped client's reply; "
        "for a stream, pass the stream itself rather than one of its events or its final message"
    )


def check_cache(cache: object) -> None:
    if not isinstance(cache, Cache):
        raise TypeError(f"cache must be a sqlitecache.Cache, not {type(cache).__name__}")


def _identify(client: object) -> tuple[str, bool]:
    """Return the name of a client's SDK, and whether the client is async."""
    for name, (sync_class, async_class, oldest) in _SDKS.items():
        sdk = sys.modules.get(name)
        classes = [getattr(sdk, class_name, ()) for class_name in (sync_class, async_class)]
        if sdk and isinstance(client, tuple(classes)):
            if int(sdk.__version__.partition(".")[0]) < oldest:
                raise ImportError(f"wrap needs {name} {oldest} or later, not {sdk.__version__}: pip install -U {name}")
            return name, isinstance(client, classes[1])
    raise TypeError(
        f"wrap takes an OpenAI, AsyncOpenAI, Anthropic or AsyncAnthropic client, not {type(client).__name__}; "
        "to get an SDK, pip install openai or pip install anthropic"
    )
