"""Structured output: what a request asks for, in any provider's words, and whether a reply gives it."""

import json
from typing import Any, NamedTuple

from .._rules.values import to_json
from .conversation import Json

_ANY_JSON: Json = {"type": ["object", "array"]}
_FREE_CHOICES = (None, False, "auto", "none", "allowed_tools")


class Output(NamedTuple):
    """The JSON that a request asks for."""

    schema: Json
    tool: str | None = None  # the only tool, when the JSON is to come as its arguments

    def flaw(self, text: str) -> str | None:
        """Say how a reply differs from what was asked for."""
        import jsonschema  # slow to import, and only a miss needs it
        from referencing import Registry

        try:
            value = _loaded(text)
        except ValueError:
            return "it is not the JSON that was asked for"
        try:
            validator = jsonschema.validators.validator_for(self.schema, jsonschema.Draft202012Validator)
            fits = validator(self.schema, registry=Registry()).is_valid(value)  # an empty registry fetches no $ref
        except Exception:  # noqa: BLE001 - a schema that only the provider understands can raise anything
            return None
        return None if fits else "it does not fit the schema that was asked for"


def output_of(fields: Json) -> Output | None:
    """Return the structured output that a request's fields ask for, if any."""
    if must_call_a_tool(fields) and len(tools := fields["tools"]) == 1:
        tool = _inner(tools[0], "function") or tools[0]
        if isinstance(tool, dict) and tool.get("name"):
            return Output(tool.get("parameters") or tool.get("input_schema") or {}, tool["name"])
    nested = (_inner(fields.get(name), "format") for name in ("text", "output_config"))
    for wanted in (fields.get("response_format"), fields.get("output_format"), *nested):
        if _inner(wanted, "type") in ("json_schema", "json_object"):
            return Output(_inner(_inner(wanted, "json_schema") or wanted, "schema") or _ANY_JSON)
    wanted = fields.get("format") or fields.get("response_mime_type")  # Ollama's and Google's
    if isinstance(wanted, dict):
        return Output(wanted)
    return Output(_ANY_JSON) if wanted in ("json", "application/json") else None


def must_call_a_tool(fields: Json) -> bool:
    choice = fields.get("tool_choice")
    return bool(fields.get("tools")) and (_inner(choice, "type") or choice) not in _FREE_CHOICES


def parsed(text: str) -> Any:
    """Return structured output as an object, so that layout does not matter and `same_answer` can name a field."""
    try:
        value = _loaded(text)
    except ValueError:
        return text
    return value if isinstance(value, dict) else text


def _loaded(text: str) -> Any:
    try:
        value = json.loads(text)
        to_json(value)  # refuses NaN and deep nesting
    except (TypeError, RecursionError) as error:
        raise ValueError(error) from None
    return value


def _inner(holder: Any, name: str) -> Any:
    return holder.get(name) if isinstance(holder, dict) else None
