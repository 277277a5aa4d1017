"""Cut a support bot's language-model calls without giving customers wrong answers."""

from ._cache import Cache
from ._integrations.settings import cache_options
from ._integrations.wrap import result_of, wrap
from ._rules.embedding import Embedder
from ._rules.policy import Policy
from ._rules.values import Answer, Result
from ._stores import CacheFileError, StoreError

__all__ = [
    "Answer",
    "Cache",
    "CacheFileError",
    "Embedder",
    "Policy",
    "Result",
    "StoreError",
    "cache_options",
    "result_of",
    "wrap",
]
