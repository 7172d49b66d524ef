"""Simulated processes. Each has an event loop of its own, and they take turns under one clock."""

import asyncio
import selectors
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from math import inf
from typing import Any

EPOCH = 1_800_000_000.0
# What one turn of an event loop takes, so that time passes even for one that is never idle.
TURN = 1e-6
MOST_TURNS_TO_END = 100


class Stalled(BaseException):
    """It passes through the engine, as nothing in there can help."""


class Scheduler:
    """The process that has been due for longest goes on until it has to wait."""

    def __init__(self) -> None:
        self.now = 0.0
        self.turns_left = inf
        self.processes: list[Process] = []
        self.errors: list[str] = []

    def time(self) -> float:
        return EPOCH + self.now

    def monotonic(self) -> float:
        return self.now

    def run_until(self, is_done: Callable[[], bool]) -> None:
        while not is_done():
            process = min(self.processes, key=Process.due_at)
            if process.due_at() == inf:
                raise Stalled
            self.now = max(self.now, process.due_at())
            process.run_forever()

    def close(self) -> None:
        self.turns_left = inf
        for process in self.processes:
            process.dispose()


class Process(asyncio.SelectorEventLoop):
    """`after_step` is called after each step of each task, in that task's context."""

    def __init__(self, scheduler: Scheduler) -> None:
        self.frozen_until = 0.0
        self.after_step: Callable[[], None] | None = None
        self._scheduler = scheduler
        self._wakes_at = scheduler.now
        super().__init__(_Idling(self._idle))
        self.set_exception_handler(self._note_error)
        scheduler.processes.append(self)

    def time(self) -> float:
        return self._scheduler.now

    def due_at(self) -> float:
        return max(self._wakes_at, self.frozen_until)

    def wake(self) -> None:
        """Another process has given it something to do."""
        self._wakes_at = self.time()

    def halt(self, seconds: float) -> None:
        self.frozen_until = self.time() + seconds
        self.stop()

    async def freeze(self, seconds: float) -> None:
        self.halt(seconds)
        await asyncio.sleep(0)

    def call_soon(self, callback: Any, *args: Any, context: Any = None) -> asyncio.Handle:  # type: ignore[override]
        if self.after_step:
            return super().call_soon(self._step, callback, *args, context=context)
        return super().call_soon(callback, *args, context=context)

    def run_in_executor(self, executor: Any, func: Any, *args: Any) -> "asyncio.Future[Any]":  # type: ignore[override]
        """Everything stands still while a thread works, or no run could be replayed."""
        with ThreadPoolExecutor(1) as pool:
            done = pool.submit(copy_context().run, func, *args)
        return asyncio.wrap_future(done, loop=self)

    def dispose(self) -> None:
        """Unwinds the tasks that a crash or a stall has left."""
        self.after_step = None
        self.set_exception_handler(lambda *_: None)
        for _ in range(MOST_TURNS_TO_END):
            if not (tasks := asyncio.all_tasks(self)):
                break
            for task in tasks:
                task.cancel()
            self.run_forever()
        self.close()

    def _step(self, callback: Callable[..., object], *args: object) -> None:
        callback(*args)
        if self.after_step:
            self.after_step()

    def _idle(self, seconds: float | None) -> None:
        scheduler = self._scheduler
        scheduler.turns_left -= 1
        if scheduler.turns_left < 0:
            raise Stalled
        self._wakes_at = inf if seconds is None else scheduler.now + seconds
        if seconds == 0:
            scheduler.now += TURN
        else:
            self.stop()

    def _note_error(self, loop: object, context: dict[str, Any]) -> None:
        self._scheduler.errors.append(f"{context['message']}: {context.get('exception')!r}")


class _Idling(selectors.SelectSelector):
    """Tells how long the loop would wait, in place of waiting."""

    def __init__(self, on_idle: Callable[[float | None], None]) -> None:
        super().__init__()
        self._on_idle = on_idle

    def register(self, fileobj: Any, events: int, data: Any = None) -> selectors.SelectorKey:
        if self.get_map():  # The first is the loop's own.
            raise RuntimeError("a simulation cannot wait for a socket or a pipe; use a stand-in")
        return super().register(fileobj, events, data)

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        self._on_idle(timeout)
        return []
