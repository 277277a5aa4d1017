"""Replies and streams as the providers write them, following the SDKs' own types."""

import base64
import itertools
import json
import struct
from dataclasses import dataclass, field
from zlib import crc32

_serial = itertools.count(1)


@dataclass
class Say:
    """What the model says, whatever the wire format."""

    text: str = "Refunds take five days."
    ending: str = "done"  # or "cut", "filtered", "tool"
    thinking: str | None = None
    extra: dict = field(default_factory=dict)  # more fields of the reply
    arguments: str = "{}"  # of the tool call
    tool: str = "order_status"


def pieces(text):
    return [text[start : start + 4] for start in range(0, len(text), 4)]


def chat(say, body):
    message = {"role": "assistant", "content": say.text, "refusal": None}
    if say.thinking:
        message["reasoning_content"] = say.thinking
    if say.ending == "tool":
        function = {"name": say.tool, "arguments": say.arguments}
        message["tool_calls"] = [{"id": "call_provider", "type": "function", "function": function}]
    reason = {"done": "stop", "cut": "length", "filtered": "content_filter", "tool": "tool_calls"}[say.ending]
    return {
        "id": f"chatcmpl-provider{next(_serial)}",
        "object": "chat.completion",
        "created": 1_700_000_000,
        "model": f"{body['model']}-2027",
        "system_fingerprint": "fp_1",
        "choices": [
            {"index": n, "message": message, "finish_reason": reason, "logprobs": None} for n in range(body.get("n", 1))
        ],
        "usage": {
            "prompt_tokens": 30,
            "completion_tokens": 12,
            "total_tokens": 42,
            "completion_tokens_details": {"reasoning_tokens": 7},
        },
        **say.extra,
    }


def chat_events(reply, body):
    top = {name: value for name, value in reply.items() if name not in ("choices", "usage")}
    top |= {"object": "chat.completion.chunk", "obfuscation": "xyz"}
    for choice in reply["choices"]:
        message = choice["message"]
        deltas = [{"role": "assistant", "content": "", "refusal": None}]
        deltas += [{"reasoning_content": piece} for piece in pieces(message.get("reasoning_content", ""))]
        deltas += [{"content": piece} for piece in pieces(message["content"])]
        for call in message.get("tool_calls", []):
            deltas.append({"tool_calls": [call | {"index": 0, "function": call["function"] | {"arguments": ""}}]})
            arguments = pieces(call["function"]["arguments"])
            deltas += [{"tool_calls": [{"index": 0, "function": {"arguments": piece}}]} for piece in arguments]
        for delta in deltas:
            yield top | {"choices": [{"index": choice["index"], "delta": delta, "finish_reason": None}]}
        yield top | {"choices": [{"index": choice["index"], "delta": {}, "finish_reason": choice["finish_reason"]}]}
    if body.get("stream_options", {}).get("include_usage"):
        yield top | {"choices": [], "usage": reply["usage"]}
    yield "[DONE]"


def response(say, body):
    serial, done = next(_serial), say.ending in ("done", "tool")
    status = "completed" if done else "incomplete"
    content = [{"type": "output_text", "text": say.text, "annotations": []}]
    output = [
        {"id": f"msg_provider{serial}", "type": "message", "role": "assistant", "status": status, "content": content}
    ]
    if say.thinking:
        summary = [{"type": "summary_text", "text": say.thinking}]
        output.insert(0, {"id": f"rs_provider{serial}", "type": "reasoning", "summary": summary})
    if say.ending == "tool":
        call = {"call_id": "call_provider", "name": say.tool, "arguments": say.arguments}
        output.append({"id": f"fc_provider{serial}", "type": "function_call", **call})
    return {
        "id": f"resp_provider{serial}",
        "object": "response",
        "created_at": 1_700_000_000,
        "model": f"{body['model']}-2027",
        "status": status,
        "incomplete_details": None
        if done
        else {"reason": "max_output_tokens" if say.ending == "cut" else "content_filter"},
        "output": output,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": body.get("tools", []),
        "usage": {
            "input_tokens": 30,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": 12,
            "output_tokens_details": {"reasoning_tokens": 7},
            "total_tokens": 42,
        },
        **{
            name: body.get(name)
            for name in ("instructions", "metadata", "user", "safety_identifier", "prompt_cache_key")
        },
        **say.extra,
    }


def response_events(reply, _body):
    events = [{"type": "response.created", "response": reply | {"status": "in_progress", "output": [], "usage": None}}]
    for index, item in enumerate(reply["output"]):
        empty = item | {"content": [], "status": "in_progress"} if item["type"] == "message" else item
        events.append({"type": "response.output_item.added", "output_index": index, "item": empty})
        for part in item.get("content", []):
            at = {"item_id": item["id"], "output_index": index, "content_index": 0}
            events.append({"type": "response.content_part.added", "part": part | {"text": ""}, **at})
            events += [
                {"type": "response.output_text.delta", "delta": piece, "logprobs": [], **at}
                for piece in pieces(part["text"])
            ]
            events.append({"type": "response.output_text.done", "text": part["text"], "logprobs": [], **at})
            events.append({"type": "response.content_part.done", "part": part, **at})
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    events.append({"type": f"response.{reply['status']}", "response": reply})
    return [event | {"sequence_number": number} for number, event in enumerate(events)]


def message(say, body):
    content = [{"type": "text", "text": say.text}]
    if say.thinking:
        content.insert(0, {"type": "thinking", "thinking": say.thinking, "signature": "signed"})
    if say.ending == "tool":
        content.append(
            {"type": "tool_use", "id": "toolu_provider", "name": say.tool, "input": json.loads(say.arguments)}
        )
    return {
        "id": f"msg_provider{next(_serial)}",
        "type": "message",
        "role": "assistant",
        "model": f"{body['model']}-2027",
        "content": content,
        "stop_reason": {"done": "end_turn", "cut": "max_tokens", "filtered": "refusal", "tool": "tool_use"}[say.ending],
        "stop_sequence": None,
        "usage": {
            "input_tokens": 20,
            "cache_read_input_tokens": 10,
            "output_tokens": 12,
            "output_tokens_details": {"thinking_tokens": 7},
        },
        **say.extra,
    }


def message_events(reply, _body):
    begun = reply | {"content": [], "stop_reason": None, "usage": reply["usage"] | {"output_tokens": 1}}
    yield {"type": "message_start", "message": begun}
    yield {"type": "ping"}
    for index, block in enumerate(reply["content"]):
        kind = block["type"]
        texts = {name: block[name] for name in ("text", "thinking", "signature") if name in block}
        empty = block | dict.fromkeys(texts, "") | ({"input": {}} if kind == "tool_use" else {})
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        deltas = [{"type": f"{kind}_delta", kind: piece} for piece in pieces(texts.get(kind, ""))]
        if kind == "thinking":
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        if kind == "tool_use":
            deltas += [
                {"type": "input_json_delta", "partial_json": piece} for piece in pieces(json.dumps(block["input"]))
            ]
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": reply["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 12}}
    yield {"type": "message_stop"}


def sse(event):
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n".encode()


def aws_frame(event):
    headers = b"\x0d:message-type\x07\x00\x05event\x0b:event-type\x07\x00\x05chunk"
    payload = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
    frame = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame += struct.pack(">I", crc32(frame)) + headers + payload
    return frame + struct.pack(">I", crc32(frame))


FORMATS = {
    "/v1/chat/completions": (chat, chat_events),
    "/v1/responses": (response, response_events),
    "/v1/messages": (message, message_events),
}
