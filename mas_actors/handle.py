"""A run, as its caller holds it."""

from collections.abc import AsyncIterator
from time import time
from typing import Any, Generic, TypeVar, cast

from mas_actors import errors
from mas_actors.actors.run import Ending, Stop
from mas_actors.dispatcher import ActiveRun, Dispatcher, closed
from mas_actors.journal.events import Event
from mas_actors.tools.conversion import to_python
from mas_compiler.values import Invalid
from mas_compiler.workflow import Workflow
from mas_stores import ENDED, WAITING, Conflict, Run, Store

LOOK_AGAIN_AFTER = 0.05

Out = TypeVar("Out")


class RunHandle(Generic[Out]):
    """Cancelling an `await` on it leaves the run alone; `cancel` is what stops the run.

    A handle from `submit` only watches. Any other takes the run up whenever it can go on.
    Events up to `joined_after` are from before this handle did so.
    """

    def __init__(
        self,
        run_id: str,
        dispatcher: Dispatcher,
        store: Store,
        active: ActiveRun | None = None,
        workflow: Workflow[Any, Out] | None = None,
        *,
        takes_up: bool = True,
    ) -> None:
        self.id = run_id
        self.joined_after = active.journal.first_seq - 1 if active else 0
        self._dispatcher = dispatcher
        self._archive = dispatcher.archive
        self._store = store
        self._active = active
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

    async def events(self, after: int = 0, *, follow: bool = True) -> AsyncIterator[Event]:
        """Committed events in order, until the run ends. A slow reader slows no run."""
        while True:
            run = await self._row()
            async for event in self._archive.events(run, after):
                after = event.seq
                yield event
            if not follow or run.status in ENDED:
                return
            await self._dispatcher.next_change(run.key, LOOK_AGAIN_AFTER)

    async def cancel(self) -> None:
        """Returns once the run has ended. One that had ended already stays as it was."""
        run = await self._row()
        await self._store.request_cancel(run.key, time())
        if active := self._dispatcher.active.get(run.key):
            active.actor.tell(Stop("cancel"))
        await RunHandle[Any](self.id, self._dispatcher, self._store, active)._ending()

    async def _ending(self, *, through_waits: bool = True) -> Ending:
        while True:
            if self._active and (ending := await self._see_out(self._active)):
                return ending
            run = await self._row()
            if run.status in ENDED:
                if ending := await self._archive.ending(run):
                    return ending
            elif run.status in WAITING:
                if not through_waits and (pending := await self._archive.pending(run)):
                    raise errors.RunWaiting(run.id, pending)
            elif self._takes_up:
                self._active = await self._dispatcher.claim(run)
            if not self._active:
                await self._dispatcher.next_change(run.key, LOOK_AGAIN_AFTER)

    async def _see_out(self, active: ActiveRun) -> Ending | None:
        await active.wait()
        self._active = None
        loss = active.journal.loss
        if loss and not isinstance(loss, Conflict):
            raise loss
        return active.ending if active.ending and active.ending.status in ENDED else None

    async def _row(self) -> Run:
        if self._dispatcher.is_closing:
            raise closed()
        return await self._archive.run(self.id)
