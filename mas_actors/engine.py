"""The engine that a host embeds."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Any, Final, Self, TypeVar

import anyio

from mas_actors import errors, resolution
from mas_actors.actors.run import RunActor, Stop
from mas_actors.actors.scope import Host
from mas_actors.binding import Binder
from mas_actors.dispatcher import ActiveRun, Dispatcher, closed
from mas_actors.handle import RunHandle
from mas_actors.journal.events import Event
from mas_actors.journal.journal import Journal
from mas_actors.models.adapters import MessageAdapter
from mas_actors.models.messages import ModelClient
from mas_actors.models.simulated import Scripts
from mas_actors.submission import (
    GivenLimits,
    admit,
    ceilings,
    check_run_id,
    check_same,
    read_limits,
)
from mas_actors.views import RunSummary, RunView
from mas_compiler.workflow import Workflow
from mas_stores import ENDED, WAITING, Conflict, Run, Status, Store

if TYPE_CHECKING:
    from mas_compiler.registry import Catalog, Registry

NOTHING: Final[Any] = object()

# How long, beyond the grace period, a closing engine waits for its runs' last commits.
LAST_COMMITS = 10.0

In = TypeVar("In")
Out = TypeVar("Out")


class Engine:
    """Runs workflows durably. Leaving its `async with` releases unfinished runs for later.

    `tools`, `providers`, `scripts` and `adapters` are what workflows are bound to, by name.
    A `registry` or `catalog` refuses workflows that ask for more than it grants.
    `limits` are ceilings for every run. With `workflows`, it also takes up their queued and
    orphaned runs. `deps` reaches tools as `ctx.deps`. An effectful call that is told to stop
    has `grace` seconds to finish before it becomes uncertain.
    """

    def __init__(
        self,
        database: str | os.PathLike[str] | Store,
        *,
        tools: Iterable[Callable[..., Any]] = (),
        providers: Mapping[str, ModelClient] | None = None,
        scripts: Scripts | None = None,
        adapters: Iterable[MessageAdapter] = (),
        workflows: Iterable[Workflow[Any, Any]] = (),
        limits: GivenLimits | None = None,
        registry: "Registry | None" = None,
        catalog: "Catalog | None" = None,
        deps: object = None,
        grace: float = 5.0,
    ) -> None:
        self._database = database
        self._binder = Binder(
            tools, providers or {}, scripts or {}, adapters, filter(None, (registry, catalog))
        )
        self._served = {workflow.name: workflow for workflow in workflows}
        self._ceilings = ceilings(limits, catalog.document.limits if catalog else None)
        self._deps = deps
        self._grace = grace
        self._opened: Dispatcher | None = None

    async def __aenter__(self) -> Self:
        if self._opened:
            raise errors.Refused(errors.WRONG_STATUS, "an engine is opened once; make another")
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(self._binder.resources)
            for workflow in self._served.values():
                self._binder.bind(workflow, workflow.python)
            if isinstance(self._database, Store):
                self._store = self._database
            else:
                self._store = await Store.open(self._database)
                stack.push_async_callback(self._store.close)
            host = Host(self._store, self._grace, self._deps)
            self._opened = dispatcher = Dispatcher(host, self._binder, self._ceilings, self._served)
            stack.push_async_callback(dispatcher.close)
            # In a task of its own, the group neither wraps the host's exceptions nor minds
            # which task leaves the `async with`.
            stack.push_async_callback(_stop, asyncio.create_task(_supervise(dispatcher)))
            stack.push_async_callback(dispatcher.drain, self._grace + LAST_COMMITS)
            self._closing = stack.pop_all()
        return self

    async def __aexit__(self, *exception: object) -> None:
        # A host that is itself being cancelled still owes its runs their last commits.
        with anyio.CancelScope(shield=True):
            await self._closing.aclose()

    async def run(
        self, workflow: Workflow[In, Out], input: In, *, run_id: str | None = None
    ) -> Out:
        """The output. Raises `RunFailed`, or `RunWaiting` when only an outsider can go on."""
        handle = await self.start(workflow, input, run_id=run_id)
        return await handle.result(through_waits=False)

    async def start(
        self, workflow: Workflow[In, Out], input: In, *, run_id: str | None = None
    ) -> RunHandle[Out]:
        """Returns once the run is stored. The same id, name and input attach to that run."""
        dispatcher, run_id = self._dispatcher, check_run_id(run_id)
        owner = await dispatcher.owner()
        try:
            active = dispatcher.create(workflow, run_id, admit(workflow, run_id, input), owner)
        except errors.Refused:
            # A stored run is judged by its own version, which may need less than this one.
            if not await dispatcher.archive.find(run_id):
                raise
        else:
            if await _is_stored(active.journal):
                return self._handle(run_id, active, workflow)
        run = await self._attach(workflow, input, run_id)
        dispatcher.deployed[workflow.name] = workflow
        can_go_on = run.status not in (*ENDED, *WAITING)
        return self._handle(run_id, await dispatcher.claim(run) if can_go_on else None, workflow)

    async def submit(
        self, workflow: Workflow[In, Out], input: In, *, run_id: str | None = None
    ) -> RunHandle[Out]:
        """Only queues the run, for a worker that has its tools."""
        dispatcher, run_id = self._dispatcher, check_run_id(run_id)
        journal = dispatcher.enqueue(workflow, run_id, admit(workflow, run_id, input))
        journal.flush()
        if not await _is_stored(journal):
            await self._attach(workflow, input, run_id)
        return RunHandle(run_id, dispatcher, self._store, None, workflow, takes_up=False)

    async def resume(self, run_id: str, *, limits: GivenLimits | None = None) -> Any:
        """Continues an interrupted, answered or failed run, as `run` does. `limits` top it up."""
        return await (await self.restart(run_id, limits=limits)).result(through_waits=False)

    async def restart(self, run_id: str, *, limits: GivenLimits | None = None) -> RunHandle[Any]:
        """As `resume`, but returns a handle at once."""
        dispatcher, top_up = self._dispatcher, read_limits(limits)
        run = await dispatcher.archive.run(run_id)
        deployed = dispatcher.deployed.get(run.workflow)
        if run.status == "failed" and (pending := await dispatcher.archive.pending(run)):
            raise errors.RunWaiting(run_id, pending)
        if run.status in ("completed", "cancelled") or (run.status in WAITING and not top_up):
            return self._handle(run_id, None, deployed)
        active = await dispatcher.claim(run, top_up)
        if active:
            await _is_stored(active.journal)
        return self._handle(run_id, active, deployed)

    async def resolve(
        self,
        run_id: str,
        path: str | None = None,
        *,
        output: Any = NOTHING,
        retry: bool = False,
        fail: bool = False,
        force: bool = False,
    ) -> None:
        """Settles an uncertain call: it gave `output`, may be made again, or is to fail."""
        chosen: dict[resolution.Action, bool] = {
            "output": output is not NOTHING,
            "retry": retry,
            "fail": fail,
        }
        actions = [action for action, is_chosen in chosen.items() if is_chosen]
        if len(actions) != 1:
            raise TypeError("give exactly one of `output`, `retry` and `fail`")
        dispatcher = self._dispatcher
        run = await dispatcher.archive.run(run_id)
        # If its process died, nobody may yet have looked for what that left uncertain.
        is_orphan = run.owner and not await dispatcher.archive.is_owned(run)
        if is_orphan and (active := await dispatcher.claim(run, stop=Stop("release"))):
            await active.wait()
        workflow = await dispatcher.archive.workflow(run)
        await resolution.resolve(self._store, run, workflow, path, actions[0], output, force=force)

    async def cancel(self, run_id: str) -> None:
        await self._handle(run_id).cancel()

    async def show(self, run_id: str) -> RunView:
        archive = self._dispatcher.archive
        return await archive.view(await archive.run(run_id))

    async def workflow(self, run_id: str) -> Workflow[Any, Any]:
        """The workflow that is stored with a run."""
        archive = self._dispatcher.archive
        return await archive.workflow(await archive.run(run_id))

    async def runs(
        self, *, status: Status | None = None, workflow: str | None = None, limit: int = 100
    ) -> list[RunSummary]:
        """Newest first."""
        return await self._dispatcher.archive.summaries(status, workflow, limit)

    def events(self, run_id: str, *, after: int = 0, follow: bool = False) -> AsyncIterator[Event]:
        return self._handle(run_id).events(after, follow=follow)

    def actors(self) -> list[RunActor]:
        """The runs at work in this engine. Each actor lists its `children`."""
        return [active.actor for active in self._dispatcher.active.values()]

    @property
    def _dispatcher(self) -> Dispatcher:
        if self._opened is None or self._opened.is_closing:
            raise closed()
        return self._opened

    def _handle(
        self,
        run_id: str,
        active: ActiveRun | None = None,
        workflow: Workflow[Any, Any] | None = None,
    ) -> RunHandle[Any]:
        return RunHandle(run_id, self._dispatcher, self._store, active, workflow)

    async def _attach(self, workflow: Workflow[Any, Any], given: Any, run_id: str) -> Run:
        archive = self._dispatcher.archive
        run = await archive.run(run_id)
        check_same(run, await archive.workflow(run), await archive.input(run), workflow, given)
        return run


async def _supervise(dispatcher: Dispatcher) -> None:
    async with anyio.create_task_group() as group:
        group.start_soon(dispatcher.writer.run)
        group.start_soon(dispatcher.patrol)


async def _stop(task: "asyncio.Task[None]") -> None:
    task.cancel()
    await asyncio.wait([task])
    if not task.cancelled():
        task.result()


async def _is_stored(journal: Journal) -> bool:
    """Waits for the journal's first commit. False if another writer came first."""
    await journal.claim_settled()
    if journal.is_claimed or isinstance(journal.loss, Conflict):
        return journal.is_claimed
    raise journal.loss or AssertionError
