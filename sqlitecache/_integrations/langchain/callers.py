"""Find the model that is asking the cache. LangChain passes only a description, which may be stale or lack its name."""

import inspect
from typing import Any, NamedTuple

from langchain_core.language_models import BaseLanguageModel
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, Generation

from ..conversation import Json

_MAX_FRAMES = 12  # leaves room for a cache of the user's own that passes its calls on


class Caller(NamedTuple):
    model: Any
    arguments: Json
    run: Any  # the manager of a chat model's callbacks

    def tokens_of(self, generations: list[Generation], *, is_async: bool) -> list[ChatGenerationChunk]:
        """Return a hit as the chunks that token callbacks would have got from the model."""
        how = {"async_api": is_async, "run_manager": self.run, **self.arguments}
        is_replayed = getattr(self.model, "_should_use_protocol_streaming", None)  # by LangChain itself
        if not self.run or not self.model._should_stream(**how) or (is_replayed and is_replayed(**how)):
            return []
        chunks = []
        for n, generation in enumerate(generations):
            if isinstance(generation, ChatGeneration):
                generation.message.id = f"lc_run--{self.run.run_id}-{n}"  # readers match chunks to a message by it
                message = AIMessageChunk(**generation.message.model_dump(exclude={"type"}), chunk_position="last")
                chunks.append(ChatGenerationChunk(message=message))
        return chunks


def find_caller() -> Caller | None:
    """Look up the stack for the method of a model that called `lookup` or `update`."""
    frame = inspect.currentframe()
    for _ in range(_MAX_FRAMES):
        if not (frame := frame and frame.f_back):
            break
        if frame.f_globals.get("__name__", "").startswith("langchain_core.language_models"):
            known = frame.f_locals
            if isinstance(known.get("self"), BaseLanguageModel) and "kwargs" in known:
                return Caller(known["self"], known["kwargs"] | {"stop": known.get("stop")}, known.get("run_manager"))
    return None
