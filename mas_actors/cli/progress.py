"""Follows a run in the foreground: its progress, and being interrupted."""

import asyncio
import os
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

from mas_actors.cli.rendering import describe_event, describe_saved, describe_totals
from mas_actors.cli.terminal import tell
from mas_actors.engine import Engine
from mas_actors.fork.origin import LABEL
from mas_actors.handle import RunHandle
from mas_actors.journal.events import Event
from mas_actors.views import RunView, Saved

Begin: TypeAlias = Callable[[Engine], Awaitable[RunHandle[Any]]]


class Interrupted(Exception):
    def __init__(self, run_id: str) -> None:
        self.run_id = run_id


async def follow(engine: Engine, begin: Begin, *, quiet: bool) -> Any:
    if not quiet and _can_redraw():
        return await _with_tree(engine, begin)
    handle = await begin(engine)
    with _interruptible(handle):
        if quiet:
            return await handle.plain_result(through_waits=False)
        if not (handle.is_new or handle.active) and await engine.status(handle.id) == "completed":
            # Its old events would look as if its tools were called again.
            tell(f"run {handle.id} has completed already")
            return await handle.plain_result()
        return await _with_lines(engine, handle)


@contextmanager
def _interruptible(handle: RunHandle[Any]) -> Iterator[None]:
    try:
        yield
    except asyncio.CancelledError:
        task = asyncio.current_task()
        assert task
        task.uncancel()
        raise Interrupted(handle.id) from None


async def _with_lines(engine: Engine, handle: RunHandle[Any]) -> Any:
    shown = handle.joined_after

    def report(event: Event) -> None:
        nonlocal shown
        if event.seq > shown:  # A token delta repeats a number.
            shown = event.seq
            tell(describe_event(event))

    tell(f"run {handle.id}")
    try:
        return await _watching(handle, shown, report)
    finally:
        async for event in handle.events(shown, follow=False):
            report(event)
        _tell_of_reuse(await engine.show(handle.id, attempts=False))


async def _with_tree(engine: Engine, begin: Begin) -> Any:
    from mas_actors.cli.live import live_tree
    from mas_actors.cli.tree import print_tree

    handle = None
    try:
        # Before the run begins, as its first tool may print at once.
        with live_tree() as tree:
            handle = await begin(engine)
            with _interruptible(handle):
                tell(f"run {handle.id}")
                tree.caps = (await engine.show(handle.id, attempts=False)).caps
                return await _watching(handle, 0, tree.add)
    finally:
        if handle:
            view = await engine.show(handle.id)
            print_tree(view, sys.stderr)
            tell(describe_totals(view))
            _tell_of_reuse(view)


def _tell_of_reuse(view: RunView) -> None:
    if source := view.labels.get(LABEL):
        tell(f"reused from {source}: {describe_saved(view.spend.saved or Saved())}")


async def _watching(handle: RunHandle[Any], after: int, see: Callable[[Event], None]) -> Any:
    async def watch() -> None:
        async for event in handle.events(after, follow=True):
            see(event)

    watcher = asyncio.create_task(watch())
    try:
        return await handle.plain_result(through_waits=False)
    finally:
        watcher.cancel()
        await asyncio.gather(watcher, return_exceptions=True)


def _can_redraw() -> bool:
    """Overhearing what tools print takes `select` on a pipe, which Windows lacks."""
    is_capable = os.name == "posix" and os.environ.get("TERM", "") not in ("dumb", "unknown")
    return is_capable and sys.stderr.isatty()
