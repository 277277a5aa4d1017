"""Read the two strings in which LangChain describes a model call."""

import ast
import json
import re
from collections.abc import Iterator

from pydantic import BaseModel

from ..asking import Prompt
from ..conversation import Conversation, Json, split, without
from ..dialects.base import MALFORMED

_ROLES = {"human": "user", "HumanMessageChunk": "user", "ToolMessageChunk": "tool", "FunctionMessageChunk": "function"}
_ABOUT_A_MESSAGE = ("type", "response_metadata", "usage_metadata")  # the model sees none of these
_MODEL = re.compile(r"""["'](?:model|model_name|model_id)["'][:,] ["']([^"'\s][^"']*)""")
_CLASS = re.compile(r"<class '([^']+)'>")
_JSON_FORMAT = re.compile(r"response_format|json_schema|json_object|'tool_choice'")


class Call:
    def __init__(self, prompt: str, llm_string: str) -> None:
        self._llm_string = llm_string
        messages = _messages(prompt)
        self.is_chat = messages is not None
        schemas = _schemas(llm_string)
        ambiguous = any(len(found) > 1 for found in schemas.values())
        model = _MODEL.search(llm_string)
        self.prompt = Prompt(
            Conversation(prompt, []) if messages is None else split(messages),
            model[1] if model else "unnamed",
            {"llm": llm_string, "schemas": schemas},
            wants_json=bool(_JSON_FORMAT.search(llm_string)),
            uncacheable="two different classes have the name of its output schema" if ambiguous else None,
        )

    def forced_tool(self) -> str | None:
        """Return the name of the only tool if the model must call it, as many do for structured output."""
        if "'tool_choice'" not in self._llm_string:
            return None
        try:
            # A serialisable model's string is its JSON, "---", then the arguments of the call.
            start = json.JSONDecoder().raw_decode(self._llm_string)[1] + 3 if self._llm_string[0] == "{" else 0
            arguments = dict(ast.literal_eval(self._llm_string[start:]))
            (tool,), choice = arguments["tools"], arguments["tool_choice"]
            if (choice.get("type") if isinstance(choice, dict) else choice) in (None, False, "auto", "none"):
                return None
            return str(tool.get("function", tool)["name"])
        except (*MALFORMED, SyntaxError):
            return None


def _messages(prompt: str) -> list[Json] | None:
    """Return a chat model's messages, or None for a text model's prompt."""
    try:
        fields = [item["kwargs"] for item in json.loads(prompt) if item["lc"]]
        return [
            {"role": _ROLES.get(one["type"], one["type"])} | without(one, *_ABOUT_A_MESSAGE) for one in fields
        ] or None
    except MALFORMED:
        return None


def _schemas(llm_string: str) -> dict[str, list[str]]:
    """Return the schemas of the classes in the string, which has only their names: a class may be edited."""
    names = set(_CLASS.findall(llm_string))
    if not names:
        return {}
    short_names = {name.rpartition(".")[2] for name in names}
    schemas: dict[str, set[str]] = {}
    for model in _subclasses(BaseModel):
        if model.__name__ in short_names and (name := f"{model.__module__}.{model.__qualname__}") in names:
            schemas.setdefault(name, set()).add(json.dumps(model.model_json_schema()))
    return {name: sorted(found) for name, found in schemas.items()}


def _subclasses(base: type[BaseModel]) -> Iterator[type[BaseModel]]:
    ahead = [base]
    while ahead:
        found = ahead.pop().__subclasses__()
        ahead += found
        yield from found
