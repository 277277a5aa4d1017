"""Anthropic's Messages."""

import json
import re
from collections.abc import Iterator

from ..conversation import Json, without
from ..replies import USED_A_TOOL, ending_flaw, text_of
from .base import Dialect, TextPlace, in_deltas, new_id

_PLAIN_BLOCKS = ("text", "thinking", "redacted_thinking")
_STREAMED_FIELDS = ("text", "thinking", "signature")  # each has a delta named after it
_STOP_FIELDS = ("stop_reason", "stop_sequence", "stop_details")
_TOKEN_COUNTS = ("input_tokens", "output_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class Messages(Dialect):
    path = "/v1/messages"
    request_id_header = "request-id"

    def reply_places(self, reply: Json) -> list[TextPlace]:
        return [TextPlace(block, "text") for block in reply["content"] if block["type"] == "text"]

    def event_places(self, event: Json) -> list[TextPlace]:
        holder = event.get("delta") or event.get("content_block") or {}
        return [TextPlace(holder, "text", is_delta=True)] if holder.get("text") else []

    def flaw(self, reply: Json) -> str | None:
        if any(block["type"] not in _PLAIN_BLOCKS for block in reply["content"]):
            return USED_A_TOOL
        return ending_flaw(reply.get("stop_reason"))

    def tokens(self, usage: Json) -> int:
        return sum(int(usage.get(count) or 0) for count in _TOKEN_COUNTS)

    def scrubbed(self, reply: Json) -> Json:
        return without(reply, "id", "container", "diagnostics", "metadata")

    def built(self, texts: list[str]) -> Json:
        return {"content": [{"type": "text", "text": texts[0]}], "stop_reason": "end_turn", "stop_sequence": None}

    def answer_only(self, reply: Json) -> Json:
        ending = {field: reply.get(field) for field in ("stop_reason", "stop_sequence")}
        return {"content": [place.holder for place in self.reply_places(reply)], **ending}

    def call_as_text(self, reply: Json, tool: str) -> Json | None:
        match [block for block in reply["content"] if block["type"] not in _PLAIN_BLOCKS]:
            case [{"type": "tool_use", "name": name} as call] if name == tool:
                text = call.get("partial_json") or text_of(call["input"])
                ending = {"stop_reason": "end_turn"} if reply.get("stop_reason") == "tool_use" else {}
                return reply | {"content": self.built([text])["content"]} | ending
        return None

    def text_as_call(self, reply: Json, tool: str) -> Json:
        call = {"type": "tool_use", "id": new_id("toolu_"), "name": tool, "input": json.loads(self.texts(reply)[0])}
        return reply | {"content": [call], "stop_reason": "tool_use"}

    def issued(self, reply: Json, body: Json, now: int) -> Json:
        usage = {"input_tokens": 0, "output_tokens": 0} | (reply.get("usage") or {})
        own = {"id": new_id("msg_"), "type": "message", "role": "assistant", "usage": usage}
        return {"model": body.get("model")} | reply | own

    def ends(self, event: Json) -> bool:
        return event.get("type") in ("message_stop", "error")

    def assembled(self, events: list[Json]) -> Json:
        reply: Json = {}
        blocks: dict[int, Json] = {}
        for event in events:
            match event["type"]:
                case "message_start":
                    reply = dict(event["message"])
                case "content_block_start":
                    blocks[event["index"]] = dict(event["content_block"])
                case "content_block_delta":
                    _extend(blocks[event["index"]], event["delta"])
                case "message_delta":
                    counted = {name: n for name, n in (event.get("usage") or {}).items() if n is not None}
                    reply |= without(event, "type", "delta", "usage") | event["delta"]
                    reply["usage"] = (reply.get("usage") or {}) | counted
                case "error":
                    reply["stop_reason"] = "error"
        return reply | {"content": list(blocks.values())}

    def events(self, reply: Json, body: Json) -> Iterator[Json]:
        stop = {field: reply[field] for field in _STOP_FIELDS if field in reply}
        # Readers that add up the usage of both events must not count the output twice.
        start: Json = reply | dict.fromkeys(stop) | {"content": [], "usage": reply["usage"] | {"output_tokens": 0}}
        yield {"type": "message_start", "message": start}
        for index, block in enumerate(reply["content"]):
            fields, citations = [field for field in _STREAMED_FIELDS if field in block], block.get("citations") or ()
            empty = block | dict.fromkeys(fields, "") | ({"citations": []} if citations else {})
            deltas = [{"type": "citations_delta", "citation": citation} for citation in citations]
            deltas += [
                {"type": f"{field}_delta", field: piece} for field in fields for piece in in_deltas(block[field])
            ]
            if block["type"] == "tool_use":
                empty["input"] = {}
                deltas.append({"type": "input_json_delta", "partial_json": text_of(block["input"])})
            yield {"type": "content_block_start", "index": index, "content_block": empty}
            yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": index}
        yield {"type": "message_delta", "delta": stop, "usage": reply["usage"]}
        yield {"type": "message_stop"}


class VertexMessages(Messages):
    """Google names the model in the URL."""

    _PATH = re.compile(r"(.*/publishers/anthropic/models/(?!count-tokens)([^/]+)):(?:rawPredict|streamRawPredict)")

    def read_path(self, path: str) -> tuple[str, Json] | None:
        found = self._PATH.fullmatch(path)
        return (found[1], {"model": found[2]}) if found else None


class BedrockMessages(Messages):
    """Amazon names the model in the URL, and whether to stream."""

    has_aws_frames = True
    _PATH = re.compile(r"(.*?/model/(.+)/invoke)(-with-response-stream)?")

    def read_path(self, path: str) -> tuple[str, Json] | None:
        found = self._PATH.fullmatch(path)
        return (found[1], {"model": found[2], "stream": bool(found[3])}) if found else None


def _extend(block: Json, delta: Json) -> None:
    field = delta["type"].removesuffix("_delta")
    if field in _STREAMED_FIELDS:
        block[field] = (block.get(field) or "") + delta[field]
    elif field == "citations":
        block["citations"] = [*(block.get("citations") or ()), delta["citation"]]
    elif field == "input_json":
        block["partial_json"] = block.get("partial_json", "") + delta["partial_json"]
    elif block["type"] in _PLAIN_BLOCKS:
        raise ValueError(f"a {delta['type']} cannot be replayed")
