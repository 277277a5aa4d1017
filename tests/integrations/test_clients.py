"""Clients other than the SDKs' plain ones."""

import base64
import functools
import json
from types import SimpleNamespace
from unittest import mock
from zlib import crc32

import anthropic
import openai
import pytest
from langsmith import Client, tracing_context
from langsmith.wrappers import wrap_anthropic, wrap_openai

from sqlitecache import cache_options, result_of

from .bots import API_KEY, QUESTION
from .wire import Say

ANSWER = Say().text


def source(bot, **more):
    return bot.ask(**more).result.source


@pytest.fixture(params=["sync", "async"])
def cloud_bot(request, make_bot, cache, provider):
    def make(name, **options):
        bot = make_bot("messages", request.param, http={})
        kind = getattr(anthropic, f"{'Async' if bot.loop else ''}Anthropic{name}")
        bot.bare = kind(base_url=provider.url, max_retries=0, http_client=bot.bare._client, **options)
        return bot.wrap(cache)

    return make


def events_in(frames):
    while frames:
        length, of_headers = int.from_bytes(frames[:4]), int.from_bytes(frames[4:8])
        for end in (8, length - 4):
            assert crc32(frames[:end]).to_bytes(4) == frames[end : end + 4]
        yield json.loads(base64.b64decode(json.loads(frames[12 + of_headers : length - 4])["bytes"]))
        frames = frames[length:]


def test_vertex_is_cached_as_its_token_changes(cloud_bot, cache):
    credentials = SimpleNamespace(expired=False, token="first")
    bot = cloud_bot("Vertex", region="eu", project_id="shop", credentials=credentials)
    assert source(bot, stream=True) == "model"
    credentials.token = "second"
    assert [source(bot), source(bot, stream=True), source(bot, model="other")] == ["exact", "exact", "model"]
    assert cache.expire(model="support") == 1


def test_bedrock_is_cached_in_its_own_frames(cloud_bot, cache, provider):
    bot = cloud_bot("Bedrock", aws_region="eu-west-1", api_key=API_KEY)

    def streamed(question):
        raw = bot.wait(bot.endpoint.with_raw_response.create(**bot.arguments(question, stream=True)))
        frames = bot.wait(raw.http_response.aread()) if bot.loop else raw.http_response.read()
        return "".join(event.get("delta", {}).get("text", "") for event in events_in(frames)), result_of(raw).source

    provider.edit_stream = lambda frames: [bytes([byte]) for byte in b"".join(frames)]
    assert [streamed(QUESTION), streamed(QUESTION)] == [(ANSWER, "model"), (ANSWER, "exact")]
    assert [source(bot), source(bot, model="other"), cache.expire(model="support")] == ["exact", "model", 1]
    provider.say = Say("UNANSWERABLE")
    assert streamed("Who wins?")[0].startswith("Sorry")


def test_a_signature_covers_what_is_sent_and_only_its_signer_is_keyed(make_bot, cache, provider):
    class Signed(openai.OpenAI):
        def _prepare_request(self, request):
            signed = ";".join(sorted({*request.headers} - {"authorization"}))
            signature = f"AWS4-HMAC-SHA256 Credential={self.api_key}/day, SignedHeaders={signed}, {provider.calls}"
            request.headers["authorization"] = signature

    bot, sources = make_bot("chat"), []
    for signer in ("north", "south", "north"):
        bot.bare = Signed(api_key=signer, base_url=bot.bare.base_url, http_client=bot.bare._client)
        sources.append(source(bot.wrap(cache), extra_headers=cache_options(scope="ann")))
    assert sources == ["model", "model", "exact"]
    assert "sqlitecache" not in str(provider.seen)


def test_a_subclass_keeps_its_own_init_and_state(make_bot, cache, provider):
    class Shop(openai.OpenAI):
        def __init__(self, name):
            super().__init__(api_key=API_KEY, base_url=f"{provider.url}/v1")
            self.name, self.ask = name, functools.partial(self.responses.create, model="support")

    bot = make_bot("responses")
    bot.bare = Shop("north")
    bot.bare.with_raw_response.responses.create(**bot.arguments())  # what the original has made must not be shared
    assert (source(bot.wrap(cache)), type(bot.client), bot.client.name) == ("model", Shop, "north")
    assert result_of(bot.client.ask(input=QUESTION)).source == "exact"
    assert result_of(bot.client.with_raw_response.responses.create(**bot.arguments())).source == "exact"


def test_a_client_that_langsmith_has_patched_is_cached_and_traced(any_bot, cache, provider):
    tracer = mock.MagicMock(Client)
    (wrap_anthropic if any_bot.api == "messages" else wrap_openai)(any_bot.bare, tracing_extra={"client": tracer})
    any_bot.wrap(cache)
    with tracing_context(enabled=True):
        assert [source(any_bot, langsmith_extra={"name": "turn"}) for _ in range(2)] == ["model", "exact"]
    assert [call.kwargs["name"] for call in tracer.create_run.call_args_list] == ["turn", "turn"]
    any_bot.client = any_bot.bare
    any_bot.create()
    assert provider.calls == 2


def test_a_patch_that_cannot_be_copied_names_the_way_out(make_bot, cache):
    bot = make_bot("chat")
    bot.bare.chat.completions.create = mock.Mock(wraps=bot.bare.chat.completions.create)
    with pytest.raises(TypeError, match="wrap the client first"):
        bot.wrap(cache)


@pytest.mark.parametrize("status", [400, 503])
def test_an_error_with_a_cut_body_is_what_it_is_without_the_cache(any_bot, provider, stream, status):
    provider.cuts_bodies, outcomes = True, []
    for client in (any_bot.bare, any_bot.client):
        provider.statuses, provider.seen, any_bot.client = [status] * 2, [], client.with_options(max_retries=1)
        with pytest.raises(Exception) as raised:  # noqa: PT011 - the bare client says which
            any_bot.create(stream=stream)
        outcomes.append((raised.type, provider.calls))
    assert outcomes[0] == outcomes[1]
    if (any_bot.api, status) == ("messages", 400):
        assert outcomes[1] == (anthropic.BadRequestError, 1)
