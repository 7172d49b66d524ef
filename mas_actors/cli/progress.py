"""Follows a run in the foreground: its events as they are committed, and signals to stop."""

import asyncio
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from mas_actors.cli.rendering import describe_event
from mas_actors.cli.terminal import tell
from mas_actors.engine import Engine
from mas_actors.handle import RunHandle


class Interrupted(Exception):
    def __init__(self, run_id: str) -> None:
        self.run_id = run_id


async def follow(
    engine: Engine, begin: Callable[[Engine], Awaitable[RunHandle[Any]]], *, quiet: bool
) -> Any:
    task = asyncio.current_task()
    assert task
    # A deploy's SIGTERM releases the run as Ctrl-C does. Windows has no such handlers.
    with suppress(NotImplementedError):
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    handle = await begin(engine)
    try:
        if quiet:
            return await handle.plain_result(through_waits=False)
        return await _with_progress(handle)
    except asyncio.CancelledError:
        task.uncancel()
        raise Interrupted(handle.id) from None


async def _with_progress(handle: RunHandle[Any]) -> Any:
    shown = handle.joined_after

    async def report(*, follow: bool) -> None:
        nonlocal shown
        async for event in handle.events(shown, follow=follow):
            shown = event.seq
            tell(describe_event(event))

    tell(f"run {handle.id}")
    reporter = asyncio.create_task(report(follow=True))
    try:
        return await handle.plain_result(through_waits=False)
    finally:
        reporter.cancel()
        await asyncio.gather(reporter, return_exceptions=True)
        await report(follow=False)
