"""OpenAI's chat completions."""

from collections.abc import Iterator
from typing import Any

from ..conversation import Json, without
from ..replies import GOOD_ENDINGS, TOOL_ENDINGS, USED_A_TOOL, ending_flaw, text_of
from .base import Dialect, TextPlace, in_deltas, new_id

_NO_USAGE = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}
_NAMES = ("role", "type", "id", "name")  # some servers repeat these in every delta
_AFTER_THE_TEXT = ("annotations", "tool_calls")


class Chat(Dialect):
    path = "/chat/completions"
    names_events = False
    end_of_stream = b"[DONE]"

    def is_whole(self, reply: Json, body: Json) -> bool:
        return sum(bool(choice.get("finish_reason")) for choice in reply["choices"]) == (body.get("n") or 1)

    def reply_places(self, reply: Json) -> list[TextPlace]:
        return [TextPlace(choice["message"], "content", choice=n) for n, choice in enumerate(reply["choices"])]

    def event_places(self, event: Json) -> list[TextPlace]:
        pieces = [piece for piece in event.get("choices") or () if (piece.get("delta") or {}).get("content")]
        return [TextPlace(piece["delta"], "content", is_delta=True, choice=piece.get("index", 0)) for piece in pieces]

    def flaw(self, reply: Json) -> str | None:
        for choice in reply["choices"]:
            message = choice["message"]
            if reply.get("error") or choice.get("error"):
                return "it holds an error"
            if any(message.get(field) for field in ("tool_calls", "function_call", "audio")):
                return USED_A_TOOL
            if message.get("refusal"):
                return "the model refused"
            if flaw := ending_flaw(choice.get("finish_reason")):
                return flaw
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

    def call_as_text(self, reply: Json, tool: str) -> Json | None:
        choices = []
        for choice in reply["choices"]:
            match choice["message"].get("tool_calls"):
                case [{"function": {"name": name, "arguments": arguments}}] if name == tool:
                    message = without(choice["message"], "tool_calls") | {"content": text_of(arguments)}
                    is_cut = ending_flaw(choice.get("finish_reason"), GOOD_ENDINGS + TOOL_ENDINGS)
                    choices.append(choice | {"message": message} | ({} if is_cut else {"finish_reason": "stop"}))
                case _:
                    return None
        return reply | {"choices": choices}

    def text_as_call(self, reply: Json, tool: str) -> Json:
        choices = []
        for choice in reply["choices"]:
            function = {"name": tool, "arguments": choice["message"]["content"]}
            called = {
                "content": None,
                "tool_calls": [{"id": new_id("call_"), "type": "function", "function": function}],
            }
            choices.append(choice | {"message": choice["message"] | called, "finish_reason": "tool_calls"})
        return reply | {"choices": choices}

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
            pieces = [unfinished | {"delta": delta} for delta in _deltas(choice["message"])]
            pieces[-1]["logprobs"] = choice.get("logprobs")
            yield from (chunk | {"choices": [piece]} for piece in pieces)
            yield chunk | {"choices": [without(choice, "message", "logprobs") | {"delta": {}}]}
        if (body.get("stream_options") or {}).get("include_usage"):
            yield chunk | {"choices": [], "usage": reply["usage"]}


def _deltas(message: Json) -> list[Json]:
    """Keep reasoning and text apart, as providers do: readers take a delta for one or the other."""
    before = {name: value for name, value in without(message, "role", "content", *_AFTER_THE_TEXT).items() if value}
    after = {name: message[name] for name in _AFTER_THE_TEXT if message.get(name)}
    if "tool_calls" in after:
        after["tool_calls"] = [call | {"index": n} for n, call in enumerate(after["tool_calls"])]
    text = [{"content": piece} for piece in in_deltas(message.get("content") or "") if piece]
    return [delta for delta in ({"role": "assistant", "content": ""}, before, *text, after) if delta]


def _keep_latest(whole: Json, piece: Json) -> None:
    whole.update({name: value for name, value in piece.items() if value or name not in whole})


def _extend(whole: Json, piece: Json) -> None:
    """Add a delta to what came before it, leaving the delta itself as it is."""
    for name, value in piece.items():
        so_far: Any = whole.get(name)
        if isinstance(value, dict):
            whole[name] = so_far or {}
            _extend(whole[name], value)
        elif name == "tool_calls" and value:
            whole[name] = so_far or []
            for call in value:
                _extend_calls(whole[name], call)
        elif isinstance(value, str | list) and so_far and name not in _NAMES:
            whole[name] = so_far + value
        elif value not in (None, "") or so_far is None:
            whole[name] = value


def _extend_calls(calls: list[Json], piece: Json) -> None:
    begun = [call for call in calls if call.get("index") == piece.get("index")]
    if not begun or piece.get("id") not in (None, "", begun[-1].get("id")):  # some servers number every call 0
        begun.append({})
        calls.append(begun[-1])
    _extend(begun[-1], piece)
