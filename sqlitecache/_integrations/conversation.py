"""Split a conversation into its question, which may be matched by meaning, and the rest, which must match exactly."""

from typing import Any, NamedTuple

Json = dict[str, Any]

_TEXT_PARTS = ("text", "input_text")
_TOOL_ENDINGS = ("tool_use", "tool_result", "tool_call", "_call", "_output")
_CALL_IDS = ("id", "call_id", "tool_call_id", "tool_use_id")


class Conversation(NamedTuple):
    question: str
    context: list[Json]  # every message, with None where the question stood
    used_tools: bool = False


def split(messages: list[Json]) -> Conversation:
    """The question is the last text of the last user message, or empty if that has none.

    Whatever else that message holds, such as an image or a document, is context.
    """
    # An id beside a role only labels its message. Without a role it stands for something that the provider keeps.
    context = [without(message, "id") if "id" in message and "role" in message else message for message in messages]
    used_tools = any(map(_is_about_tools, context))
    if used_tools:
        context = _number_calls(context, {})
    for place in reversed(range(len(context))):
        message = context[place]
        if message.get("role") == "user":
            question, rest = _take_question(message.get("content"))
            if question or not _is_about_tools(message):  # Anthropic's tool results come as user messages
                context[place] = message | {"content": rest}
                return Conversation(question, context, used_tools)
    return Conversation("", context, used_tools)


def without(fields: Json, *names: str) -> Json:
    return {name: value for name, value in fields.items() if name not in names}


def _take_question(content: Any) -> tuple[str, Any]:
    if isinstance(content, str):
        return content, None
    parts = [{"type": "text", "text": part} if isinstance(part, str) else part for part in content or ()]
    for place in reversed(range(len(parts))):
        part = parts[place]
        if part.get("type") in _TEXT_PARTS and isinstance(part.get("text"), str):
            parts[place] = part | {"text": None}
            same_as_a_string = len(parts) == 1 and len(part) == 2
            return part["text"], None if same_as_a_string else parts
    return "", content


def _is_about_tools(item: Any) -> bool:
    if not isinstance(item, dict):
        return False
    if item.get("role") in ("tool", "function") or str(item.get("type")).endswith(_TOOL_ENDINGS):
        return True
    return isinstance(content := item.get("content"), list) and any(map(_is_about_tools, content))


def _number_calls(items: list[Any], numbers: dict[str, int], *, calls: bool = False) -> list[Any]:
    """Replace the random ids of tool calls by their order, so that equal conversations match."""
    numbered = []
    for item in items:
        if isinstance(item, dict):
            ids = [name for name in _CALL_IDS if isinstance(item.get(name), str) and (calls or _is_about_tools(item))]
            lists = [name for name in ("content", "tool_calls") if "role" in item and isinstance(item.get(name), list)]
            item = (
                item
                | {name: numbers.setdefault(item[name], len(numbers)) for name in ids}
                | {name: _number_calls(item[name], numbers, calls=name == "tool_calls") for name in lists}
            )
        numbered.append(item)
    return numbered
