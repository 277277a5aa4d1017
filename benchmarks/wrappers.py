"""Time a wrapped client's exact hit beside the bare SDK's own cost on an instant reply.

The bare client gets the very bytes of the hit from an in-memory transport: no socket, no server, and a stream
with as few events as the replay. The two clients take turns, so that a busy machine slows both.
"""

import asyncio
import inspect
import itertools
import json
import statistics
import uuid
from pathlib import Path
from time import perf_counter
from typing import Any

import anthropic
import httpx2
import openai

from sqlitecache import Cache, Policy, result_of, wrap

from .questions import Remembered, Score, scratch_cache, shuffled
from .timing import duration, header, row

ROUNDS, WARM_UP = 300, 20
SENTENCE = "Refunds reach the card that you paid with in five working days. "
SIZES = {"small": SENTENCE * 3, "large": SENTENCE * 250}  # about 200 and 16,000 characters
SYSTEM = "You answer the customers of a shop, from its handbook alone. " * 20
QUESTION = [{"role": "user", "content": "How do refunds work?"}]
ARGUMENTS: dict[str, dict[str, Any]] = {
    "OpenAI chat": {"messages": [{"role": "system", "content": SYSTEM}, *QUESTION]},
    "OpenAI Responses": {"instructions": SYSTEM, "input": QUESTION},
    "Anthropic": {"system": SYSTEM, "messages": QUESTION, "max_tokens": 8000},
}


def run(data: Path, folder: Path) -> None:
    columns = list(itertools.product(("plain", "streamed"), SIZES))
    header("Added by a hit (the bare SDK's time)", *(f"{how}, {size}" for how, size in columns))
    with Cache(folder / "wrappers.db", policies={"faq": Policy(semantic="off")}) as cache:
        for api, mode in itertools.product(ARGUMENTS, ("sync", "async")):
            times = [
                asyncio.run(_compare(cache, api, mode == "async", how == "streamed", size)) for how, size in columns
            ]
            row(f"{api}, {mode}", *(f"{ours / bare - 1:+.0%} ({duration(bare)})" for ours, bare in times))
    header("banking77, one shuffle", "Reuse / wrong")
    row("Through a wrapped OpenAI client", _score_wrapped(data))


def _score_wrapped(data: Path) -> Score:
    """The stand-in provider gives each reply a new id and usage."""
    questions, served, wrong = shuffled(data, "banking77", 0), 0, 0
    labels = {question.text: question.reply for question in questions}

    def provider(request: httpx2.Request) -> httpx2.Response:
        reply = _reply("OpenAI chat", labels[json.loads(request.content)["messages"][-1]["content"]])
        return httpx2.Response(
            200, json=reply | {"id": uuid.uuid4().hex, "usage": {"total_tokens": len(request.content)}}
        )

    with scratch_cache(embedder=Remembered(data, "banking77")) as cache:
        http = httpx2.Client(transport=httpx2.MockTransport(provider))
        client = wrap(openai.OpenAI(api_key="none", http_client=http), cache, task="classify")
        for text, label in labels.items():
            reply = client.chat.completions.create(model="stand-in", messages=[{"role": "user", "content": text}])
            served += result_of(reply).source == "semantic"
            wrong += result_of(reply).source == "semantic" and reply.choices[0].message.content != label
    return Score(len(questions), served, wrong)


async def _compare(cache: Cache, api: str, is_async: bool, streamed: bool, size: str) -> tuple[float, float]:
    answer: dict[str, Any] = {"json": _reply(api, SIZES[size])}
    http = (httpx2.AsyncClient if is_async else httpx2.Client)(
        transport=httpx2.MockTransport(lambda _: httpx2.Response(200, **answer))
    )
    sdk, name = (anthropic, "Anthropic") if api == "Anthropic" else (openai, "OpenAI")
    client = getattr(sdk, f"Async{name}" if is_async else name)(api_key="none", http_client=http)
    bare, wrapped = _endpoint(client, api), _endpoint(wrap(client, cache, task="faq"), api)
    arguments = {"model": size, **ARGUMENTS[api]}
    await _done(wrapped.create(**arguments))
    arguments["stream"] = streamed
    hit = await _done(wrapped.with_raw_response.create(**arguments))
    if result_of(hit).source != "exact":
        raise RuntimeError(f"expected a hit: {result_of(hit).reason}")
    answer = {"content": hit.http_response.content, "headers": hit.http_response.headers.raw}
    rounds = [(await _timed(wrapped, arguments), await _timed(bare, arguments)) for _ in range(WARM_UP + ROUNDS)]
    ours, theirs = zip(*rounds[WARM_UP:], strict=True)
    return statistics.median(ours), statistics.median(theirs)


async def _timed(endpoint: Any, arguments: dict[str, Any]) -> float:
    started = perf_counter()
    reply = await _done(endpoint.create(**arguments))
    if arguments["stream"]:
        _ = [event async for event in reply] if hasattr(reply, "__aiter__") else list(reply)
    return perf_counter() - started


async def _done(outcome: Any) -> Any:
    return await outcome if inspect.iscoroutine(outcome) else outcome


def _endpoint(client: Any, api: str) -> Any:
    if api == "Anthropic":
        return client.messages
    return client.chat.completions if api == "OpenAI chat" else client.responses


def _reply(api: str, text: str) -> dict[str, Any]:
    if api == "OpenAI chat":
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}
        usage = {"prompt_tokens": 300, "completion_tokens": 50, "total_tokens": 350}
        return {"id": "1", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice], "usage": usage}
    reply = {"id": "1", "model": "m", "usage": {"input_tokens": 300, "output_tokens": 50}}
    message = {"id": "2", "type": "message", "role": "assistant"}
    if api == "Anthropic":
        return reply | message | {"content": [{"type": "text", "text": text}], "stop_reason": "end_turn"}
    output = [message | {"status": "completed", "content": [{"type": "output_text", "text": text, "annotations": []}]}]
    return reply | {"object": "response", "created_at": 1, "status": "completed", "output": output}
