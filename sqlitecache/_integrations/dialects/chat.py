"""OpenAI's chat completions."""

from collections.abc import Iterator
from typing import Any

from ..conversation import Json, without
from .base import USED_A_TOOL, Dialect, Slot, asks_for_json, ended_with, new_id

_NO_USAGE = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}
_NAMES = ("role", "type", "id")  # some servers repeat these in every delta


class Chat(Dialect):
    path = "/chat/completions"
    names_events = False
    end_of_stream = b"[DONE]"

    def wants_json(self, body: Json) -> bool:
        return asks_for_json(body.get("response_format"))

    def reply_slots(self, reply: Json) -> list[Slot]:
        return [Slot(choice["message"], "content", choice=n) for n, choice in enumerate(reply["choices"])]

    def event_slots(self, event: Json) -> list[Slot]:
        pieces = [piece for piece in event.get("choices") or () if (piece.get("delta") or {}).get("content")]
        return [Slot(piece["delta"], "content", is_delta=True, choice=piece.get("index", 0)) for piece in pieces]

    def flaw(self, reply: Json) -> str | None:
        for choice in reply["choices"]:
            message = choice["message"]
            if reply.get("error") or choice.get("error"):
                return "it holds an error"
            if any(message.get(field) for field in ("tool_calls", "function_call", "audio")):
                return USED_A_TOOL
            if message.get("refusal"):
                return "the model refused"
            if choice.get("finish_reason") != "stop":
                return ended_with(choice.get("finish_reason"))
        return None

    def tokens(self, usage: Json) -> int:
        return int(usage.get("total_tokens") or 0)

    def scrubbed(self, reply: Json) -> Json:
        return without(reply, "id", "metadata", "user", "safety_identifier")

    def built(self, texts: list[str]) -> Json:
        messages = [{"role": "assistant", "content": text} for text in texts]
        return {"choices": [{"index": n, "message": said, "finish_reason": "stop"} for n, said in enumerate(messages)]}

    def answer_only(self, reply: Json) -> Json:
        answer = self.built(self.texts(reply))
        for new, old in zip(answer["choices"], reply["choices"], strict=True):
            new["logprobs"] = old.get("logprobs")
            new["message"]["annotations"] = old["message"].get("annotations")
        return answer

    def issued(self, reply: Json, body: Json, now: int) -> Json:
        echoed = {"metadata": body["metadata"]} if "metadata" in body else {}
        own = {"id": new_id("chatcmpl-"), "object": "chat.completion", "usage": reply.get("usage") or _NO_USAGE}
        return {"created": now, "model": body.get("model")} | reply | echoed | own

    def ends(self, event: Json) -> bool:
        return bool(event.get("error"))

    def assembled(self, events: list[Json]) -> Json:
        reply: Json = {}
        choices: dict[int, Json] = {}
        for event in events:
            _keep_latest(reply, without(event, "choices", "obfuscation"))
            for piece in event.get("choices") or ():
                choice = choices.setdefault(piece.get("index", 0), {"index": 0, "message": {}})
                _keep_latest(choice, without(piece, "delta", "logprobs"))
                _extend(choice, {"message": piece.get("delta"), "logprobs": piece.get("logprobs")})
                choice["message"].setdefault("role", "assistant")
        return reply | {"choices": [choices[index] for index in sorted(choices)]}

    def events(self, reply: Json, body: Json) -> Iterator[Json]:
        chunk = without(reply, "choices", "usage") | {"object": "chat.completion.chunk"}
        for choice in reply["choices"]:
            unfinished = {"index": choice["index"], "finish_reason": None}
            said = {"delta": without(choice["message"], "role"), "logprobs": choice.get("logprobs")}
            yield chunk | {"choices": [unfinished | {"delta": {"role": "assistant", "content": ""}}]}
            yield chunk | {"choices": [unfinished | said]}
            yield chunk | {"choices": [without(choice, "message", "logprobs") | {"delta": {}}]}
        if (body.get("stream_options") or {}).get("include_usage"):
            yield chunk | {"choices": [], "usage": reply["usage"]}


def _keep_latest(whole: Json, piece: Json) -> None:
    whole.update({name: value for name, value in piece.items() if value or name not in whole})


def _extend(whole: Json, piece: Json) -> None:
    """Add a delta to what came before it, leaving the delta itself as it is."""
    for name, value in piece.items():
        so_far: Any = whole.get(name)
        if isinstance(value, dict):
            whole[name] = so_far or {}
            _extend(whole[name], value)
        elif isinstance(value, str | list) and so_far and name not in _NAMES:
            whole[name] = so_far + value
        elif value is not None or name not in whole:
            whole[name] = value
