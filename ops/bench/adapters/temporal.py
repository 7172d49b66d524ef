"""Temporal, with a worker in this process and its development server on a SQLite file.

That server is not meant for production, and a real cluster would behave differently.
"""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from temporalio.client import Client
from temporalio.worker import Worker

from adapters import Adapter
from adapters.temporal_workflows import (
    Conversation,
    Counter,
    Fanout,
    call_model,
    call_tool,
    increment,
)

HOST = "127.0.0.1"
TASK_QUEUE = "benchmark"
CONNECT_RETRY_S = 0.2


class TemporalAdapter(Adapter):
    def __init__(self, client: Client) -> None:
        self._client = client

    async def count(self, run_id: str, steps: int) -> int:
        return await self._client.execute_workflow(
            Counter.run, steps, id=run_id, task_queue=TASK_QUEUE
        )

    async def fan_out(self, run_id: str, width: int) -> int:
        return await self._client.execute_workflow(
            Fanout.run, width, id=run_id, task_queue=TASK_QUEUE
        )

    async def converse(self, run_id: str, prompt: str, turns: int) -> int:
        return await self._client.execute_workflow(
            Conversation.run, args=[prompt, turns], id=run_id, task_queue=TASK_QUEUE
        )


def free_port() -> int:
    with socket.socket() as placeholder:
        placeholder.bind((HOST, 0))
        return int(placeholder.getsockname()[1])


async def connect_once_up(server: asyncio.subprocess.Process, port: int) -> Client:
    while server.returncode is None:
        try:
            return await Client.connect(f"{HOST}:{port}")
        except RuntimeError:
            await asyncio.sleep(CONNECT_RETRY_S)
    raise ConnectionError(f"the Temporal server ended with status {server.returncode}")


@asynccontextmanager
async def development_server(database: Path) -> AsyncIterator[Client]:
    port = free_port()
    server = await asyncio.create_subprocess_exec(
        *("temporal", "server", "start-dev"),
        f"--ip={HOST}",
        f"--port={port}",
        f"--db-filename={database}",
        "--sqlite-pragma=journal_mode=WAL",
        "--sqlite-pragma=synchronous=FULL",
        "--dynamic-config-value=frontend.enableServerVersionCheck=false",
        "--log-level=never",
        "--headless",
    )
    try:
        yield await connect_once_up(server, port)
    finally:
        if server.returncode is None:
            server.terminate()
        await server.wait()


@asynccontextmanager
async def open_adapter(database: Path) -> AsyncIterator[Adapter]:
    async with (
        development_server(database) as client,
        Worker(
            client,
            task_queue=TASK_QUEUE,
            workflows=[Counter, Fanout, Conversation],
            activities=[increment, call_model, call_tool],
        ),
    ):
        adapter = TemporalAdapter(client)
        # An empty run keeps the worker's first contact with the server out of the timing.
        await adapter.count("empty", steps=0)
        yield adapter
