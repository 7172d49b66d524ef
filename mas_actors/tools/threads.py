"""Threads for synchronous tools.

They are the engine's own, so that tools cannot starve the host of its. They are daemons, so that a
tool which hangs cannot keep the process alive, as one in the standard executor would.
"""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from mas_actors.surroundings import SURROUNDINGS

MOST_CALLS = 256
IDLE_SECONDS = 10


class Threads:
    def __init__(self) -> None:
        self._room = asyncio.Semaphore(MOST_CALLS)
        self._jobs: SimpleQueue[Callable[[], Callable[[], object]]] = SimpleQueue()
        self._counting = threading.Lock()
        self._idle = 0

    async def run(self, function: Callable[[], Any]) -> Any:
        """If this is cancelled, the function goes on, and no longer counts toward the limit."""
        if not SURROUNDINGS.get().has_tool_threads:
            return await asyncio.to_thread(function)
        async with self._room:
            outcome = asyncio.get_running_loop().create_future()
            if not self._take_idle():
                threading.Thread(target=self._work, name="mas-actors tool", daemon=True).start()
            self._jobs.put(partial(copy_context().run, _call, function, outcome))
            value, error = await outcome
        try:
            if error:
                raise error
            return value
        finally:
            del error, outcome  # The traceback keeps this frame, and a cycle would keep both.

    def _take_idle(self) -> bool:
        with self._counting:
            has_one = self._idle > 0
            self._idle -= has_one
            return has_one

    def _work(self) -> None:
        while True:
            try:
                report = self._jobs.get(timeout=IDLE_SECONDS)()
            except Empty:
                if self._take_idle():
                    return
                continue
            # Before the loop hears, so that the caller's next call finds this thread.
            with self._counting:
                self._idle += 1
            with suppress(RuntimeError):  # The loop has closed.
                report()
            del report


def _call(function: Callable[[], Any], outcome: "asyncio.Future[Any]") -> Callable[[], object]:
    """Returns what tells the loop. An error goes as a value, since a future refuses some."""
    call_soon = outcome.get_loop().call_soon_threadsafe
    try:
        return partial(call_soon, _settle, outcome, (function(), None))
    except BaseException as error:
        return partial(call_soon, _settle, outcome, (None, error))
    finally:
        del outcome  # Nor may this frame lead back to the error.


def _settle(outcome: "asyncio.Future[Any]", result: tuple[Any, BaseException | None]) -> None:
    if not outcome.done():
        outcome.set_result(result)
