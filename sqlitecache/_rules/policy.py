"""What each task may store and reuse, and for how long."""

import copy
import dataclasses
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal, get_args, overload

AnswerType = Literal["label", "factual", "open", "personal"]  # strictest last
SemanticMode = Literal["verified", "threshold", "off"]
Duration = float | timedelta
SameAnswer = Callable[[Any, Any], bool] | str

HOUR = 3600
DAY = 24 * HOUR
DEFAULT_FALLBACK = (
    "Sorry, I can't answer that. Please try rephrasing your question, check any order or account number, "
    "or ask to speak to a person."
)
_ANSWER_TYPES: tuple[AnswerType, ...] = get_args(AnswerType)


class _Unset:
    def __repr__(self) -> str:
        return "unset"


_UNSET = _Unset()  # None is a fallback in its own right


@dataclass(frozen=True, kw_only=True)
class Policy:
    """A task's settings. It changes only the fields it names; durations are seconds or a `timedelta`."""

    ttl: Duration | None = None
    answer_type: AnswerType | None = None
    semantic: SemanticMode | None = None
    threshold: float | None = None
    """The cosine at which threshold mode serves. In verified mode, a hard floor."""
    max_error: float | None = None
    """The share of verified semantic hits that may be wrong."""
    same_answer: SameAnswer | None = None
    """A function of two answers, or the name of the one field of a JSON answer to compare."""
    negative_ttl: Duration | None = None
    fallback: Any = _UNSET
    """Served in place of UNANSWERABLE: a value, or a function of the text."""
    normalize: bool | None = None

    def __post_init__(self) -> None:
        seconds("ttl", self.ttl)
        seconds("negative_ttl", self.negative_ttl)
        check_answer_type(self.answer_type)
        _check_choice("semantic", self.semantic, get_args(SemanticMode))
        _check_choice("normalize", self.normalize, (True, False))
        if self.threshold is not None and not -1 <= _number("threshold", self.threshold) <= 1:
            raise ValueError(f"threshold is a cosine, from -1 to 1, not {self.threshold!r}")
        if self.max_error is not None and not 0 <= _number("max_error", self.max_error) < 1:
            raise ValueError(f"max_error is a share below 1, such as 0.01 for 1%, not {self.max_error!r}")
        if not (self.same_answer is None or isinstance(self.same_answer, str) or callable(self.same_answer)):
            raise TypeError(f"same_answer must be a function or a field name, not {self.same_answer!r}")


@dataclass(frozen=True, slots=True)
class TaskRule:
    """A task's policy with every field filled in."""

    ttl: float = HOUR
    answer_type: AnswerType = "open"
    semantic: SemanticMode = "verified"
    threshold: float | None = None
    max_error: float = 0.01
    same_answer: SameAnswer | None = None
    negative_ttl: float = HOUR / 2
    fallback: Any = _UNSET
    normalize: bool = True
    own_ttl: bool = False  # the user's policy set it
    own_type: bool = False
    may_load_embedder: bool = True  # to look at written answers, even with no semantic tier

    def type_for(self, *named: AnswerType | None) -> AnswerType:
        """Return the answer type, given those that the call and its answer name."""
        given = [answer_type for answer_type in named if answer_type]
        if not given or self.answer_type == "personal":
            return self.answer_type
        return max(given, key=_ANSWER_TYPES.index)

    def reuses(self, answer_type: str) -> bool:
        """Whether answers of a type may go to similar questions."""
        return answer_type in ("label", "factual") and self.semantic != "off"

    def fallback_for(self, text: str, answer_type: str) -> Any:
        if self.fallback is _UNSET:
            return None if answer_type == "label" else DEFAULT_FALLBACK
        if isinstance(self.fallback, dict | list):
            return copy.deepcopy(self.fallback)  # what one caller adds to it must not reach the next
        return self.fallback(text) if callable(self.fallback) else self.fallback


_BUILT_IN = {
    "classify": TaskRule(ttl=DAY, answer_type="label"),
    "faq": TaskRule(ttl=7 * DAY, answer_type="factual"),
    "summarize": TaskRule(ttl=6 * HOUR),
    # A multilingual embedder puts translations together.
    "detect_language": TaskRule(answer_type="label", semantic="off"),
    "reply": TaskRule(ttl=0, semantic="off"),
}


def rule_for(task: str, policy: Policy | None) -> TaskRule:
    named = {name: value for name, value in vars(policy or Policy()).items() if value is not None or name == "fallback"}
    durations = {name: seconds(name, named[name]) for name in ("ttl", "negative_ttl") if name in named}
    own: dict[str, Any] = {"own_ttl": "ttl" in named, "own_type": "answer_type" in named}
    own["may_load_embedder"] = named.get("semantic") != "off"
    rule = dataclasses.replace(_BUILT_IN.get(task, TaskRule()), **(named | durations | own))
    if rule.semantic == "threshold" and rule.threshold is None:
        return dataclasses.replace(rule, threshold=0.88 if task == "classify" else 0.90)
    return rule


def check_policies(policies: Mapping[str, Policy] | None) -> dict[str, Policy]:
    if policies is not None and not isinstance(policies, Mapping):
        raise TypeError(f"policies must map a task to a Policy, not be a {type(policies).__name__}")
    for task, policy in (policies or {}).items():
        if not isinstance(policy, Policy):
            raise TypeError(f"policies[{task!r}] must be a Policy, not {type(policy).__name__}")
    return dict(policies or {})


def check_answer_type(answer_type: object) -> None:
    _check_choice("answer_type", answer_type, _ANSWER_TYPES)


def check_name(option: str, name: object, *, required: bool = False) -> None:
    if name is None and not required:
        return
    if not isinstance(name, str):
        raise TypeError(f"{option} must be a string, not {type(name).__name__}")
    if required and not name.strip():
        raise ValueError(f"{option} must not be empty")


@overload
def seconds(option: str, duration: Duration) -> float: ...
@overload
def seconds(option: str, duration: None) -> None: ...
def seconds(option: str, duration: Duration | None) -> float | None:
    if duration is None:
        return None
    length = duration.total_seconds() if isinstance(duration, timedelta) else _number(option, duration)
    if not 0 <= length < math.inf:
        raise ValueError(f"{option} must be a finite time of 0 seconds or more, not {duration!r}")
    return length


def timestamp(valid_until: datetime | None) -> float | None:
    if valid_until is not None and not isinstance(valid_until, datetime):
        raise TypeError(f"valid_until must be a datetime, not {type(valid_until).__name__}")
    return None if valid_until is None else valid_until.timestamp()


def _number(option: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise TypeError(f"{option} must be a number, not {value!r}")
    return float(value)


def _check_choice(option: str, value: object, choices: tuple[object, ...]) -> None:
    if value is not None and value not in choices:
        raise ValueError(f"{option} must be one of {', '.join(map(repr, choices))}, not {value!r}")
