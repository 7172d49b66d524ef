"""The life of a `serve` process: listen, work, and drain when told to stop."""

import asyncio
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import uvicorn

from mas_actors.cli.terminal import Mistake, tell
from mas_actors.engine import Engine


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals are ours, because runs must be drained too."""
        yield


def listen(host: str, port: int) -> socket.socket:
    """Before the engine opens, so that a port in use stops it before it takes any run."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise Mistake(f"cannot listen on {host}:{port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def serve_until_stopped(
    engine: Engine, listener: socket.socket | None, token: str, is_token_new: bool
) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        with suppress(NotImplementedError):  # On Windows, Ctrl-C releases runs without a drain.
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
    tell(f"working on {', '.join(engine.workflows)}")
    server = serving = None
    if listener:
        app = engine.asgi(token=token)
        config = uvicorn.Config(app, log_config=None, lifespan="off", timeout_graceful_shutdown=2)
        server = _Server(config)
        serving = asyncio.create_task(server.serve([listener]))
        serving.add_done_callback(lambda _: stop.set())
        if is_token_new:
            tell(f"token: {token}")
        host, port = listener.getsockname()[:2]
        url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        tell(f"listening on {url}\nthe console is at {url}/")
    await stop.wait()
    tell("draining")
    if server:
        server.should_exit = True
    await engine.drain()
    if serving:
        await serving
