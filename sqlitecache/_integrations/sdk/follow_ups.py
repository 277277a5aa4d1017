"""Let a Responses conversation go on from a hit, whose ids the provider has never seen."""

import json
import threading
from collections import OrderedDict
from weakref import WeakKeyDictionary

from ..._cache import Cache
from ..conversation import Json, without
from ..dialects.base import OWN_ID
from ..dialects.responses import Responses
from .framing import json_bytes

_REMEMBERED_BYTES = 32_000_000
_BYTES_PER_TURN = 300  # beside its request and its reply


class RefusedError(Exception):
    """The request must not be sent. The message is for its caller."""


class FollowUps:
    """The latest hits. They are kept in memory only, since a conversation's history never reaches the file."""

    def __init__(self) -> None:
        self._turns: OrderedDict[str, tuple[bytes, bytes]] = OrderedDict()
        self._size = 0
        self._lock = threading.Lock()

    def remember(self, response_id: str, request: bytes, output: list[Json]) -> None:
        answer = json_bytes({"output": output})
        with self._lock:
            self._turns[response_id] = request, answer
            self._size += _size_of(request, answer)
            while self._size > _REMEMBERED_BYTES:
                self._size -= _size_of(*self._turns.popitem(last=False)[1])

    def spelled_out(self, body: Json) -> Json:
        """Return a request in which what came from the cache is given in full, not by id."""
        dialect, previous = Responses(), body.get("previous_response_id")
        items = dialect.messages(body)
        if not _is_own(previous) and not any(_is_own(item.get("id")) for item in items):
            return body
        items = _without_own_ids(items)
        if not _is_own(previous):
            return body | {"input": items}
        if not (turn := self._turns.get(str(previous))):
            raise RefusedError(
                f"{previous} was served by sqlitecache in another process, or too long ago to be continued by its id: "
                "send the earlier messages in `input` instead"
            )
        earlier = [*dialect.messages(json.loads(turn[0])), *_as_input(json.loads(turn[1]))]
        return without(body, "previous_response_id") | {"input": earlier + items}


_of_cache: WeakKeyDictionary[Cache, FollowUps] = WeakKeyDictionary()


def follow_ups_of(cache: Cache) -> FollowUps:
    """Every client that is wrapped with one cache can continue the others' hits."""
    return _of_cache.setdefault(cache, FollowUps())


def _without_own_ids(items: list[Json]) -> list[Json]:
    """The provider takes a message or a call without an id, but not reasoning."""
    return [
        without(item, "id") if _is_own(item.get("id")) else item
        for item in items
        if "role" in item or "arguments" in item or not _is_own(item.get("id"))
    ]


def _as_input(reply: Json) -> list[Json]:
    texts = Responses().texts(reply)
    return [{"role": "assistant", "content": texts[0]}] if texts else _without_own_ids(reply["output"])


def _is_own(name: object) -> bool:
    return isinstance(name, str) and f"_{OWN_ID}" in name


def _size_of(request: bytes, answer: bytes) -> int:
    return len(request) + len(answer) + _BYTES_PER_TURN
