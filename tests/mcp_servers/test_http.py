"""The official server, on a loopback socket."""

import asyncio
import logging
import socket
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager

import pytest
import uvicorn
from mcp.server import MCPServer
from starlette.responses import Response

from mas_actors import Engine, Refused, RunFailed
from support.polling import eventually

TOKEN = "tok-91be02d6aa"


class Embedded(uvicorn.Server):
    @contextmanager
    def capture_signals(self):
        yield


class Shop:
    def __init__(self):
        self.port, self.orders, self.waiting = 0, 0, 0
        self.go = asyncio.Event()

    def entry(self, path="mcp", token=TOKEN):
        url = f"http://127.0.0.1:{self.port}/{path}?key=key-5512ab90"
        return {"url": url, "headers": {"Authorization": f"Bearer {token}"}}

    async def order(self) -> str:
        self.orders += 1
        return f"order {self.orders}"

    async def wait(self) -> str:
        self.waiting += 1
        await self.go.wait()
        return "done"

    @asynccontextmanager
    async def serving(self, *, has_sessions=False, is_sse=False):
        server = MCPServer("shop", log_level="ERROR")
        server.tool()(self.order)
        server.tool()(self.wait)
        app = server.sse_app() if is_sse else server.streamable_http_app()

        async def guarded(scope, receive, send):
            headers, answer = dict(scope.get("headers", ())), app
            if headers and headers.get(b"authorization") != f"Bearer {TOKEN}".encode():
                answer = Response(status_code=401)
            elif has_sessions and headers.get(b"mcp-method") == b"server/discover":
                answer = Response(status_code=400)  # As servers of the handshake's era do.
            await answer(scope, receive, send)

        with socket.create_server(("127.0.0.1", self.port)) as listener:
            self.port = listener.getsockname()[1]
            config = uvicorn.Config(guarded, log_config=None, ws="none", access_log=False)
            config.timeout_graceful_shutdown = 0.1
            http = Embedded(config)
            task = asyncio.create_task(http.serve([listener]))
            await eventually(lambda: http.started)
            try:
                yield
            finally:
                http.should_exit = True
                await task


@pytest.fixture
def shop():
    return Shop()


async def test_runs_share_an_endpoint_and_one_may_be_cancelled(db, shop, calling, caplog):
    caplog.set_level(logging.INFO)
    workflow = calling("s__wait")
    async with shop.serving(), Engine(db, mcp={"s": shop.entry()}) as engine:
        first, *others = [await engine.start(workflow, number) for number in range(20)]
        await eventually(lambda: shop.waiting == 20)
        await first.cancel()
        shop.go.set()
        assert [await run.result() for run in others] == ["done"] * 19
    assert "HTTP Request" in caplog.text
    assert TOKEN not in caplog.text
    assert "key-5512ab90" not in caplog.text


@pytest.mark.parametrize("has_sessions", [False, True])
async def test_a_redeployment_leaves_no_effect_in_doubt(db, shop, calling, has_sessions):
    workflow = calling("s__order", "")
    async with AsyncExitStack() as stack:
        async with shop.serving(has_sessions=has_sessions):
            engine = await stack.enter_async_context(Engine(db, mcp={"s": shop.entry()}))
            assert await engine.run(workflow, 0) == "order 1"
        async with shop.serving(has_sessions=has_sessions):
            assert await engine.run(workflow, 0) == "order 2"
        with pytest.raises(RunFailed, match="nothing was sent"):
            await engine.run(workflow, 0)


async def test_a_refused_token_is_told_by_its_status(db, shop, calling):
    async with shop.serving(), Engine(db, mcp={"s": shop.entry(token="wrong")}) as engine:
        with pytest.raises(Refused, match="HTTP 401 Unauthorized"):
            await engine.run(calling("s__order"), 0)


async def test_the_older_transport_over_server_sent_events(db, shop, calling):
    async with (
        shop.serving(is_sse=True),
        Engine(db, mcp={"s": shop.entry("sse") | {"type": "sse"}}) as engine,
    ):
        assert await engine.run(calling("s__order"), 0) == "order 1"
