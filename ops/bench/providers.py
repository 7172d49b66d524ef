"""Measure many agents at once against a slow model server. From the root of the repository:

    uv run ops/bench/providers.py [--agents 500] [--turns 1 2 10] [--delay 0.2]

The server is a process of its own that speaks Chat Completions. A client that only sleeps shows
what the engine costs, and `--clients "one pool"` shows httpx's own pool at its defaults.

    mock s    what the server alone needs
    at once   the most requests that the server held at one time
    wait ms   the longest that a request took to be given a connection, or to open one
"""

import argparse
import asyncio
import json
import os
import sys
import tempfile
import time
import timeit
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import httpx

from mas_actors import Engine, ModelReply, ModelRequest, ToolCall, ToolResult, load, tool
from mas_actors.models.http import Transport, connect
from mas_actors.models.messages import ModelClient, UserMessage
from mas_actors.models.wire.anthropic import Anthropic
from mas_actors.models.wire.chat import Chat
from mas_actors.models.wire.dialect import Dialect
from mas_actors.models.wire.gemini import Gemini
from mas_actors.models.wire.responses import Responses
from mas_actors.models.wire.server import Server
from mas_compiler import ir
from mas_compiler.jsontext import encode_json

WORKFLOW = """
provider Chat { type host }
tool Look { input { id: Int } output { total: Int } effect read }
agent Clerk { provider Chat  model "m"  output String  tools { allow Look } }
workflow Main {
  input Int  output String
  limits { model_calls 1000  tool_calls 1000  tool_rounds 1000 }
  step work { agent Clerk context { input } save as said }
  finish with said
}"""
ARGUMENTS = '{"id": 1}'
USAGE = {"prompt_tokens": 100, "completion_tokens": 10}
HISTORY_TURNS = 150
ROW = "{:<10}{:<10}{:>5}{:>8}{:>9}{:>9}{:>13}{:>9}{:>13}"
COLUMNS = "client,reply,turns,mock s,seconds,at once,connections,wait ms,CPU ms/turn"


class Case(NamedTuple):
    client: str
    reply: str
    agents: int
    turns: int
    delay: float


def streamed(message: dict, reason: str) -> bytes:
    chunks = [
        {"choices": [{"index": 0, "delta": {"role": "assistant"}}]},
        {"choices": [{"index": 0, "delta": message}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]},
        {"choices": [], "usage": USAGE},
    ]
    events = [*map(json.dumps, chunks), "[DONE]"]
    body = "".join(f"data: {event}\n\n" for event in events).encode()
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n"
    return head + b"\r\n%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)


def whole(message: dict, reason: str) -> bytes:
    choice = {"index": 0, "message": message, "finish_reason": reason}
    body = json.dumps({"choices": [choice], "usage": USAGE}).encode()
    head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n"
    return head + b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


async def serve(case: Case) -> None:
    """Prints its port; and when its input ends, the connections and the most requests at once."""
    response = streamed if case.reply == "streamed" else whole
    call = {"index": 0, "id": "c", "function": {"name": "Look", "arguments": ARGUMENTS}}
    calling = response({"tool_calls": [call]}, "tool_calls")
    answering = response({"content": "done"}, "stop")
    connections = in_flight = most = 0

    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        nonlocal connections, in_flight, most
        connections += 1
        try:
            while head := (await reader.readuntil(b"\r\n\r\n")).lower():
                length = int(head.partition(b"content-length:")[2].split()[0])
                body = await reader.readexactly(length)
                in_flight += 1
                most = max(most, in_flight)
                await asyncio.sleep(case.delay)
                in_flight -= 1
                writer.write(calling if body.count(b"tool_call_id") + 1 < case.turns else answering)
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    server = await asyncio.start_server(converse, "127.0.0.1", 0, backlog=4096)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)
    print(connections, most, flush=True)


@tool(name="Look")
async def look(id: int) -> dict:
    return {"total": id}


class Sleeper:
    def __init__(self, turns: int, delay: float) -> None:
        self._turns, self._delay = turns, delay

    async def complete(self, request: ModelRequest) -> ModelReply:
        await asyncio.sleep(self._delay)
        if len(request.messages) // 2 + 1 < self._turns:
            return ModelReply(tool_calls=(ToolCall("Look", ARGUMENTS),))
        return ModelReply("done")


class OnePool(httpx.AsyncHTTPTransport):
    """In place of our transport."""

    close = httpx.AsyncHTTPTransport.aclose

    @asynccontextmanager
    async def send(self, request: httpx.Request) -> AsyncIterator[httpx.Response]:
        async with aclosing(await self.handle_async_request(request)) as response:
            yield response


class Stopwatch:
    """Times each request until httpcore first reports work on a connection for it."""

    def __init__(self, transport: Transport | OnePool) -> None:
        self._transport = transport
        self.longest_wait = 0.0

    def send(self, request: httpx.Request) -> AbstractAsyncContextManager[httpx.Response]:
        began = time.perf_counter()

        async def stop(event: str, details: dict) -> None:
            if request.extensions.pop("trace", None):
                self.longest_wait = max(self.longest_wait, time.perf_counter() - began)

        request.extensions["trace"] = stop
        return self._transport.send(request)


async def measure(case: Case) -> None:
    server = await asyncio.create_subprocess_exec(
        *(sys.executable, __file__, "--serve", json.dumps(case)),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
    )
    url = f"http://127.0.0.1:{int(await server.stdout.readline())}/v1"
    transport = OnePool() if case.client == "one pool" else Transport()
    stopwatch = Stopwatch(transport)
    provider = ir.BuiltInProvider("openai", url, "BENCH_KEY", case.reply == "streamed")
    if case.client == "no HTTP":
        seconds, busy = await run_agents(case.agents, Sleeper(case.turns, case.delay))
    else:
        seconds, busy = await run_agents(case.agents, connect("Chat", provider, stopwatch))
    await transport.close()
    connections, most = map(int, (await server.communicate(b""))[0].split())
    http = most, connections, f"{1000 * stopwatch.longest_wait:.0f}"
    row = ROW.format(
        *(case.client, case.reply, case.turns, f"{case.turns * case.delay:.2f}", f"{seconds:.2f}"),
        *(http if connections else "---"),
        f"{1000 * busy / (case.agents * case.turns):.2f}",
    )
    print(row, flush=True)


async def run_agents(agents: int, client: ModelClient) -> tuple[float, float]:
    """The seconds that it took, and those of them on a CPU."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "main.mail")
        source.write_text(WORKFLOW)
        workflow = load(source)
        async with Engine(f"{folder}/runs.db", tools=[look], providers={"Chat": client}) as engine:
            await engine.run(workflow, 0)  # The first request imports and loads what it needs.
            began, busy = time.perf_counter(), time.process_time()
            outputs = await asyncio.gather(*(engine.run(workflow, n) for n in range(agents)))
            assert outputs == ["done"] * agents
            return time.perf_counter() - began, time.process_time() - busy


def measure_long_requests() -> None:
    messages = [UserMessage("Begin.")]
    for turn in range(HISTORY_TURNS):
        messages.append(ModelReply("Looking.", (ToolCall("Look", ARGUMENTS, f"c{turn}"),)))
        messages.append(ToolResult(f"c{turn}", "Look", json.dumps("x" * 1000)))
    request = ModelRequest("Clerk", "m", "Be exact.", tuple(messages), (), {"type": "string"})
    server = Server.of("Chat", ir.BuiltInProvider("openai", "http://127.0.0.1"))

    def build(dialect: Dialect) -> bytes:
        return encode_json(dialect.post(request).body)

    print(f"\nBuilding a request of {HISTORY_TURNS} turns")
    for dialect in (Chat(server), Responses(server), Anthropic(server), Gemini(server)):
        seconds = min(timeit.repeat(partial(build, dialect), number=1, repeat=50))
        print(f"{type(dialect).__name__:<10}{1000 * seconds:>8.2f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--agents", type=int, default=500)
    parser.add_argument("--turns", type=int, nargs="+", default=[1, 2, 10])
    parser.add_argument("--delay", type=float, default=0.2, help="the server's seconds a turn")
    parser.add_argument("--clients", nargs="+", default=["ours", "no HTTP"])
    parser.add_argument("--replies", nargs="+", default=["streamed", "whole"])
    parser.add_argument("--serve", type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        asyncio.run(serve(Case(*options.serve)))
        return
    os.environ["BENCH_KEY"] = "sk-so-that-replies-are-masked"
    print(ROW.format(*COLUMNS.split(",")))
    for client in options.clients:
        for reply in ["-"] if client == "no HTTP" else options.replies:
            for turns in options.turns:
                asyncio.run(measure(Case(client, reply, options.agents, turns, options.delay)))
    measure_long_requests()


if __name__ == "__main__":
    main()
