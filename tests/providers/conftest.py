import json
from contextlib import asynccontextmanager

import httpx
import pytest
from attrs import evolve

from mas_actors.models.http import Transport, connect
from mas_actors.models.messages import ModelError, ModelRequest, ToolSpec, UserMessage
from mas_compiler import ir
from support.apis import APIS
from support.model_server import KEY, KEY_VARIABLE

ORDER = {
    "type": "object",
    "properties": {"id": {"type": "string"}},
    "required": ["id"],
    "additionalProperties": False,
}
REQUEST = ModelRequest(
    "Clerk",
    "m1",
    "Be exact.",
    (UserMessage("What is owed?"),),
    (ToolSpec("Look", "Finds an order.", ORDER, {}),),
    ORDER,
)


@pytest.fixture(autouse=True)
def keys(monkeypatch):
    for vendor in ("OPENAI", "ANTHROPIC", "GEMINI", "GOOGLE"):
        monkeypatch.delenv(f"{vendor}_API_KEY", raising=False)
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture(params=APIS)
def api(request):
    return request.param


@pytest.fixture(params=[True, False], ids=["streamed", "whole"])
def stream(request):
    return request.param


@pytest.fixture
def look():
    return REQUEST.tools[0]


@pytest.fixture
async def ask():
    """One request to an `ApiServer`. Keywords replace parts of the request."""
    transport = Transport()

    async def complete(server, stream=True, key_variable=KEY_VARIABLE, **changes):
        provider = ir.BuiltInProvider(server.type, server.base_url, key_variable, stream)
        return await connect("Chat", provider, transport).complete(evolve(REQUEST, **changes))

    yield complete
    await transport.close()


@pytest.fixture
def failure(ask):
    async def error_from(server, **changes):
        with pytest.raises(ModelError) as raised:
            await ask(server, **changes)
        return raised.value

    return error_from


class Unsent(Exception):
    pass


class NoTransport:
    @asynccontextmanager
    async def send(self, request: httpx.Request):
        raise Unsent(request)
        yield


@pytest.fixture
def unsent():
    """The HTTP request that a provider would send, with its `body`. Nothing is sent."""

    async def request_for(provider, **changes):
        with pytest.raises(Unsent) as raised:
            await connect("Chat", provider, NoTransport()).complete(evolve(REQUEST, **changes))
        [request] = raised.value.args
        request.body = json.loads(request.read())
        return request

    return request_for
