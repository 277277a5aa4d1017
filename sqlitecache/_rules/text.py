"""Put figures, times and customers' words into text. The terminal, the page and metric labels share these."""

import json
import re
from datetime import UTC, datetime
from typing import Any

from .events import Event
from .policy import DAY, HOUR
from .values import from_json

UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
"""Control characters, line separators, direction controls and lone surrogates."""
_WHITE_SPACE = re.compile("[\t\r\n]+")
_LAST_DATE = datetime(9999, 12, 31, tzinfo=UTC).timestamp()
_MISS_NAMES: dict[str, str] = {
    Event.CHANGED: "model or prompt changed",
    Event.LEARNING: "still learning",
    Event.UNSURE: "too risky",
    Event.RECHECK: "re-check",
    Event.COMPLAINED: "reported wrong",
    Event.UNAVAILABLE: "cache unavailable",
}


def spell_out(text: str) -> str:
    """Replace each character that a display would obey with its escape, such as \\x1b."""
    return UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def safe(text: object) -> str:
    """Return one line that cannot steer a display."""
    return spell_out(_WHITE_SPACE.sub(" ", str(text)))


def answer_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def stored_answer(value_json: str) -> Any:
    try:
        return from_json(value_json)
    except ValueError:  # one damaged row must not hide the others
        return "(damaged: run `sqlitecache check`)"


def counted(n: int, one: str, many: str = "") -> str:
    return f"{n:,} {one if n == 1 else many or one + 's'}"


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def interval(bounds: list[float] | None) -> str:
    return f"{100 * bounds[0]:.1f}–{bounds[1]:.1%}" if bounds else "-"


def latency(milliseconds: float | None) -> str:
    if milliseconds is None:
        return "-"
    return f"{milliseconds:g} ms" if milliseconds < 1000 else f"{milliseconds / 1000:g} s"


def span(seconds: float) -> str:
    """Return a length of time in the largest unit that it has at least two of."""
    size, unit = next((pair for pair in ((DAY, "d"), (HOUR, "h"), (60, "m")) if seconds >= 2 * pair[0]), (1, "s"))
    return f"{round(seconds / size):,}{unit}"


def moment(timestamp: float) -> str:
    return f"{_date(timestamp):%Y-%m-%d %H:%M} UTC"


def iso(timestamp: float) -> str:
    return _date(timestamp).isoformat(timespec="seconds")


def _date(timestamp: float) -> datetime:
    return datetime.fromtimestamp(min(max(timestamp, 0), _LAST_DATE), UTC)


def miss_reasons(misses: dict[str, int]) -> list[tuple[str, int]]:
    """Return why requests missed in plain words, the commonest first."""
    named = ((_MISS_NAMES.get(event, event.replace("_", " ")), n) for event, n in misses.items() if n)
    return sorted(named, key=lambda pair: -pair[1])
