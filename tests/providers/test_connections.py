import asyncio
import threading
from types import SimpleNamespace

import pytest

from mas_actors.models.messages import NOTHING_BILLED
from mas_actors.models.wire import transport
from support.apis import ApiServer, Turn
from support.model_server import DROP, PATIENCE, ModelServer, Reply, answer


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """It stands still, so that no connection expires on a busy machine."""
    clock = SimpleNamespace(now=1000)
    monkeypatch.setattr(transport, "monotonic", lambda: clock.now)
    return clock


async def test_a_connection_is_used_again_after_a_stream_until_it_is_old(api, ask, clock):
    with ApiServer(api, otherwise=Turn("7"), keep_alive=True) as server:
        await ask(server)
        await ask(server)
        assert len(server.connections) == 1
        clock.now += 5
        await ask(server)
        assert len(server.connections) == 2


async def test_no_request_waits_for_a_connection_and_all_are_kept(ask):
    all_arrived = threading.Barrier(120, timeout=PATIENCE)

    def together(body):
        all_arrived.wait()
        return answer("7")

    with ModelServer(otherwise=together, check=lambda *request: (), keep_alive=True) as server:
        address = SimpleNamespace(type="openai", base_url=server.url)
        for _ in range(2):
            await asyncio.gather(*(ask(address) for _ in range(120)))
    assert len(server.connections) == 120


async def test_after_a_dropped_connection_the_retry_gets_a_new_one(ask, failure):
    with ApiServer("openai", Turn("7"), DROP, otherwise=Turn("7"), keep_alive=True) as server:
        await ask(server)
        assert (await failure(server)).retry_after == 0
        assert len(server.requests) == 2
        await ask(server)
        await ask(server)
    assert len(server.connections) == 3


async def test_llama_cpp_never_gets_a_used_connection(ask):
    reply = Reply(answer("7").body, headers={"Server": "llama.cpp"})
    with ApiServer("openai", otherwise=reply, keep_alive=True) as server:
        await ask(server)
        await ask(server)
    assert len(server.connections) == 2


async def test_a_cancelled_stream_leaves_nothing_for_the_next_request(ask):
    with ApiServer("openai", Turn("long " * 50), Turn("next"), keep_alive=True) as server:
        task = asyncio.ensure_future(ask(server, on_text=lambda piece: task.cancel()))
        await asyncio.wait([task])
        assert task.cancelled()
        assert (await ask(server)).text == "next"


async def test_the_proxy_variables_are_followed(ask, monkeypatch):
    def is_for_the_server(path, headers, body):
        if path != f"{server.url}/v1/chat/completions":
            yield path

    with ModelServer() as server, ModelServer(answer("7"), check=is_for_the_server) as proxy:
        monkeypatch.setenv("no_proxy", "")
        monkeypatch.setenv("http_proxy", proxy.url)
        assert (await ask(SimpleNamespace(type="openai", base_url=server.url))).text == "7"


async def test_no_proxy_is_followed(ask, monkeypatch):
    with ApiServer("openai", Turn("7")) as server, ModelServer() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        assert (await ask(server)).text == "7"


async def test_a_proxy_that_cannot_be_used_is_named_without_its_password(failure, monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("http_proxy", "ftp://me:private@127.0.0.1")
    with ApiServer("openai") as server:
        error = await failure(server)
    assert ("HTTP_PROXY" in str(error), "private" in str(error)) == (True, False)
    assert (error.retry_after, error.usage) == (None, NOTHING_BILLED)
