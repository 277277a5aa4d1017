"""Read the two strings in which LangChain describes a model call."""

import ast
import json
import re
from collections.abc import Iterator

from pydantic import BaseModel

from ..asking import Prompt
from ..conversation import Conversation, Json, split, without
from ..dialects.base import MALFORMED, PROVIDERS_FIELDS, why_only_the_provider

_UNREADABLE = (*MALFORMED, SyntaxError)
_ROLES = {"human": "user", "HumanMessageChunk": "user", "ToolMessageChunk": "tool", "FunctionMessageChunk": "function"}
_ABOUT_A_MESSAGE = ("type", "response_metadata", "usage_metadata")  # the model sees none of these
_MODEL = re.compile(r"""["'](?:model|model_name|model_id)["'][:,] ["']([^"'\s][^"']*)""")
_MODEL_OF_CALL = re.compile(r"\('model', '([^'\s][^']*)")
_CLASS = re.compile(r"<class '([^']+)'>")
_JSON_FORMAT = re.compile(r"response_format|json_schema|json_object|'tool_choice'")


class Call:
    def __init__(self, prompt: str, llm_string: str) -> None:
        self._llm_string = llm_string
        chat = _chat(prompt)
        self.is_chat = chat is not None
        conversation, has_reply_ids = chat or (Conversation(prompt, []), False)
        schemas, model = _schemas(llm_string), _MODEL_OF_CALL.search(llm_string) or _MODEL.search(llm_string)
        uncacheable = _why_only_the_provider(llm_string, has_reply_ids)
        if any(len(found) > 1 for found in schemas.values()):
            uncacheable = "two different classes have the name of its output schema"
        self.prompt = Prompt(
            conversation,
            model[1] if model else "unnamed",
            {"llm": llm_string, "schemas": schemas},
            wants_json=bool(_JSON_FORMAT.search(llm_string)),
            uncacheable=uncacheable,
        )

    def forced_tool(self) -> str | None:
        """Return the name of the only tool if the model must call it, as many do for structured output."""
        if "'tool_choice'" not in self._llm_string:
            return None
        try:
            arguments = _arguments(self._llm_string)
            (tool,), choice = arguments["tools"], arguments["tool_choice"]
            if (choice.get("type") if isinstance(choice, dict) else choice) in (None, False, "auto", "none"):
                return None
            return str(tool.get("function", tool)["name"])
        except _UNREADABLE:
            return None


def _chat(prompt: str) -> tuple[Conversation, bool] | None:
    """Return a chat model's conversation and whether a reply in it has the provider's id, or None for a text prompt."""
    try:
        fields = [item["kwargs"] for item in json.loads(prompt) if item["lc"]]
        messages = [{"role": _ROLES.get(one["type"], one["type"])} | without(one, *_ABOUT_A_MESSAGE) for one in fields]
        has_reply_ids = any(one.get("response_metadata", {}).get("id") for one in fields)
        return (split(messages), has_reply_ids) if messages else None
    except MALFORMED:
        return None


def _why_only_the_provider(llm_string: str, has_reply_ids: bool) -> str | None:
    if not any(name in llm_string for name in PROVIDERS_FIELDS):  # reading the arguments is slow
        return None
    try:
        arguments = _arguments(llm_string)
    except _UNREADABLE:
        return "its arguments may name something that the provider keeps"
    if has_reply_ids and arguments.get("use_previous_response_id"):
        arguments["previous_response_id"] = True
    return why_only_the_provider(arguments)


def _arguments(llm_string: str) -> Json:
    """Return the model's fields with the call's laid over them."""
    # A serialisable model's string is its JSON, "---", then the arguments of the call.
    model, end = json.JSONDecoder().raw_decode(llm_string) if llm_string.startswith("{") else ({}, 0)
    of_call = ast.literal_eval(_CLASS.sub("None", llm_string[end:].removeprefix("---")))
    arguments: Json = {}
    for fields in (model.get("kwargs", {}), dict(of_call)):
        passed_on = fields.get("model_kwargs") or {}
        arguments |= fields | passed_on | (fields.get("extra_body") or passed_on.get("extra_body") or {})
    return arguments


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
