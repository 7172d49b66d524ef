"""A run, as its caller holds it."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Iterator
from math import inf
from typing import Any, Generic, TypeVar, cast

from mas_actors import errors
from mas_actors.actors.run import CANCELLED, Ending, Stop
from mas_actors.dispatcher import ActiveRun, Dispatcher
from mas_actors.journal.events import Event, decode_page
from mas_actors.journal.watching import Watch
from mas_actors.surroundings import monotonic
from mas_actors.tools.conversion import to_python
from mas_compiler.values import Invalid
from mas_compiler.workflow import Workflow
from mas_stores import ENDED, WAITING, Conflict, Run, Unavailable

SHORTEST_PAUSE, LONGEST_PAUSE = 0.01, 0.25

_REPLY_ENDS = ("model.responded", "model.failed", "model.aborted")

Out = TypeVar("Out")


class RunHandle(Generic[Out]):
    """Cancelling an `await` on it leaves the run alone; `cancel` is what stops the run.

    A handle from `submit` only watches. Any other takes the run up whenever it can go on.
    Events up to `joined_after` are from before this handle did so. `is_new` is false where
    the call that gave the handle found the run there already.
    """

    __slots__ = ("_dispatcher", "_returns", "_takes_up", "active", "id", "is_new", "joined_after")

    def __init__(
        self,
        run_id: str,
        dispatcher: Dispatcher,
        active: ActiveRun | None = None,
        workflow: Workflow[Any, Out] | None = None,
        *,
        takes_up: bool = True,
        is_new: bool = False,
    ) -> None:
        self.id = run_id
        self.is_new = is_new
        self.joined_after = active.journal.first_seq - 1 if active else 0
        self._dispatcher = dispatcher
        self.active = active
        self._takes_up = takes_up
        self._returns = workflow.python.returns if workflow else Any

    async def result(self, *, through_waits: bool = True) -> Out:
        """Raises `RunFailed`, and without `through_waits`, `RunWaiting`."""
        output: Out = await self.plain_result(through_waits=through_waits)
        try:
            return output if self._returns is Any else cast(Out, to_python(output, self._returns))
        except Invalid as invalid:
            message = f"the run completed, but its class refuses its output: {invalid}"
            raise errors.RunFailed(errors.INVALID, message) from invalid

    async def plain_result(self, *, through_waits: bool = True) -> Any:
        """As `result`, in dicts and lists even if the workflow returns a class of its own."""
        ending = await self._ending(through_waits=through_waits)
        if ending.error:
            raise errors.RunFailed(**ending.error)
        return ending.output

    async def events(
        self, after: int = 0, *, follow: bool = True, patience: float = inf
    ) -> AsyncIterator[Event]:
        """Committed events in order, until the run ends or none has come for `patience` seconds.

        While this engine works on the run, `model.delta` events come between them, with the
        `seq` of the event before. A slow reader slows no run.
        """
        with self._dispatcher.watches.watch(self.id, wants_text=follow) as watch:
            pauses, give_up_at = _pauses(), monotonic() + patience
            while True:
                watch.has_changed = False
                try:
                    has_ended, news = await self._news(watch, after)
                    async for event in news:
                        for delta in watch.deltas(after) if event.kind in _REPLY_ENDS else ():
                            yield delta
                        yield event
                        after, pauses, give_up_at = event.seq, _pauses(), monotonic() + patience
                except Unavailable:
                    if not follow:
                        raise
                    await asyncio.sleep(LONGEST_PAUSE)
                    continue
                if not follow or has_ended or monotonic() > give_up_at:
                    return
                async for delta in watch.until_change(after, next(pauses)):
                    yield delta
                    give_up_at = monotonic() + patience

    async def cancel(self, *, wait: bool = True) -> bool:
        """Returns once the run has ended. False if it had ended already, and stays as it was."""
        dispatcher, run = self._dispatcher, await self._row()
        was_told = await dispatcher.store.request_cancel(run.key)
        dispatcher.tell_of_change(run)
        if was_told and (active := dispatcher.active.get(run.key)):
            active.actor.tell(Stop(CANCELLED))
        if was_told and wait:
            return (await RunHandle[Any](self.id, dispatcher)._ending()).status == "cancelled"
        if was_told:
            # It needs no tools, and there may be no worker for its workflow.
            run = await self._row()
            if run.status == "cancelling":
                await dispatcher.claim(run)
        return was_told

    async def _news(self, watch: Watch, after: int) -> tuple[bool, AsyncIterator[Event]]:
        """Whether the run has ended, and its events past `after`.

        Pages that this engine has just written need not be read back, unless some are missing.
        """
        archive, events = self._dispatcher.archive, list[Event]()
        while watch.pages:
            page = watch.pages.popleft()
            if page.seq == after + len(events) + 1:
                events += decode_page(page)[0]
        if events:
            # A failed run may have been resumed since, which only the store can tell.
            status = events[-1].kind == "execution.ended" and events[-1].data["status"]
            watch.has_changed |= status == "failed"
            return status in ("completed", "cancelled"), _each(map(archive.redacted, events))
        run = await self._row()
        return run.status in ENDED, archive.events(run, after)

    async def _ending(self, *, through_waits: bool = True) -> Ending:
        pauses = None
        while True:
            if self.active:
                if ending := await self._see_out(self.active):
                    return ending
                pauses = None
            pauses = pauses or _pauses()
            try:
                if ending := await self._look(next(pauses), through_waits=through_waits):
                    return ending
            except Unavailable:
                await asyncio.sleep(LONGEST_PAUSE)

    async def _look(self, pause: float, *, through_waits: bool) -> Ending | None:
        dispatcher, run = self._dispatcher, await self._row()
        if run.status in ENDED:
            return await self._dispatcher.archive.ending(run)
        until_due = inf if run.due_at is None else run.due_at - dispatcher.store.now()
        if until_due <= 0 or run.owner:
            self.active = await dispatcher.claim(run) if self._takes_up else None
        elif not through_waits:
            await self._raise_if_stuck(run)
        if not self.active:
            with dispatcher.watches.watch(run.id) as watch:
                await watch.wait(min(pause, until_due) if until_due > 0 else pause)
        return None

    async def _raise_if_stuck(self, run: Run) -> None:
        store = self._dispatcher.store
        blocker = await store.holder(run.exclusive) if run.exclusive else run
        if blocker and await self._needs_an_outsider(blocker):
            pending = await self._dispatcher.archive.pending(run)
            if pending and await self._row() == run:
                raise errors.RunWaiting(run.id, pending)

    async def _needs_an_outsider(self, run: Run) -> bool:
        """A timer of its own moves a run on. One in a race only limits the wait for a person."""
        if run.status not in (*WAITING, *ENDED) or run.status == "sleeping":
            return False
        waits = await self._dispatcher.store.waits.pending(run.key)
        is_asleep = any(wait.kind == "timer" and wait.race is None for wait in waits)
        return run.status in ENDED or not is_asleep

    async def _see_out(self, active: ActiveRun) -> Ending | None:
        if not active.is_over:
            await active.wait()
        self.active = None
        loss = active.journal.loss
        if loss and not isinstance(loss, Conflict):
            raise loss
        return active.ending if active.ending and active.ending.status in ENDED else None

    async def _row(self) -> Run:
        if self._dispatcher.is_closing:
            raise errors.Closed
        return await self._dispatcher.archive.whole_run(self.id)


async def _each(events: Iterable[Event]) -> AsyncIterator[Event]:
    for event in events:
        yield event


def _pauses() -> Iterator[float]:
    pause = SHORTEST_PAUSE
    while True:
        yield pause
        pause = min(1.5 * pause, LONGEST_PAUSE)
