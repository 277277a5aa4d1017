"""Describe a LangChain model as it is now: everything about it that can change an answer, as plain values."""

import enum
import re
import weakref
from collections.abc import Mapping
from os import PathLike
from typing import Any

from langchain_core.language_models import BaseLanguageModel
from pydantic import AnyUrl, BaseModel, SecretStr
from pydantic_core import PydanticUndefined

from ..conversation import Json, without
from ..dialects.base import TRACE_FIELDS
from ..headers import is_a_balancers
from ..settings import Settings
from .callers import Caller

_NOT_KEYED = (
    *("cache", "callbacks", "callback_manager", "custom_get_token_ids", "metadata", "name", "profile", "tags"),
    *("rate_limiter", "verbose", "disable_streaming", "streaming", "stream"),
)
_OF_A_CLIENT = ("base_url", "api_key", "model", "model_name", "model_id", "name_or_path", "headers", "_client")
_SECRET = re.compile(r"api_key|(ad|access|auth|session)_token$")
_SDKS = ("openai.", "anthropic.", "langchain")  # their own hooks name no account
_SIMPLE = (str, int, float, bool, type(None))
_MAX_DEPTH = 60
_MAX_CLIENT_DEPTH = 3

_first_seen: dict[int, Json] = {}  # by the id of a model, for as long as that lives


class Description:
    def __init__(self, caller: Caller, settings: Settings) -> None:
        self.hides_account = False
        self._has_account, self._unkeyed = settings.account is not None, settings.unkeyed_headers()
        model = caller.model
        self.kind = _name_of(type(model))
        self.fields = self._of_model(model, _MAX_DEPTH)
        self.identity = {} if model.is_lc_serializable() else self._plain(model._identifying_params, _MAX_DEPTH)
        """What the model's author says sets it apart, where that is not its fields."""
        self.arguments: Json = self._plain(without(caller.arguments, "stream"), _MAX_DEPTH, by_repr=True)

    def _of_model(self, model: BaseLanguageModel[Any], depth: int) -> Json:
        """A model's private attributes, counters and logs count as they were first seen, since calls change them."""
        declared = type(model).model_fields
        fields = {name: value for name, value in vars(model).items() if name in declared and name not in _NOT_KEYED}
        fields |= model.__pydantic_extra__ or {}
        if (first := _first_seen.get(id(model))) is None:
            kept = (model.__pydantic_private__ or {}) | {
                name: value for name, value in fields.items() if _may_be_a_tally(model, name, value)
            }
            first = _first_seen[id(model)] = {
                name: value.copy() if type(value) in (list, dict) else value for name, value in kept.items()
            }
            weakref.finalize(model, _first_seen.pop, id(model), None)
        now = {name: value for name, value in (fields | first).items() if value is not None}
        described: Json = self._plain(now, depth)
        return described

    def _plain(self, value: Any, depth: int, *, by_repr: bool = False) -> Any:
        if type(value) in _SIMPLE:
            return value
        if depth <= 0:
            raise RecursionError
        if isinstance(value, Mapping):
            return {
                str(name): self._plain(self._keyed(str(name), item), depth - 1, by_repr=by_repr)
                for name, item in value.items()
                if name not in TRACE_FIELDS
            }
        if isinstance(value, list | tuple | set | frozenset):
            items = value if isinstance(value, list | tuple) else sorted(value, key=repr)
            return [self._plain(item, depth - 1, by_repr=by_repr) for item in items]
        if isinstance(value, SecretStr):
            return None if self._has_account else value.get_secret_value()
        if isinstance(value, type) and issubclass(value, BaseModel):  # its name is not enough: a class may be edited
            return {"type": "json_schema", "json_schema": {"name": value.__name__, "schema": value.model_json_schema()}}
        if isinstance(value, BaseLanguageModel):
            return [_name_of(type(value)), self._of_model(value, depth - 1)]
        if isinstance(value, BaseModel):
            return [_name_of(type(value)), self._plain(dict(value), depth - 1, by_repr=by_repr)]
        if by_repr or isinstance(value, enum.Enum | bytes | str | int | float | type | PathLike | AnyUrl):
            return repr(value)
        return self._of_client(value, _MAX_CLIENT_DEPTH)

    def _keyed(self, name: str, value: Any) -> Any:
        if name.endswith("headers") and isinstance(value, Mapping):
            return {header: said for header, said in value.items() if not self._unkeyed.match(header)}
        return None if self._has_account and _SECRET.search(name) else value

    def _of_client(self, client: Any, depth: int) -> Any:
        """Return where an object sends its requests and as whom, which may have come from the environment."""
        found = {name: getattr(client, name, None) for name in _OF_A_CLIENT}
        inner = found.pop("_client")
        if getattr(client, "_api_key_provider", None):
            del found["api_key"]
        if isinstance(hooks := getattr(client, "event_hooks", None), dict):
            is_the_users = (not getattr(hook, "__module__", "").startswith(_SDKS) for hook in hooks["request"])
            self.hides_account |= not self._has_account and (client.auth is not None or any(is_the_users))
            if depth == _MAX_CLIENT_DEPTH:  # the user's own client: the SDK's has only what the provider put there
                cookies = (cookie for cookie in client.cookies.jar if not is_a_balancers(cookie.name))
                found["cookies"] = sorted(f"{cookie.name}={cookie.value}" for cookie in cookies)
        found["base_url"] = str(found["base_url"])
        known = {
            name: self._keyed(name, said) for name, said in found.items() if isinstance(said, str | list | Mapping)
        }
        described = [getattr(client, "__qualname__", None) or _name_of(type(client)), str(known)]
        return [*described, self._of_client(inner, depth - 1)] if inner is not None and depth else described


def _may_be_a_tally(model: BaseLanguageModel[Any], name: str, value: object) -> bool:
    """A serialisable model's fields are its settings. Another's may count its calls, or list them."""
    field = type(model).model_fields.get(name)
    starts_empty = field is not None and field.default in (0, [], PydanticUndefined)
    return type(value) in (int, list) and starts_empty and not model.is_lc_serializable()


def _name_of(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"
