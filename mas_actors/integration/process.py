"""The life of an `integrate` process. It ends when either pipe closes, or on a signal."""

import asyncio
import logging
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from mas_actors.engine import Engine
from mas_actors.integration.client import Client
from mas_actors.integration.conversation import Conversation
from mas_actors.integration.pipes import Outlet, read_lines

STDIN, STDERR = 0, 2
PATIENCE = 5.0


async def converse(engine: Engine, stdout: int, *, kept: bool) -> None:
    """Raises `Fatal`. Runs never outlive it, as their tools are the client's."""
    outlet, log = Outlet(stdout), Outlet(STDERR)
    conversation = Conversation(engine, Client(outlet), kept=kept)
    listening = asyncio.create_task(conversation.listen(read_lines(STDIN)))
    broken = asyncio.create_task(outlet.is_broken.wait())
    for number in (signal.SIGTERM, signal.SIGINT):
        with suppress(NotImplementedError):  # Windows has no such handlers.
            asyncio.get_running_loop().add_signal_handler(number, listening.cancel)
    with _logging_to(log):
        await asyncio.wait([listening, broken], return_when=asyncio.FIRST_COMPLETED)
        listening.cancel()
        broken.cancel()
        await conversation.cancel_all(PATIENCE)
        await asyncio.gather(outlet.flush(PATIENCE), log.flush(PATIENCE / 5))
    with suppress(asyncio.CancelledError):
        await listening


class _Lossy(logging.Handler):
    """A client that never reads stderr loses warnings, instead of stopping every run."""

    def __init__(self, outlet: Outlet) -> None:
        super().__init__()
        self._outlet = outlet

    def emit(self, record: logging.LogRecord) -> None:
        if self._outlet.has_room.is_set():
            line = f"{record.levelname}: {self.format(record)}\n"
            self._outlet.put(line.encode(errors="backslashreplace"))


@contextmanager
def _logging_to(outlet: Outlet) -> Iterator[None]:
    root = logging.getLogger()
    usual, root.handlers = root.handlers, [_Lossy(outlet)]
    try:
        yield
    finally:
        root.handlers = usual
