"""`wrap` and `result_of`. Importing this module imports no SDK."""

import importlib
import sys
from collections.abc import Collection, Mapping
from datetime import datetime
from typing import TypeVar, cast

from .._cache import Cache
from .._rules.policy import AnswerType, Duration
from .._rules.values import Result
from .settings import Settings

Client = TypeVar("Client")

_OLDEST = {"openai": 3, "anthropic": 2}  # major versions that send through httpx2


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
    account: str | None = None,
    ignore_headers: Collection[str] = (),
) -> Client:
    """Return a copy of an OpenAI or Anthropic client that caches chat completions, Responses or Messages.

    The options are those of `get_or_call`; `model` defaults to the one that each request names.
    `per_user=False` shares answers between requests that name different end users.
    `after_tools=True` also caches replies that are built on tool results.
    `account` takes the place of the API key in the cache's key, so that entries outlive a change of key.
    `ignore_headers` names headers that do not change the answer; `*` stands for any text.
    """
    sdk, is_async = _identify(client)
    check_cache(cache)
    settings = Settings(
        task,
        model,
        prompt_version,
        params,
        answer_type,
        category,
        ttl,
        valid_until,
        scope,
        per_user,
        after_tools,
        account,
        ignore_headers,
    ).checked()

    from .dialects.chat import Chat
    from .dialects.messages import BedrockMessages, Messages, VertexMessages
    from .dialects.responses import Responses
    from .sdk.clients import caching, cookies_of  # brings in httpx2, which comes with the SDKs
    from .sdk.copies import copied
    from .sdk.credentials import Tokens
    from .sdk.gateway import Gateway

    dialects = (Chat(), Responses()) if sdk == "openai" else (Messages(), VertexMessages(), BedrockMessages())
    resources = importlib.import_module(f"{sdk}._resource")
    wrapped = copied(client, (resources.SyncAPIResource, resources.AsyncAPIResource))
    gateway = Gateway(cache, settings, dialects, Tokens(wrapped), cookies_of(wrapped._client))
    wrapped._client = caching(wrapped._client, gateway, is_async=is_async)
    return cast(Client, wrapped)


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
    for name, oldest in _OLDEST.items():
        base = sys.modules.get(f"{name}._base_client")  # the clients for Bedrock and Vertex share nothing else
        if base and isinstance(client, base.BaseClient):
            version = sys.modules[name].__version__
            if int(version.partition(".")[0]) < oldest:
                raise ImportError(f"wrap needs {name} {oldest} or later, not {version}: pip install -U {name}")
            return name, isinstance(client, base.AsyncAPIClient)
    raise TypeError(
        f"wrap takes a client of the openai or anthropic package, not {type(client).__name__}; "
        "to get an SDK, pip install openai or pip install anthropic"
    )
