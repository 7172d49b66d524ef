"""The parts of a mixed load: its tools, its model, and a client for each kind of run."""

import asyncio
import gc
import json
import os
import random
import signal
import sys
from collections import Counter
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import httpx

from mas_actors import tool

TEXT = "Some words to read. " * 50
CUSTOMERS = 5000
# For each kind of run, how it must end.
ENDINGS = {
    **dict.fromkeys(("Tools", "Chat", "Approve", "Ask", "Signal", "Sleep", "Doubt"), "completed"),
    **dict.fromkeys(("Expire", "Fail"), "failed"),
    **dict.fromkeys(("Hang", "Stream", "Abandon"), "cancelled"),
}
# For each kind that needs an outsider: the event that it acts on, and what it then posts.
ACTS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "Approve": ("wait.opened", "responses", {"value": {"approved": True}}),
    "Ask": ("wait.opened", "responses", {"value": True}),
    "Signal": ("execution.created", "signals", {"name": "news", "value": TEXT}),
    "Doubt": ("execution.ended", "resolutions", {"action": "output", "output": {"text": ""}}),
    "Hang": ("execution.started", "cancel", {}),
    "Stream": ("model.requested", "cancel", {}),
    "Abandon": ("wait.opened", "cancel", {}),
}


def write_census(*_: object) -> None:
    """What is alive in this process. Resident memory also counts what a burst has left free."""
    gc.collect()
    census = Counter(type(alive).__qualname__ for alive in gc.get_objects())
    census["all blocks"] = sys.getallocatedblocks()
    Path(f"{os.getpid()}.census").write_text(json.dumps(census))


signal.signal(signal.SIGUSR1, write_census)


@tool(name="Look")
async def look(name: str) -> dict[str, str]:
    if name == "endless":
        await asyncio.Event().wait()
    return pay(name)


@tool(name="Store")
async def store(name: str) -> dict[str, str]:
    return {"text": TEXT}


@tool(name="Pay")
def pay(name: str) -> dict[str, str]:
    if name == "broken":
        raise ConnectionError("the other side hung up")
    return {"text": TEXT}


async def model(scope: Any, receive: Any, send: Any) -> None:
    """Chat Completions, streamed. It calls a tool, then answers; one request in 50 gets a 503."""
    from starlette.requests import Request
    from starlette.responses import Response, StreamingResponse

    body = await Request(scope, receive).json()
    if random.randrange(50) == 0:
        response = Response(status_code=503)
    else:
        response = StreamingResponse(_reply(body), media_type="text/event-stream")
    await response(scope, receive, send)


async def _reply(body: dict[str, Any]) -> AsyncIterator[str]:
    while body["model"] == "endless":
        yield _chunk({"content": "and so on "})
        await asyncio.sleep(0.05)
    if body["messages"][-1]["role"] == "user":
        function = {"name": body["tools"][0]["function"]["name"], "arguments": '{"name": "a"}'}
        call = {"index": 0, "id": f"call_{random.getrandbits(64)}", "function": function}
        yield _chunk({"tool_calls": [call]}, "tool_calls")
    else:
        for _ in range(5):
            yield _chunk({"content": "Here you are. "})
        yield _chunk({}, "stop")
    yield "data: [DONE]\n\n"


def _chunk(delta: dict[str, Any], finish_reason: str | None = None) -> str:
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return f"data: {json.dumps({'choices': [choice]})}\n\n"


async def see_through(kind: str, run_id: str, servers: list[httpx.AsyncClient]) -> None:
    """Each request goes to any server. Raises unless the run ends as its kind should."""

    async def request(method: str, path: str, body: object = None) -> Any:
        response = await random.choice(servers).request(method, path, json=body)
        return response.raise_for_status().json()

    async def follow_until(wanted: str | None) -> bool:
        """Whether that event came. With `None`, it reads to the stream's end."""
        async with random.choice(servers).stream("GET", f"{run}/events") as stream:
            async for line in stream.aiter_lines():
                if line == f"event: {wanted}":
                    return True
        return False

    async def act(event: str, endpoint: str, body: object) -> None:
        if await follow_until(event):
            await request("GET", "/v1/inbox?limit=5")
            await asyncio.sleep(random.uniform(0, 0.3))
            await request("POST", f"{run}/{endpoint}", body)
        elif not _is_unlucky(view := await request("GET", run)):
            raise RuntimeError(f"{run_id} ({kind}) gave no {event}: {view}")

    run = f"/v1/runs/{run_id}"
    # A few customers have long memories, and most are seen once.
    customer = f"c{random.randrange(random.choice((5, CUSTOMERS)))}"
    job = {"kind": kind, "customer": customer}
    submission = {"workflow": "Mixed", "id": run_id, "input": job, "labels": {"who": customer}}
    await request("POST", "/v1/runs", submission)
    if kind in ACTS:
        await act(*ACTS[kind])
    if kind == "Doubt":
        await request("POST", f"{run}/resume", {})
    await follow_until(None)
    view = await request("GET", run)
    if view["status"] != ENDINGS[kind] and not _is_unlucky(view):
        raise RuntimeError(f"{run_id} ({kind}) is {view['status']}: {view['error']}")


def _is_unlucky(view: dict[str, Any]) -> bool:
    """Now and then the model gives three 503s in a row."""
    failures = [attempt["error"] for attempt in view["attempts"] if attempt["kind"] == "model"]
    return sum(bool(error and "503" in error["message"]) for error in failures) >= 3
