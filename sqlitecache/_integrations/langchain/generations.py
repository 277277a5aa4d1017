"""Turn LangChain's generations into what the cache stores, and back."""

import json
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, UsageMetadata
from langchain_core.outputs import ChatGeneration, Generation

from ..._rules.values import Result, without_reasoning
from .. import replies
from ..conversation import Json, without
from ..dialects.base import MALFORMED, new_id
from ..replies import GOOD_ENDINGS, TOOL_ENDINGS, Reply, text_of
from .prompts import Call

_STANDARD_ENDING_FIELDS = ("finish_reason", "normalized_finish_reason", "finish_state")
_ENDING_FIELDS = (*_STANDARD_ENDING_FIELDS, "stop_reason", "done_reason", "finishReason", "stopReason", "status")
_PLAIN_BLOCKS = ("text", "thinking", "redacted_thinking", "reasoning", "reasoning_content")
_CALL_BLOCKS = ("tool_use", "tool_call", "function_call")
# These name the provider's side of a conversation, or repeat the request.
_PRIVATE = ("id", "headers", "ResponseMetadata", "container", "conversation", "prompt", "instructions")
_PERSONAL = ("metadata", "user", "safety_identifier", "prompt_cache_key")
_SAFE_TO_BORROW = ("model", "model_name", "model_provider", "token_usage", "usage", *_ENDING_FIELDS)


def read(generations: Sequence[Generation], call: Call) -> Reply:
    texts = [_text(generation, call.tool) for generation in generations]
    flaw = next(filter(None, (_flaw(generation, call) for generation in generations)), None)
    envelope = [_scrubbed(generation) for generation in generations]
    try:
        json.dumps(envelope)
    except MALFORMED:
        return Reply(texts, flaw or "it holds something that is not JSON")
    if not flaw and replies.used_own_tools(envelope):
        flaw = replies.USED_OWN_TOOLS
    usage = envelope[0].get("message", {}).get("usage_metadata") if envelope else None
    exact_only = replies.loses_support(envelope, list(map(_lent, envelope)))
    return Reply(texts, flaw, envelope, (usage or {}).get("total_tokens", 0), exact_only)


def rebuilt(result: Result, call: Call) -> list[Generation]:
    """Return the generations of a hit."""
    try:
        envelope = json.loads(replies.unsealed(result.envelope))
        values = result.value if len(envelope) > 1 else [result.value]
        kept = map(_lent, envelope) if replies.is_borrowed(result) else envelope
        return [_generation(fields, value, call) for fields, value in zip(kept, values, strict=True)]
    except MALFORMED:  # the entry was imported, or its envelope is damaged: the value is enough
        return [_generation({}, result.value, call)]


def overwrite(generations: Sequence[Generation], fallback: Any, call: Call) -> None:
    """Put the fallback in the generations that LangChain is about to return."""
    for generation in generations:
        replacement = _generation(_answer_only(_scrubbed(generation)), fallback, call)
        generation.text = replacement.text
        if isinstance(generation, ChatGeneration) and isinstance(replacement, ChatGeneration):
            replacement.message.id = generation.message.id
            generation.message = replacement.message


def _text(generation: Generation, tool: str | None) -> str:
    calls = getattr(getattr(generation, "message", None), "tool_calls", ())
    return text_of(calls[0]["args"]) if tool and calls else str(generation.text)


def _flaw(generation: Generation, call: Call) -> str | None:
    details, tool = generation.generation_info or {}, call.tool
    if isinstance(generation, ChatGeneration):
        message = generation.message
        if not isinstance(message, AIMessage):
            return "it is not an AI message"
        details = details | message.response_metadata
        blocks = {block.get("type") for block in message.content if isinstance(block, dict)}
        if message.additional_kwargs.get("refusal") or "refusal" in blocks:
            return "the model refused"
        if call.needs_a_tool and not (message.tool_calls or message.invalid_tool_calls):
            return replies.CALLED_NO_TOOL
        if (
            message.invalid_tool_calls
            or len(message.tool_calls) != bool(tool)
            or any(message.additional_kwargs.get(name) for name in ("function_call", "tool_outputs", "audio"))
            or blocks.difference(_PLAIN_BLOCKS, _CALL_BLOCKS if tool else ())
        ):
            return replies.USED_A_TOOL
    # Models that say nothing of how they ended are taken at their word.
    endings = [details[field] for field in _ENDING_FIELDS if isinstance(details.get(field), str)]
    good = GOOD_ENDINGS + TOOL_ENDINGS if tool else GOOD_ENDINGS
    return next(filter(None, (replies.ending_flaw(ending, good) for ending in endings)), None)


def _scrubbed(generation: Generation) -> Json:
    fields: Json = {"generation_info": generation.generation_info and _public(generation.generation_info)}
    if not isinstance(generation, ChatGeneration):
        return fields | {"text": generation.text}
    message = generation.message
    content = message.content
    if isinstance(content, list):
        content = [
            without(block, "id") if isinstance(block, dict) else block for block in content if _stands_alone(block)
        ]
    extras = without(message.additional_kwargs, "parsed", "tool_calls")  # both are made again from the value
    fields["message"] = {
        "content": content,
        "name": message.name,
        "additional_kwargs": {name: extra for name, extra in _public(extras).items() if _stands_alone(extra)},
        "response_metadata": _public(message.response_metadata),
        "usage_metadata": getattr(message, "usage_metadata", None),
    }
    return fields


def _stands_alone(block: object) -> bool:
    """Whether something still makes sense to the provider once its id is gone."""
    return not isinstance(block, dict) or "id" not in block or block.get("type") == "text"


def _public(details: Json) -> Json:
    ids = [name for name in details if name.endswith(("_id", "Id", "_ids__")) and name != "model_id"]
    cited = [] if isinstance(details.get("context"), dict) else ["context"]  # Azure's citations, or Ollama's tokens
    return without(details, *_PRIVATE, *_PERSONAL, *ids, *cited)


def _answer_only(fields: Json) -> Json:
    """Reasoning, or a field unknown here, may quote the question."""
    message = fields.get("message", {})
    details = {name: value for name, value in message.get("response_metadata", {}).items() if name in _SAFE_TO_BORROW}
    return {"message": {"response_metadata": details, "usage_metadata": message.get("usage_metadata")}}


def _lent(fields: Json) -> Json:
    """Return the part of a generation that another question may get: the answer, with its citations and logprobs."""
    lent, message = _answer_only(fields), fields.get("message", {})
    content = message.get("content", fields.get("text", ""))
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    blocks = [block for block in blocks if isinstance(block, dict) and block.get("type") == "text"]
    text = "".join(block.get("text", "") for block in blocks)
    if text != without_reasoning(text):  # logprobs spell the reasoning out, and citations count its letters
        return lent
    if any(block.get("citations") or block.get("annotations") or block.get("logprobs") for block in blocks):
        lent["message"]["content"] = blocks
    if logprobs := (fields.get("generation_info") or {}).get("logprobs"):
        lent["generation_info"] = {"logprobs": logprobs}
    if logprobs := message.get("response_metadata", {}).get("logprobs"):
        lent["message"]["response_metadata"]["logprobs"] = logprobs
    return lent


def _generation(fields: Json, value: Any, call: Call) -> Generation:
    info = fields.get("generation_info")
    if not call.is_chat and "content" not in fields.get("message", {}):
        return Generation(text=fields.get("text", text_of(value)), generation_info=info)
    structured = isinstance(value, dict)
    tool = call.tool if structured else None
    message = AIMessage(**{"content": "" if tool else text_of(value)} | fields.get("message", {}))
    # LangChain adds a cost to a hit's usage, and cannot load a message again whose usage holds nothing else.
    message.usage_metadata = message.usage_metadata or UsageMetadata(input_tokens=0, output_tokens=0, total_tokens=0)
    if tool:
        message.tool_calls = [{"type": "tool_call", "id": new_id("call_"), "name": tool, "args": value}]
    elif structured:
        message.additional_kwargs["parsed"] = value
    return ChatGeneration(message=message, generation_info=info)
