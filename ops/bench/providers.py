"""Measure many agents at once against a slow model server. From the root of the repository:

    uv run ops/bench/providers.py [--agents 500] [--turns 10] [--delay 0.2]

The server is a process of its own that streams Chat Completions. To show what HTTP costs, the
same runs are also made with a client that only sleeps, and with one ordinary httpx client.
"""

import argparse
import asyncio
import json
import sys
import tempfile
import time
import timeit
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from functools import partial
from pathlib import Path

import httpx

from mas_actors import Engine, ModelReply, ModelRequest, ToolCall, ToolResult, load, tool
from mas_actors.models.http import connect
from mas_actors.models.messages import UserMessage
from mas_actors.models.wire.anthropic import Anthropic
from mas_actors.models.wire.chat import Chat
from mas_actors.models.wire.gemini import Gemini
from mas_actors.models.wire.responses import Responses
from mas_actors.models.wire.server import Server
from mas_compiler import ir
from mas_compiler.jsontext import encode_json

WORKFLOW = """
provider Chat { type openai  base_url "URL" }
tool Look { input { id: Int } output { total: Int } effect read }
agent Clerk { provider Chat  model "m"  output String  tools { allow Look } }
workflow Main {
  input Int  output String
  limits { model_calls 1000  tool_calls 1000  tool_rounds 1000 }
  step work { agent Clerk context { input } save as said }
  finish with said
}"""
ARGUMENTS = '{"id": 1}'
HISTORY_TURNS = 150


def response(delta: dict, reason: str) -> bytes:
    chunks = [
        {"choices": [{"index": 0, "delta": {"role": "assistant"}}]},
        {"choices": [{"index": 0, "delta": delta}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]},
        {"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 10}},
    ]
    events = [*map(json.dumps, chunks), "[DONE]"]
    body = "".join(f"data: {event}\n\n" for event in events).encode()
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n"
    return head + b"\r\n%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)


async def serve(turns: int, delay: float) -> None:
    """Prints its port; and when its input ends, the connections and the most requests at once."""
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
                await asyncio.sleep(delay)
                in_flight -= 1
                writer.write(calling if body.count(b"tool_call_id") + 1 < turns else answering)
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


class OnePool:
    """In place of our transport."""

    def __init__(self, client: httpx.AsyncClient) -> None:
        self._client = client

    @asynccontextmanager
    async def send(self, request: httpx.Request) -> AsyncIterator[httpx.Response]:
        async with aclosing(await self._client.send(request, stream=True)) as reply:
            yield reply


async def measure(name: str, options: argparse.Namespace) -> None:
    server = await asyncio.create_subprocess_exec(
        *(sys.executable, *sys.argv, "--serve"),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
    )
    url = f"http://127.0.0.1:{int(await server.stdout.readline())}/v1"
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=20)
    async with httpx.AsyncClient(limits=limits) as client:
        providers = {
            "no HTTP": {"Chat": Sleeper(options.turns, options.delay)},
            "ours": {},
            "one pool": {
                "Chat": connect("Chat", ir.BuiltInProvider("openai", url), OnePool(client))
            },
        }
        seconds, busy = await run_agents(options.agents, url, providers[name])
    connections, most = map(int, (await server.communicate(b""))[0].split())
    turns = options.agents * options.turns
    print(
        f"{name:<10}{seconds:>8.2f}{turns / seconds:>9.0f}{1000 * busy / turns:>13.2f}"
        f"{connections:>13}{most:>9}",
        flush=True,
    )


async def run_agents(agents: int, url: str, providers: dict) -> tuple[float, float]:
    """The seconds that it took, and those of them on a CPU."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "main.mail")
        source.write_text(WORKFLOW.replace("URL", url))
        workflow = load(source)
        async with Engine(f"{folder}/runs.db", tools=[look], providers=providers) as engine:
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
    print(f"\nBuilding a request of {HISTORY_TURNS} turns")
    for dialect in (Chat(server), Responses(server), Anthropic(server), Gemini(server)):
        build = partial(lambda post: encode_json(post(request).body), dialect.post)
        seconds = min(timeit.repeat(build, number=1, repeat=50))
        print(f"{type(dialect).__name__:<10}{1000 * seconds:>8.2f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--agents", type=int, default=500)
    parser.add_argument("--turns", type=int, default=10)
    parser.add_argument("--delay", type=float, default=0.2, help="the server's seconds a turn")
    parser.add_argument("--clients", nargs="+", default=["no HTTP", "ours", "one pool"])
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        asyncio.run(serve(options.turns, options.delay))
        return
    print(f"The server alone needs {options.turns * options.delay:.2f} s")
    print("client     seconds  turns/s  CPU ms/turn  connections  at once")
    for name in options.clients:
        asyncio.run(measure(name, options))
    measure_long_requests()


if __name__ == "__main__":
    main()
