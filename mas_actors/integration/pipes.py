"""Lines in and out. Threads do the waiting, as these may be pipes, files or a terminal."""

import asyncio
import os
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from queue import SimpleQueue

MAX_LINE_BYTES = 4 * 2**20
CHUNK_BYTES = 2**16
LINES_READ_AHEAD = 8
BACKLOG_BYTES = 2**20


async def read_lines(descriptor: int) -> AsyncIterator[bytes]:
    """Without their endings. Of a line past the limit only the start is given, or ever held."""
    loop = asyncio.get_running_loop()
    lines: asyncio.Queue[bytes | None] = asyncio.Queue()
    room = threading.Semaphore(LINES_READ_AHEAD)

    def read() -> None:
        with suppress(OSError), open(descriptor, "rb", closefd=False) as source:
            while room.acquire() and (line := source.readline(MAX_LINE_BYTES + len(b"\r\n"))):
                _call(loop, lines.put_nowait, line.removesuffix(b"\n").removesuffix(b"\r"))
                while line and not line.endswith(b"\n"):
                    line = source.readline(CHUNK_BYTES)
        _call(loop, lines.put_nowait, None)

    threading.Thread(target=read, daemon=True).start()
    while (line := await lines.get()) is not None:
        yield line
        room.release()
        await asyncio.sleep(0)  # A flood of lines must not starve the runs.


class Outlet:
    """Writes in order and never blocks, so a client may send all it has before it reads.

    Whoever has much to say, and can wait, does so while `has_room` is clear.
    """

    def __init__(self, descriptor: int) -> None:
        self.has_room = asyncio.Event()
        self.is_broken = asyncio.Event()
        self._descriptor = descriptor
        self._loop = asyncio.get_running_loop()
        self._queue: SimpleQueue[bytes] = SimpleQueue()
        self._backlog = 0
        self._progress = asyncio.Event()
        self.has_room.set()
        threading.Thread(target=self._write_forever, daemon=True).start()

    def put(self, data: bytes) -> None:
        self._queue.put(data)
        self._count(len(data))

    async def flush(self, patience: float) -> None:
        """Gives up once the reader has taken nothing for `patience` seconds."""
        with suppress(TimeoutError):
            while self._backlog:
                self._progress.clear()
                await asyncio.wait_for(self._progress.wait(), patience)

    def _count(self, change: int) -> None:
        self._backlog += change
        self._progress.set()
        if self._backlog < BACKLOG_BYTES:
            self.has_room.set()
        else:
            self.has_room.clear()

    def _write_forever(self) -> None:
        while True:
            batch = [self._queue.get() for _ in range(max(1, self._queue.qsize()))]
            data = memoryview(b"".join(batch))
            while data:
                try:
                    written = os.write(self._descriptor, data[:CHUNK_BYTES])
                except OSError:
                    written = len(data)
                    _call(self._loop, self.is_broken.set)
                data = data[written:]
                _call(self._loop, self._count, -written)


def _call(loop: asyncio.AbstractEventLoop, function: Callable[..., None], *args: object) -> None:
    with suppress(RuntimeError):  # The loop has closed, and the process is ending.
        loop.call_soon_threadsafe(function, *args)
