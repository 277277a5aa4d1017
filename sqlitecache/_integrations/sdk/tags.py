"""Carry a request's `Result` to the object that the SDK returns, without adding to the provider's JSON.

The SDKs copy one thing from an HTTP response to the reply that they parse from it: its request id.
"""

from typing import Any

import httpx2

from ..._rules.values import Result


class RequestId(str):
    """The provider's request id, or on a hit the result's id, which knows how the request was served."""

    result: Result


class TaggedHeaders(httpx2.Headers):
    def __init__(self, headers: Any, id_header: str, result: Result) -> None:
        super().__init__(headers)
        self.request_id = RequestId(super().get(id_header, "") if result.source == "model" else result.id)
        self.request_id.result = result
        self._id_header = id_header

    def get(self, key: str, default: Any = None) -> Any:
        return self.request_id if key == self._id_header else super().get(key, default)
