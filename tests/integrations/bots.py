"""One way to call all three APIs, sync or async, so that each behaviour is tested on all of them."""

import asyncio
import inspect
from typing import Any, NamedTuple

import anthropic
import openai

from sqlitecache import Result, result_of, wrap

from .provider import PATIENCE

API_KEY = "sk-never-in-the-file"
QUESTION = "How do refunds work?"
PARAPHRASE = "Please, how do refunds work?"


class Heard(NamedTuple):
    text: str
    result: Result
    reply: Any  # the SDK's object, or the events of a stream


class Bot:
    """Calls an async client on `loop`, which runs in another thread."""

    def __init__(self, api, provider, loop=None, **options):
        self.api, self.provider, self.loop = api, provider, loop
        self.sdk = anthropic if api == "messages" else openai
        name = f"{'Async' if loop else ''}{'Anthropic' if api == 'messages' else 'OpenAI'}"
        url = provider.url if api == "messages" else f"{provider.url}/v1"
        # Strict, so that a hit which is no valid reply fails its test.
        usual = {"api_key": API_KEY, "base_url": url, "max_retries": 0, "_strict_response_validation": True}
        self.bare = self.client = getattr(self.sdk, name)(**usual | options)

    def wrap(self, cache, **options):
        self.client = wrap(self.bare, cache, **{"task": "faq", **options})
        return self

    @property
    def endpoint(self):
        return self.client.chat.completions if self.api == "chat" else getattr(self.client, self.api)

    def arguments(self, question=QUESTION, *, system=None, user=None, **more):
        """`question` is a text, or all the messages."""
        messages = [{"role": "user", "content": question}] if isinstance(question, str) else question
        if self.api == "chat":
            given = {"messages": [{"role": "system", "content": system}] * bool(system) + messages, "user": user}
        elif self.api == "responses":
            given = {"input": question, "instructions": system, "user": user}
        else:
            given = {"messages": messages, "system": system, "max_tokens": 100, "metadata": user and {"user_id": user}}
        return {"model": "support"} | {name: value for name, value in given.items() if value} | more

    def wait(self, outcome):
        if not inspect.isawaitable(outcome):
            return outcome

        async def awaited():
            return await outcome

        return asyncio.run_coroutine_threadsafe(awaited(), self.loop).result(PATIENCE)

    def create(self, question=QUESTION, **more):
        return self.wait(self.endpoint.create(**self.arguments(question, **more)))

    def ask(self, question=QUESTION, *, stream=False, **more):
        if not stream:
            reply = self.create(question, **more)
            return Heard(self.text_of(reply), result_of(reply), reply)
        opened = self.create(question, stream=True, **more)
        events = list(self.events(opened))
        return Heard("".join(map(self.delta_of, events)), result_of(opened), events)

    def ask_through_helper(self, question=QUESTION, **more):
        """Use the SDK's `stream()`, whose final reply the SDK adds up from the events."""
        manager = self.endpoint.stream(**self.arguments(question, **more))
        stream = self.wait(manager.__aenter__()) if self.loop else manager.__enter__()
        noun = {"chat": "completion", "responses": "response", "messages": "message"}[self.api]
        reply = self.wait(getattr(stream, f"get_final_{noun}")())
        self.wait(stream.close())
        return Heard(self.text_of(reply), result_of(stream), reply)

    def events(self, stream):
        while (event := self.wait(anext(stream, None)) if self.loop else next(stream, None)) is not None:
            yield event

    def text_of(self, reply):
        if self.api == "messages":
            return "".join(block.text for block in reply.content if block.type == "text")
        return reply.output_text if self.api == "responses" else reply.choices[0].message.content

    def delta_of(self, event):
        if self.api == "chat":
            return "".join(choice.delta.content or "" for choice in event.choices)
        if self.api == "responses":
            return event.delta if event.type == "response.output_text.delta" else ""
        return event.delta.text if event.type == "content_block_delta" and event.delta.type == "text_delta" else ""

    def after_a_tool(self, output, call_id="call_1"):
        """Return a conversation that ends in a tool's result."""
        question, name = {"role": "user", "content": "Where is my order?"}, "order_status"
        if self.api == "chat":
            call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": "{}"}}
            result = {"role": "tool", "tool_call_id": call_id, "content": output}
            return [question, {"role": "assistant", "tool_calls": [call]}, result]
        if self.api == "responses":
            call = {"type": "function_call", "call_id": call_id, "name": name, "arguments": "{}"}
            return [question, call, {"type": "function_call_output", "call_id": call_id, "output": output}]
        call = {"type": "tool_use", "id": call_id, "name": name, "input": {}}
        result = {"type": "tool_result", "tool_use_id": call_id, "content": output}
        return [question, {"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
