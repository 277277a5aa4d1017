import asyncio

import pytest

from ..helpers import ask as ask_in_thread


def ask_in_loop(cache, text, reply="an answer", **options):
    async def call(typed):
        return reply(typed) if callable(reply) else reply

    return asyncio.run(cache.aget_or_call(text, call, **{"task": "notes", "model": "m", **options}))


@pytest.fixture(params=[ask_in_thread, ask_in_loop], ids=["sync", "async"])
def ask(request):
    """Run a test through `get_or_call`, and again through `aget_or_call`."""
    return request.param
