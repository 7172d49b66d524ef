"""The supervisor of all runs in one engine: it claims them, starts them and sees them out."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from mas_actors import errors
from mas_actors.actors.run import Ending, RunActor, Stop, Walk, root_scope
from mas_actors.actors.scope import Host, RunState
from mas_actors.archive import Archive
from mas_actors.binding import Binder, Bindings
from mas_actors.claims import Claim, Keys, reclaim, record_creation
from mas_actors.journal.journal import Journal
from mas_actors.journal.writer import JournalWriter
from mas_actors.latch import Latch
from mas_compiler.ir.limits import Caps
from mas_compiler.values import Value
from mas_compiler.workflow import Workflow
from mas_stores import Presence, Run, StoreError

logger = logging.getLogger("mas_actors")

PATROL_EVERY = 0.5
MAX_SERVED_RUNS = 256


class ActiveRun:
    """A run while this engine has it. `ending` stays `None` if its claim was lost."""

    __slots__ = ("_over", "actor", "ending", "is_over", "journal")

    def __init__(self, actor: RunActor) -> None:
        self.actor = actor
        self.journal = actor.run.journal
        self.ending: Ending | None = None
        self.is_over = False
        self._over = Latch()

    async def wait(self) -> None:
        if not self.is_over:
            await self._over.wait()

    def finish(self, ending: Ending | None) -> None:
        self.ending, self.is_over = ending, True
        self._over.open()


class Dispatcher:
    def __init__(
        self,
        host: Host,
        binder: Binder,
        ceilings: Caps,
        served: Mapping[str, Workflow[Any, Any]],
    ) -> None:
        self.archive = Archive(host.store)
        self.writer = JournalWriter(host.store, self._on_commit)
        self.active: dict[int, ActiveRun] = {}
        self.deployed = dict(served)
        self.is_closing = False
        self._host = host
        self._store = host.store
        self._binder = binder
        self._ceilings = ceilings
        self._served = served
        self._keys = Keys()
        self._actors: dict[Any, None] = {}
        self._presence: Presence | None = None
        self._announcing = asyncio.Lock()
        self._watchers: dict[int, Latch] = {}
        self._passed_over: set[int] = set()

    async def owner(self) -> str:
        """Announced only when first needed, so that a reader leaves no trace."""
        if self._presence is None:
            async with self._announcing:
                self._presence = self._presence or await self._store.announce()
        return self._presence.id

    def create(
        self, workflow: Workflow[Any, Any], run_id: str, given: Value, owner: str
    ) -> ActiveRun:
        bindings = self._binder.bind(workflow, workflow.python)
        self.deployed[workflow.name] = workflow
        journal = self._new_journal(self._keys.next())
        program = self.archive.program(workflow)
        nonce = record_creation(journal, run_id, workflow.name, program, given, owner)
        state = RunState(run_id, nonce, journal, self._host, bindings)
        return self._launch(Claim(state, Walk(workflow.plan, given, 0)))

    def enqueue(self, workflow: Workflow[Any, Any], run_id: str, given: Value) -> Journal:
        journal = self._new_journal(self._keys.next())
        record_creation(journal, run_id, workflow.name, self.archive.program(workflow), given, None)
        return journal

    async def claim(
        self, run: Run, top_up: Caps | None = None, stop: Stop | None = None
    ) -> ActiveRun | None:
        """`None` if a live process has the run. With `stop`, nothing of it is called."""
        owner = await self.owner()
        if run.key in self.active or (run.owner != owner and await self.archive.is_owned(run)):
            return self.active.get(run.key)
        stored = await self.archive.workflow(run)
        deployed = self.deployed.get(run.workflow, stored)
        workflow = deployed if deployed.version == run.version else stored
        stop = Stop("cancel") if run.status == "cancelling" else stop
        bindings = Bindings() if stop else self._binder.bind(workflow, deployed.python)
        journal = self._new_journal(run.key)
        claim = await reclaim(
            run, journal, workflow.plan, bindings, self._host, owner, top_up or {}
        )
        if claim is None or run.key in self.active:
            return self.active.get(run.key)
        active = self._launch(claim)
        if stop:
            active.actor.tell(stop)
        return active

    async def next_change(self, key: int, timeout: float) -> None:
        """Returns at once when this engine changes the run; others are found by looking again."""
        watcher = self._watchers.setdefault(key, Latch())
        with suppress(TimeoutError):
            await asyncio.wait_for(watcher.wait(), timeout)
        self._on_commit(key)

    async def patrol(self) -> None:
        """Delivers what outsiders have told our runs, and takes up runs that we serve."""
        while True:
            try:
                await self._deliver_notices()
                await self._take_up_runs()
                await self._store.changed(PATROL_EVERY)
            except StoreError as error:
                logger.warning("%s; trying again", error)
                await asyncio.sleep(PATROL_EVERY)

    async def drain(self, patience: float) -> None:
        """Releases every run, and waits for their last commits for as long as is reasonable."""
        self.is_closing = True
        for active in self.active.values():
            active.actor.tell(Stop("release"))
        if tasks := [active.actor.task for active in self.active.values()]:
            await asyncio.wait(tasks, timeout=patience)

    async def close(self) -> None:
        """After the writer has stopped. What is left ends as in a crash, and is recovered so."""
        tasks = [active.actor.task for active in self.active.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        if self._presence:
            self._presence.end()

    def _new_journal(self, key: int) -> Journal:
        return Journal(key, self.writer.post)

    def _launch(self, claim: Claim) -> ActiveRun:
        if self.is_closing:
            raise closed()
        actor = RunActor(root_scope(claim.state, claim.walk.plan, self._ceilings, self._actors))
        self.active[claim.state.journal.key] = active = ActiveRun(actor)
        actor.start(claim.walk).add_done_callback(lambda task: self._on_end(active, task))
        return active

    def _on_end(self, active: ActiveRun, task: "asyncio.Task[Ending | None]") -> None:
        del self.active[active.journal.key], self._actors[active.actor]
        active.finish(None if task.cancelled() else task.result())

    def _on_commit(self, key: int) -> None:
        if watcher := self._watchers.pop(key, None):
            watcher.open()

    async def _deliver_notices(self) -> None:
        if self.active and self._presence:
            for run in await self._store.notified(self._presence.id):
                if run.status == "cancelling" and (active := self.active.get(run.key)):
                    active.actor.tell(Stop("cancel"))

    async def _take_up_runs(self) -> None:
        if not self._served:
            return
        gone = [o for o in await self._store.owners() if not await self._store.is_present(o)]
        for owner in (*gone, None):
            after = 0
            while not self.is_closing and (room := MAX_SERVED_RUNS - len(self.active)) > 0:
                runs = await self._store.workable(owner, list(self._served), after, room)
                if not runs:
                    break
                after = runs[-1].key
                for run in runs:
                    await self._take_up(run)

    async def _take_up(self, run: Run) -> None:
        try:
            if run.key not in self._passed_over:
                await self.claim(run)
        except errors.Refused as refusal:
            self._passed_over.add(run.key)
            logger.warning("run %s is left for another worker: %s", run.id, refusal)


def closed() -> errors.Refused:
    message = "the engine is not open; use it inside `async with Engine(…) as engine`"
    return errors.Refused(errors.WRONG_STATUS, message)
