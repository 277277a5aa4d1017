"""Read a LangChain model's call."""

import json
import re
from typing import Any

from ..asking import Prompt
from ..conversation import Conversation, Json, split, without
from ..dialects.base import MALFORMED, PROVIDERS_FIELDS, end_users_in, why_only_the_provider
from ..outputs import must_call_a_tool, output_of
from ..settings import Settings
from .callers import Caller
from .models import Description

_ROLES = {"human": "user", "HumanMessageChunk": "user", "ToolMessageChunk": "tool", "FunctionMessageChunk": "function"}
_ABOUT_A_MESSAGE = ("type", "response_metadata", "usage_metadata")  # the model sees none of these
_NAME_FIELDS = ("model", "model_name", "model_id", "deployment_name", "model_path", "repo_id", "endpoint_name")
_NAME_IN_STRING = re.compile(rf"""["'](?:{"|".join(_NAME_FIELDS)})["'][:,] ["']([^"'\s][^"']*)""")
_NEEDS_THE_MODEL = re.compile("|".join(("<class ", "tool_choice", "format", *PROVIDERS_FIELDS)))
_UNNAMED = "its model does not say which it is (pass model= to LangChainCache, and give each model a cache of its own)"
_HIDDEN_ACCOUNT = (
    "its HTTP client has an auth object or hooks that may name an account (pass account= to LangChainCache)"
)
_UNSEEN = "its model cannot be read (pass LangChainCache itself to set_llm_cache, or as the model's cache)"


class Call:
    def __init__(self, prompt: str, llm_string: str, caller: Caller | None, settings: Settings) -> None:
        chat = _chat(prompt)
        self.is_chat = chat is not None
        conversation, has_reply_ids = chat or (Conversation(prompt, []), False)
        self.needs_a_tool = False
        try:
            self.prompt = (
                self._of_model(conversation, Description(caller, settings), settings, has_reply_ids)
                if caller
                else _of_string(conversation, llm_string, settings)
            )
        except Exception:  # noqa: BLE001 - a model's attributes are anyone's code, and the call must go on
            self.prompt = Prompt(conversation, "unnamed", {}, uncacheable=_UNSEEN)
        self.tool = self.prompt.output.tool if self.prompt.output else None

    def _of_model(self, said: Conversation, model: Description, settings: Settings, has_reply_ids: bool) -> Prompt:
        sent = _as_sent(model.identity, model.fields, model.arguments)
        if has_reply_ids and sent.get("use_previous_response_id"):
            sent["previous_response_id"] = True
        name = _name_in(model.arguments) or _name_in(sent)
        uncacheable = why_only_the_provider(sent | {"model": name})
        if model.hides_account:
            uncacheable = _HIDDEN_ACCOUNT
        if not (name or model.identity or settings.model):
            uncacheable = _UNNAMED
        self.needs_a_tool = must_call_a_tool(sent)
        params = {"llm": [model.kind, model.identity, model.fields, model.arguments]}
        return Prompt(said, name or "unnamed", params, end_users_in(sent), output_of(sent), uncacheable)


def _of_string(conversation: Conversation, llm_string: str, settings: Settings) -> Prompt:
    """Read a call that no model made itself. A description of the caller's own is taken at its word."""
    name, uncacheable = _NAME_IN_STRING.search(llm_string), None
    if llm_string.startswith(('{"', "[('")):  # LangChain wrote it
        if _NEEDS_THE_MODEL.search(llm_string):
            uncacheable = _UNSEEN
        elif not (name or settings.model):
            uncacheable = _UNNAMED
    return Prompt(conversation, name[1] if name else "unnamed", {"llm": llm_string}, uncacheable=uncacheable)


def _as_sent(*layers: Json) -> Json:
    """Lay a call's arguments over its model's fields, with what either passes on to the provider unread."""
    sent: Json = {}
    for fields in layers:
        passed_on = fields.get("model_kwargs") or {}
        sent |= fields | passed_on | (fields.get("extra_body") or passed_on.get("extra_body") or {})
    return sent


def _name_in(fields: Json) -> str | None:
    names: list[Any] = [fields.get(name) for name in _NAME_FIELDS]
    return next((name for name in names if isinstance(name, str) and name.strip()), None)


def _chat(prompt: str) -> tuple[Conversation, bool] | None:
    """Return a chat model's conversation and whether a reply in it has the provider's id, or None for a text prompt."""
    try:
        fields = [item["kwargs"] for item in json.loads(prompt) if item["lc"]]
        messages = [{"role": _ROLES.get(one["type"], one["type"])} | without(one, *_ABOUT_A_MESSAGE) for one in fields]
        has_reply_ids = any(one.get("response_metadata", {}).get("id") for one in fields)
        return (split(messages), has_reply_ids) if messages else None
    except MALFORMED:
        return None
