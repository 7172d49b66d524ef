"""Opens the way to a server, and keeps the clues to why it failed."""

import os
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

import anyio
import httpx2
from mcp import StdioServerParameters, stdio_client
from mcp.client import Transport
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from mas_actors.mcp.config import Endpoint, Program
from mas_compiler.text import on_disk

KEPT_BYTES = 64 * 2**10
MAX_EVENT_BYTES = 64 * 2**20
CONNECT_TIMEOUT = 30.0
LAST_WORDS_TIMEOUT = 0.5

# The client passes on little more than PATH and HOME. These too say where it runs, and no secret.
_INHERITED = (
    *("LANG", "LC_ALL", "TMPDIR", "TZ"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
)


class Clues:
    """The end of a program's stderr, or an endpoint's last refusal."""

    def __init__(self) -> None:
        self._kept = b""
        self._reader: threading.Thread | None = None

    @property
    def text(self) -> str:
        return self._kept.decode(errors="replace")

    @contextmanager
    def stderr(self) -> Iterator[TextIO]:
        reading, writing = os.pipe()
        self._reader = threading.Thread(target=self._drain, args=(reading,), daemon=True)
        self._reader.start()
        with os.fdopen(writing, "w") as pipe:
            yield pipe

    async def note_status(self, response: httpx2.Response) -> None:
        if response.request.method == "POST":
            refusal = f"HTTP {response.status_code} {response.reason_phrase}"
            self._kept = refusal.encode() if response.is_error else b""

    async def complete(self) -> None:
        """Not for long: a program's own children may hold its stderr open."""
        if self._reader:
            await anyio.to_thread.run_sync(self._reader.join, LAST_WORDS_TIMEOUT)

    def _drain(self, descriptor: int) -> None:
        with os.fdopen(descriptor, "rb", buffering=0) as pipe:
            while chunk := pipe.read(KEPT_BYTES):
                self._kept = (self._kept + chunk)[-KEPT_BYTES:]


@asynccontextmanager
async def connect(
    target: Program | Endpoint, clues: Clues, on_end: Callable[[], None]
) -> AsyncIterator[tuple[Any, Any]]:
    """The client's two streams. `on_end` is called when the server hangs up, even if idle."""

    async def relay() -> None:
        with sink, suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
            async for message in incoming:
                await sink.send(message)
        on_end()

    async with AsyncExitStack() as stack:
        if isinstance(target, Program):
            transport = _program(target, stack.enter_context(clues.stderr()))
        else:
            transport = await _endpoint(target, clues, stack)
        incoming, outgoing = await stack.enter_async_context(transport)
        sink, relayed = anyio.create_memory_object_stream[Any]()
        with sink, relayed:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(relay)
                yield relayed, outgoing
                tasks.cancel_scope.cancel()


def _program(program: Program, stderr: TextIO) -> Transport:
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    parameters = StdioServerParameters(
        command=on_disk(program.command),
        args=[on_disk(arg) for arg in program.args],
        env=inherited | {name: on_disk(value) for name, value in program.env.items()},
        cwd=program.cwd and Path(on_disk(program.cwd)).expanduser(),
    )
    return stdio_client(parameters, stderr)


async def _endpoint(endpoint: Endpoint, clues: Clues, stack: AsyncExitStack) -> Transport:
    if endpoint.is_sse:
        return sse_client(endpoint.url, endpoint.headers, max_sse_event_size=MAX_EVENT_BYTES)
    # How long a call may take, and how many run at once, is for the workflow to say.
    client = httpx2.AsyncClient(
        headers=endpoint.headers,
        timeout=httpx2.Timeout(None, connect=CONNECT_TIMEOUT),
        limits=httpx2.Limits(max_connections=None),
        event_hooks={"response": [clues.note_status]},
    )
    return streamable_http_client(
        endpoint.url,
        http_client=await stack.enter_async_context(client),
        max_sse_event_size=MAX_EVENT_BYTES,
        keep_open_on_network_error=True,  # One call's broken connection is not the others'.
    )
