"""A LangChain cache: `set_llm_cache(LangChainCache(cache, task="faq"))`."""

import contextlib
import threading
from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextvars import ContextVar
from datetime import datetime
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple, Unpack

try:
    from langchain_core.caches import BaseCache
    from langchain_core.outputs import Generation
except ImportError as error:
    raise ImportError("LangChainCache needs the sqlitecache[langchain] extra: pip install langchain-core") from error

from ._cache import Cache
from ._engine.miss import Miss
from ._integrations.asking import Asking
from ._integrations.langchain import generations
from ._integrations.langchain.callers import Caller, find_caller
from ._integrations.langchain.prompts import Call
from ._integrations.settings import RequestOptions, Settings, given_options
from ._integrations.wrap import check_cache
from ._rules.policy import AnswerType, Duration
from ._rules.values import Result

__all__ = ["LangChainCache"]

_MAX_PENDING = 1000  # `update` never comes for a model call that raises


class _Block(NamedTuple):
    """What holds inside `with llm_cache.options(...)`."""

    settings: Settings
    results: tuple[list[Result], ...] = ()  # one list for each enclosing block


class _Lookup(NamedTuple):
    prompt: str
    llm_string: str
    block: _Block
    call: Call
    asking: Asking


class LangChainCache(BaseCache):
    """Serves LangChain's chat and text models from a `Cache`.

    The options are those of `get_or_call`; `model` defaults to the one that LangChain names.
    `after_tools=True` also caches replies that are built on tool results.
    `account` and `ignore_headers` are those of `wrap`.
    """

    def __init__(
        self,
        cache: Cache,
        *,
        task: str,
        model: str | None = None,
        prompt_version: str | int | None = None,
        params: Mapping[str, object] | None = None,
        answer_type: AnswerType | None = None,
        category: str | None = None,
        ttl: Duration | None = None,
        valid_until: datetime | None = None,
        scope: str | int | None = None,
        after_tools: bool = False,
        account: str | None = None,
        ignore_headers: Collection[str] = (),
    ) -> None:
        check_cache(cache)
        settings = Settings(
            task,
            model,
            prompt_version,
            params,
            answer_type,
            category,
            ttl,
            valid_until,
            scope,
            per_user=False,  # an end user is an argument like any other, and so part of the key
            after_tools=after_tools,
            account=account,
            ignore_headers=ignore_headers,
        )
        self._cache, self._outermost = cache, _Block(settings.checked())
        self._block: ContextVar[_Block] = ContextVar("sqlitecache_options", default=self._outermost)
        self._pending: deque[tuple[_Lookup, Miss]] = deque(maxlen=_MAX_PENDING)  # the newest first
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def options(self, **options: Unpack[RequestOptions]) -> Iterator[list[Result]]:
        """Change the options for the model calls made inside the block, and collect their results in a list."""
        outer, results = self._block.get(), list[Result]()
        token = self._block.set(_Block(outer.settings.overlaid(given_options(options)), (*outer.results, results)))
        try:
            yield results
        finally:
            self._block.reset(token)

    def lookup(self, prompt: str, llm_string: str) -> list[Generation] | None:
        started, caller = perf_counter(), find_caller()
        lookup = self._describe(prompt, llm_string, caller, self._block.get())
        hit = self._serve(lookup, self._cache.engine.begin(lookup.asking.request, started, share=False))
        if hit and caller:
            for chunk in caller.tokens_of(hit, is_async=False):
                caller.run.on_llm_new_token(chunk.message.content, chunk=chunk)
        return hit

    async def alookup(self, prompt: str, llm_string: str) -> list[Generation] | None:
        started, caller = perf_counter(), find_caller()
        lookup = self._describe(prompt, llm_string, caller, self._block.get())
        hit = self._serve(lookup, await self._cache.engine.abegin(lookup.asking.request, started, share=False))
        if hit and caller:
            for chunk in caller.tokens_of(hit, is_async=True):
                await caller.run.on_llm_new_token(chunk.message.content, chunk=chunk)
        return hit

    def update(self, prompt: str, llm_string: str, return_val: Sequence[Generation]) -> None:
        self._store(prompt, llm_string, return_val, find_caller(), self._block.get())

    async def aupdate(self, prompt: str, llm_string: str, return_val: Sequence[Generation]) -> None:
        store = partial(self._store, prompt, llm_string, return_val, find_caller(), self._block.get())
        await self._cache.engine.driver.offload(store)

    def clear(self, **kwargs: Any) -> None:
        """End every entry of the task. The keywords of `Cache.expire` narrow that down, or name another task."""
        self._cache.expire(**{"task": self._outermost.settings.task, **kwargs})

    def _describe(self, prompt: str, llm_string: str, caller: Caller | None, block: _Block) -> _Lookup:
        call = Call(prompt, llm_string, caller, block.settings)
        return _Lookup(prompt, llm_string, block, call, Asking(self._cache, block.settings, call.prompt))

    def _serve(self, lookup: _Lookup, outcome: Result | Miss) -> list[Generation] | None:
        if isinstance(outcome, Miss):
            with self._lock:
                self._pending.appendleft((lookup, outcome))
            return None
        _report(lookup, lookup.asking.explained(outcome))
        return generations.rebuilt(outcome, lookup.call)

    def _store(
        self, prompt: str, llm_string: str, reply: Sequence[Generation], caller: Caller | None, block: _Block
    ) -> None:
        if pending := self._take_pending(prompt, llm_string, block):
            lookup, miss = pending
        else:
            lookup = self._describe(prompt, llm_string, caller, block)
            outcome = self._cache.engine.begin(lookup.asking.request, perf_counter(), share=False)
            if not isinstance(outcome, Miss):
                return
            miss = outcome
        result = lookup.asking.settle(miss, generations.read(reply, lookup.call))
        if result.negative:
            generations.overwrite(reply, result.value, lookup.call)
        _report(lookup, result)

    def _take_pending(self, prompt: str, llm_string: str, block: _Block) -> tuple[_Lookup, Miss] | None:
        # LangChain passes the very strings that it looked up. Telling equal calls apart by them
        # keeps one that began before an `expire` from being stored as if it had begun after it.
        with self._lock:
            for place, (lookup, miss) in enumerate(self._pending):
                if lookup.prompt is prompt and lookup.llm_string is llm_string and lookup.block is block:
                    del self._pending[place]
                    return lookup, miss
        return None


def _report(lookup: _Lookup, result: Result) -> None:
    for results in lookup.block.results:
        results.append(result)
