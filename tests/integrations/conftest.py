import asyncio
import threading

import httpx2
import pytest

from sqlitecache import Policy

from ..fakes import WordEmbedder
from .bots import Bot
from .provider import serving

APIS = ("chat", "responses", "messages")


@pytest.fixture(scope="package")
def running_provider():
    with serving() as provider:
        yield provider


@pytest.fixture
def provider(running_provider):
    running_provider.reset()
    return running_provider


@pytest.fixture(scope="package")
def loop():
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    yield loop
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


@pytest.fixture
def embedder():
    return WordEmbedder()


@pytest.fixture
def cache(open_cache, embedder):
    """Reuses an answer for any question with nearly the same words, so that a missing gate shows at once."""
    return open_cache(embedder=embedder, policies={"faq": Policy(semantic="threshold", threshold=0.8)})


@pytest.fixture
def make_bot(provider, cache, loop):
    bots = []

    def make(api, mode="sync", http=None, **options):
        """`http` holds the options of the HTTP client, and the rest are the SDK's."""
        kind = httpx2.AsyncClient if mode == "async" else httpx2.Client
        if http is not None:
            options["http_client"] = kind(verify=False, **http)  # loading certificates is slow
        bots.append(Bot(api, provider, loop if mode == "async" else None, **options).wrap(cache))
        return bots[-1]

    yield make
    for bot in bots:
        bot.wait(bot.bare.close())


@pytest.fixture(params=APIS)
def bot(request, make_bot):
    """For what the sync and async clients share: how a request is read and a reply is written."""
    return make_bot(request.param)


@pytest.fixture(params=[(api, mode) for api in APIS for mode in ("sync", "async")], ids="-".join)
def any_bot(request, make_bot):
    return make_bot(*request.param)


@pytest.fixture(params=[False, True], ids=["plain", "streamed"])
def stream(request):
    return request.param


@pytest.fixture
def file_bytes(cache, path):
    def read():
        cache.close()
        return b"".join(file.read_bytes() for file in path.parent.iterdir())

    return read
