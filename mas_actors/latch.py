"""A wake-up call that is cheap enough to have one for every run."""

import asyncio
from contextvars import Context

# For the engine's own callbacks, each of which would otherwise get a copy of the host's.
BARE_CONTEXT = Context()


class Latch:
    """`open` wakes whoever is waiting now. A waiter that is cancelled affects no other."""

    __slots__ = ("_waiters",)

    def __init__(self) -> None:
        self._waiters: list[asyncio.Future[None]] | None = None

    def wait(self) -> "asyncio.Future[None]":
        waiter: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        if self._waiters:
            self._waiters.append(waiter)
        else:
            self._waiters = [waiter]
        return waiter

    def open(self) -> None:
        waiters, self._waiters = self._waiters, None
        for waiter in waiters or ():
            if not waiter.done():
                waiter.set_result(None)
