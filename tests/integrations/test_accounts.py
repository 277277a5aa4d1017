"""Clients that act for different accounts share no answer, and one account keeps its own as its tokens change."""

import itertools
import logging

import anthropic
import httpx2
import openai
import pytest
from anthropic.lib.credentials import AccessToken

from sqlitecache import cache_options, wrap

from .bots import PARAPHRASE, QUESTION


def source(bot, question=QUESTION, **more):
    return bot.ask(question, **more).result.source


def setting(name, value, mode="sync"):
    def hook(request):
        request.headers[name] = value() if callable(value) else value
        return request

    async def async_hook(request):
        hook(request)

    return hook if mode == "sync" else async_hook


WAYS = {
    "key": lambda shop, _: {"api_key": shop, "http": {}},
    "cookie": lambda shop, _: {"http": {"cookies": {"shop": shop}}},
    "password": lambda shop, _: {"http": {"auth": ("shop", shop)}},
    "auth object": lambda shop, _: {"http": {"auth": setting("x-shop", shop)}},
    "hook": lambda shop, mode: {"http": {"event_hooks": {"request": [setting("authorization", shop, mode)]}}},
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("api", "mode"), [("chat", "sync"), ("responses", "async"), ("messages", "async")])
def test_two_shops_are_kept_apart_by_a_digest(make_bot, file_bytes, caplog, api, mode, way):
    caplog.set_level(logging.DEBUG, "sqlitecache")
    north, south, north_again = (make_bot(api, mode, **WAYS[way](f"secret-{n}", mode)) for n in (1, 2, 1))
    assert [source(north), source(south, PARAPHRASE, stream=True), source(north_again)] == ["model", "model", "exact"]
    assert b"secret-" not in file_bytes() + caplog.text.encode()


def test_a_hook_runs_once_for_each_request_and_may_tell_them_apart(make_bot):
    shops = iter(["north", "south", "north"])
    bot = make_bot("chat", http={"event_hooks": {"request": [setting("x-shop", lambda: next(shops))]}})
    assert [source(bot) for _ in range(3)] == ["model", "model", "exact"]


def test_a_hook_may_give_options(make_bot, provider):
    scopes = iter(["ann", "bob", "ann"])
    hooks = {"request": [lambda request: request.headers.update(cache_options(scope=next(scopes)))]}
    bot = make_bot("chat", http={"event_hooks": hooks})
    assert [source(bot) for _ in range(3)] == ["model", "model", "exact"]
    assert "sqlitecache" not in str(provider.seen)


def test_a_request_that_an_auth_object_makes_afresh_does_not_lose_its_scope(make_bot, provider):
    def afresh(request):
        return httpx2.Request(request.method, request.url, headers=request.headers, content=request.content)

    bot = make_bot("chat", http={"auth": afresh})
    for customer in ("ann", "bob"):
        bot.create(extra_headers=cache_options(scope=customer))
    assert provider.calls == 2


def test_a_copy_with_another_key_is_another_account_unless_the_account_is_named(bot, cache):
    for options, expected in (({}, "model"), ({"account": "north"}, "exact"), ({"account": "south"}, "exact")):
        assert source(bot.wrap(cache, **options)) == "model"
        bot.client = bot.client.with_options(api_key="sk-rotated")
        assert source(bot) == expected


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_a_token_providers_tokens_are_left_out_but_no_key_in_their_place(make_bot, provider, mode):
    numbers = itertools.count()

    async def token():
        return f"token-{next(numbers)}"

    bot = make_bot("chat", mode, api_key=token if mode == "async" else lambda: f"token-{next(numbers)}")
    assert [source(bot), source(bot)] == ["model", "exact"]
    assert source(bot, extra_headers={"Authorization": "Bearer another-shop"}) == "model"
    bot.client = bot.client.with_options(timeout=5)
    assert source(bot) == "exact"
    bot.client = bot.client.with_options(api_key="a-third-shop")
    assert source(bot) == "model"
    assert provider.seen[0].headers["authorization"] == "Bearer token-0"


def test_azures_and_anthropics_token_providers_are_left_out(make_bot, cache, provider):
    tokens = map(str, itertools.count())
    chat = make_bot("chat")
    azure = openai.AzureOpenAI(base_url=f"{provider.url}/v1", api_version="1", azure_ad_token_provider=tokens.__next__)
    chat.api, chat.client = "responses", wrap(azure, cache, task="faq")
    messages = make_bot("messages")
    expired = anthropic.Anthropic(base_url=provider.url, credentials=lambda **_: AccessToken(next(tokens), 1))
    messages.client = wrap(expired, cache, task="faq")
    assert [source(bot) for bot in (chat, chat, messages, messages)] == ["model", "exact"] * 2
    assert int(next(tokens)) >= 4


def test_cookies_that_come_with_replies_neither_split_an_account_nor_join_two(make_bot, provider):
    provider.more_headers = lambda: {"set-cookie": f"session=renewed-{provider.calls}; Path=/"}
    north, south, plain = (make_bot("chat", http={}) for _ in range(3))
    for bot, shop in ((north, "north"), (south, "south")):
        bot.bare._client.cookies.set("session", shop, domain="127.0.0.1")
    for bot in (north, south, plain):
        assert [source(bot), source(bot, "Where is the shop?"), source(bot)] == ["model", "model", "exact"]
    assert provider.seen[1].headers["cookie"] == "session=renewed-1"
    assert source(make_bot("chat", http={"cookies": {"__cf_bm": "from another endpoint"}})) == "exact"


def test_gateways_trace_headers_and_the_users_own_are_left_out(bot, cache):
    names = ["Helicone-Session-Id", "Helicone-Property-Ticket", "x-portkey-trace-id", "x-litellm-session-id"]
    names += ["langsmith-trace", "X-Ticket", "x-shop-span-7"]
    bot.wrap(cache, ignore_headers=["x-ticket", "X-Shop-Span-*"])
    assert [source(bot, extra_headers=dict.fromkeys(names, n)) for n in "12"] == ["model", "exact"]
    for routing in ("Helicone-Target-Url", "x-portkey-config", "x-litellm-tags", "Helicone-User-Id"):
        assert source(bot, extra_headers={routing: "1"}) == "model"


@pytest.mark.parametrize("options", [{"account": ""}, {"account": 1}, {"ignore_headers": "x-ticket"}], ids=str)
def test_a_bad_account_or_list_of_headers_is_named(make_bot, cache, options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        make_bot("chat").wrap(cache, **options)
