"""The options of an integration, and those that one request lays over them."""

import copy
import dataclasses
import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self, TypedDict, Unpack

from .._rules.keys import fingerprint
from .._rules.policy import AnswerType, Duration, check_name, seconds
from .._rules.requests import GivenOptions, Requests
from .headers import unkeyed_headers

OPTION_HEADERS = "x-sqlitecache-"
"""One header for each option, so that a request's options join a client's default ones."""


class RequestOptions(TypedDict, total=False):
    task: str | None
    prompt_version: str | int | None
    answer_type: AnswerType | None
    category: str | None
    ttl: Duration | None
    valid_until: datetime | None
    scope: str | int | None
    per_user: bool | None
    after_tools: bool | None
    bypass: bool | None


@dataclass(frozen=True, slots=True)
class Settings:
    task: str
    model: str | None = None
    prompt_version: str | int | None = None
    params: Mapping[str, object] | None = None
    answer_type: AnswerType | None = None
    category: str | None = None
    ttl: Duration | None = None
    valid_until: datetime | None = None
    scope: str | int | None = None
    per_user: bool = True
    after_tools: bool = False
    account: str | None = None
    ignore_headers: Collection[str] = ()
    bypass: bool = False
    outer_scopes: tuple[str, ...] = ()  # those that `scope` lies within: two shops may each have a customer 42
    anonymous: bool = False  # the request's own scope was given, but empty

    @property
    def options(self) -> GivenOptions:
        given = GivenOptions(*(getattr(self, name) for name in GivenOptions._fields))
        return given._replace(model=self.model or "any")

    @property
    def scopes(self) -> tuple[str, ...]:
        """Return every scope that the request lies in, the outermost first."""
        return self.outer_scopes if _is_blank(self.scope) else (*self.outer_scopes, str(self.scope))

    def unkeyed_headers(self) -> re.Pattern[str]:
        return unkeyed_headers(tuple(self.ignore_headers), has_account=self.account is not None)

    def checked(self) -> Self:
        """Raise now for a bad option: an SDK would report it as a connection error, and retry."""
        check_name("model", self.model, required=self.model is not None)
        check_name("account", self.account, required=self.account is not None)
        if isinstance(self.ignore_headers, str) or not all(isinstance(name, str) for name in self.ignore_headers):
            raise TypeError(f"ignore_headers must be a list of names, not {self.ignore_headers!r}")
        for name in ("per_user", "after_tools", "bypass"):
            if not isinstance(flag := getattr(self, name), bool):
                raise TypeError(f"{name} must be True or False, not {flag!r}")
        Requests({}).request("", self.options, self.scope)
        params = copy.deepcopy(dict(self.params or {}))  # fixed from here on
        return dataclasses.replace(self, params=params, ignore_headers=tuple(self.ignore_headers))

    def overlaid(self, options: Mapping[str, Any]) -> Self:
        implied: dict[str, Any] = {}
        if "scope" in options:
            anonymous = _is_blank(options["scope"])
            implied = {
                "anonymous": anonymous,
                "per_user": self.per_user and anonymous,  # off once the caller has said whose request it is
                "outer_scopes": self.scopes,
            }
        return dataclasses.replace(self, **{**implied, **options})

    def overlaid_by_headers(self, headers: Mapping[str, str]) -> Self:
        options = {name.removeprefix(OPTION_HEADERS): json.loads(value) for name, value in headers.items()}
        settings = self
        for name in [name for name in options if name.startswith("scope-")]:
            settings = settings.overlaid({"scope": options.pop(name)})
        if "valid_until" in options:
            options["valid_until"] = datetime.fromisoformat(options["valid_until"])
        return settings.overlaid(options)


def given_options(options: RequestOptions) -> dict[str, Any]:
    """Check one request's options, and leave out those that say nothing."""
    known = RequestOptions.__annotations__
    if unknown := options.keys() - known:
        raise TypeError(f"{min(unknown)} is not an option of one request: use {', '.join(known)}")
    given = {name: value for name, value in options.items() if value is not None or name == "scope"}
    Settings("any").overlaid(given).checked()
    return given


def cache_options(**options: Unpack[RequestOptions]) -> dict[str, str]:
    """Return `extra_headers` that change a wrapped client's options for one request. The provider never sees them.

    The options are those of `wrap` but for `model`, `params`, `account` and `ignore_headers`,
    and `bypass=True` to neither read nor store.
    """
    given = given_options(options)
    if "ttl" in given:
        given["ttl"] = seconds("ttl", given["ttl"])
    if "scope" in given:  # under a name of its own, so that it lies within a default scope rather than replacing it
        scope = given.pop("scope")
        given[f"scope-{fingerprint(scope).hex()[:16]}"] = scope
    return {OPTION_HEADERS + name: json.dumps(value, default=datetime.isoformat) for name, value in given.items()}


def _is_blank(scope: object) -> bool:
    return scope is None or not str(scope).strip()
