"""Scopes that lie within one another, such as a customer within a shop."""

from collections.abc import Sequence

_MARK = "\N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK}"
_WITHIN = f" {_MARK} "


def nested(scopes: Sequence[str]) -> tuple[str | None, list[int]]:
    """Return one scope for several, the outermost first, and what tells it from others that read the same."""
    return _WITHIN.join(scopes) or None, [scope.count(_MARK) for scope in scopes] if len(scopes) > 1 else []


def lies_in(scope: str, name: str) -> bool:
    """Whether a scope has this name, or was nested from one that has."""
    return f"{_WITHIN}{name}{_WITHIN}" in f"{_WITHIN}{scope}{_WITHIN}"
