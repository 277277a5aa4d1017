"""OpenAI's Responses."""

from collections.abc import Iterator

from ..asking import Prompt
from ..conversation import Json, without
from ..replies import USED_A_TOOL, ending_flaw
from .base import Dialect, TextPlace, in_deltas, new_id

# A response repeats these from its request. They stay out of the file, and a hit gets those of its own request.
_ECHOED = ("instructions", "prompt", "tools", "metadata", "user", "safety_identifier", "prompt_cache_key", "store")
_PRIVATE = ("id", "input", "previous_response_id", "conversation", "input_transformations", "prompt_cache_diagnostics")
_ID_PREFIXES = {"message": "msg_", "reasoning": "rs_", "function_call": "fc_"}
_ENDINGS = ("response.completed", "response.incomplete", "response.failed", "error")
_NO_USAGE = {
    "input_tokens": 0,
    "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
    "output_tokens": 0,
    "output_tokens_details": {"reasoning_tokens": 0},
    "total_tokens": 0,
}
# For each list in an output item: the events that frame its parts, and the name of a part's place in it.
_PART_LISTS = {
    "summary": ("response.reasoning_summary_part", "summary_index"),
    "content": ("response.content_part", "content_index"),
}
_TEXT_EVENTS = {
    "output_text": "response.output_text",
    "reasoning_text": "response.reasoning_text",
    "summary_text": "response.reasoning_summary_text",
}


class Responses(Dialect):
    path = "/responses"
    conversation_field = "input"

    def prompt(self, body: Json) -> Prompt:
        prompt = super().prompt(body)
        if any(map(_is_reference, prompt.conversation.context)):
            return prompt._replace(uncacheable="its input refers to items that only the provider can read")
        return prompt

    def messages(self, body: Json) -> list[Json]:
        given = body.get("input") or []
        return [{"role": "user", "content": given}] if isinstance(given, str) else list(given)

    def reply_places(self, reply: Json) -> list[TextPlace]:
        return _text_places([part for item in reply.get("output") or () for part in item.get("content") or ()])

    def event_places(self, event: Json) -> list[TextPlace]:
        match event:
            case {"type": "response.output_text.delta"}:
                return [TextPlace(event, "delta", is_delta=True)]
            case {"type": "response.output_text.done"}:
                return [TextPlace(event, "text")]
            case {"part": dict(part)}:
                return _text_places([part])
            case {"item": dict(item)}:
                return _text_places(item.get("content") or [])
            case {"response": dict(reply)}:
                return self.reply_places(reply)
        return []

    def flaw(self, reply: Json) -> str | None:
        if reply.get("status") != "completed" or reply.get("error") or reply.get("incomplete_details"):
            return ending_flaw((reply.get("incomplete_details") or {}).get("reason") or reply.get("status"), good=())
        for item in reply["output"]:
            if item["type"] not in ("message", "reasoning"):
                return USED_A_TOOL
            if item.get("status") not in (None, "completed"):
                return ending_flaw(item["status"], good=())
            if any(part["type"] not in _TEXT_EVENTS for field in _PART_LISTS for part in item.get(field) or ()):
                return "the model refused, or wrote something that is not text"
        return None

    def tokens(self, usage: Json) -> int:
        return int(usage.get("total_tokens") or 0)

    def scrubbed(self, reply: Json) -> Json:
        return without(reply, *_ECHOED, *_PRIVATE) | {"output": [without(item, "id") for item in reply["output"]]}

    def built(self, texts: list[str]) -> Json:
        content = [{"type": "output_text", "text": texts[0], "annotations": []}]
        return {"output": [{"type": "message", "role": "assistant", "status": "completed", "content": content}]}

    def answer_only(self, reply: Json) -> Json:
        messages = [item for item in reply["output"] if item["type"] == "message"]
        return {"output": [item for item in messages if item.get("phase") != "commentary"]}

    def call_as_text(self, reply: Json, tool: str) -> Json | None:
        match [item for item in reply["output"] if item["type"] not in ("message", "reasoning")]:
            case [{"type": "function_call", "name": name} as call] if name == tool:
                (message,) = self.built([call["arguments"]])["output"]
                return reply | {"output": [message | {"status": call.get("status") or "completed"}]}
        return None

    def text_as_call(self, reply: Json, tool: str) -> Json:
        call = {"type": "function_call", "call_id": new_id("call_"), "name": tool, "arguments": self.texts(reply)[0]}
        return reply | {"output": [call | {"status": "completed"}]}

    def issued(self, reply: Json, body: Json, now: int) -> Json:
        required: Json = {"model": None, "parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
        return (
            {name: default if body.get(name) is None else body[name] for name, default in required.items()}
            | {"created_at": now}
            | reply
            | {name: body[name] for name in _ECHOED if body.get(name) is not None}
            | {"id": new_id("resp_"), "object": "response", "status": "completed"}
            | {"output": [item | {"id": new_id(_ID_PREFIXES[item["type"]])} for item in reply["output"]]}
            | {"usage": reply.get("usage") or _NO_USAGE}
        )

    def ends(self, event: Json) -> bool:
        return event.get("type") in _ENDINGS

    def assembled(self, events: list[Json]) -> Json:
        reply: Json = events[-1].get("response") or {"status": "error"}
        # Some servers leave the output out of the last event.
        done = [event["item"] for event in events if event.get("type") == "response.output_item.done"]
        return reply | {"output": reply.get("output") or done}

    def events(self, reply: Json, body: Json) -> Iterator[Json]:
        begun: Json = without(reply, "completed_at") | {"status": "in_progress", "output": [], "usage": None}
        events: list[Json] = [{"type": f"response.{step}", "response": begun} for step in ("created", "in_progress")]
        for index, item in enumerate(reply["output"]):
            events += [event | {"output_index": index} for event in _item_events(item)]
        events.append({"type": "response.completed", "response": reply})
        return (event | {"sequence_number": number} for number, event in enumerate(events))


def _is_reference(item: Json) -> bool:
    if "role" in item:
        return False
    return item.get("type") in (None, "item_reference", "compaction") or item.keys() <= {"type", "id", "status"}


def _text_places(parts: list[Json]) -> list[TextPlace]:
    return [TextPlace(part, "text") for part in parts if part.get("type") == "output_text"]


def _item_events(item: Json) -> Iterator[Json]:
    lists = [field for field in _PART_LISTS if item.get(field)]
    is_call = item["type"] == "function_call"
    emptied: Json = {"arguments": ""} if is_call else dict.fromkeys(lists, ())
    yield {"type": "response.output_item.added", "item": item | emptied | {"status": "in_progress"}}
    if is_call:
        name, call = "response.function_call_arguments", {"item_id": item["id"]}
        yield {"type": f"{name}.delta", "delta": item["arguments"], **call}
        yield {"type": f"{name}.done", "arguments": item["arguments"], "name": item["name"], **call}
    for field in lists:
        frame, place = _PART_LISTS[field]
        for index, part in enumerate(item[field]):
            yield from (event | {"item_id": item["id"], place: index} for event in _part_events(part, frame))
    yield {"type": "response.output_item.done", "item": item}


def _part_events(part: Json, frame: str) -> Iterator[Json]:
    name = _TEXT_EVENTS[part["type"]]
    logprobs = {"logprobs": part.get("logprobs") or []} if part["type"] == "output_text" else {}
    emptied = {field: () for field in ("annotations", "logprobs") if field in part}
    yield {"type": f"{frame}.added", "part": part | emptied | {"text": ""}}
    *earlier, last = in_deltas(part["text"])
    yield from ({"type": f"{name}.delta", "delta": piece, **dict.fromkeys(logprobs, ())} for piece in earlier)
    yield {"type": f"{name}.delta", "delta": last, **logprobs}
    for index, annotation in enumerate(part.get("annotations") or ()):
        yield {"type": f"{name}.annotation.added", "annotation": annotation, "annotation_index": index}
    yield {"type": f"{name}.done", "text": part["text"], **logprobs}
    yield {"type": f"{frame}.done", "part": part}
