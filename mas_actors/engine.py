"""The engine that a host embeds."""

import asyncio
import os
import sys
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import AbstractContextManager, AsyncExitStack, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypeVar

from mas_actors import errors
from mas_actors.actors.run import RunActor
from mas_actors.actors.scope import Host
from mas_actors.archive import Archive
from mas_actors.binding import Binder
from mas_actors.collector import collecting_less_often
from mas_actors.dispatcher import ActiveRun, Dispatcher
from mas_actors.fork.origin import Origin
from mas_actors.handle import RunHandle
from mas_actors.identity import Identity
from mas_actors.journal.journal import Journal
from mas_actors.journal.watching import Watches
from mas_actors.journal.writer import MOST_RUNS_IN_BATCH
from mas_actors.latch import Latch
from mas_actors.logs import logger
from mas_actors.models.adapters import MessageAdapter
from mas_actors.models.binder import ModelBinder
from mas_actors.models.messages import ModelClient
from mas_actors.models.simulated import Scripts
from mas_actors.operations import NOTHING, Operations
from mas_actors.redaction import Redact
from mas_actors.submission import (
    GivenLimits,
    add_labels,
    admit,
    ceilings,
    check_run_id,
    check_same,
)
from mas_actors.telemetry.observer import Telemetry
from mas_actors.tools.binder import McpServers, ToolBinder
from mas_actors.worker import Worker
from mas_compiler.workflow import Workflow
from mas_stores import DEFAULT_LEASE, ENDED, Conflict, Run, Store, Unavailable

if TYPE_CHECKING:
    from opentelemetry.metrics import MeterProvider
    from opentelemetry.trace import TracerProvider
    from starlette.types import ASGIApp

    from mas_compiler.registry import Catalog, Registry

# How long, beyond the grace period, a closing engine waits for its runs' last commits.
LAST_COMMITS = 10.0
RESTART_AFTER = 1.0

In = TypeVar("In")
Out = TypeVar("Out")
Labels = Mapping[str, str] | None


class Engine(Operations):
    """Runs workflows durably. Leaving its `async with` releases unfinished runs for later.

    tools, providers, scripts, adapters: what workflows are bound to, by name
    mcp:        the path of an `mcpServers` file, or its content
    workflows:  it takes up their queued, due and orphaned runs, `max_active` at a time
    limits:     ceilings for every run
    registry, catalog: it refuses workflows that ask for more than these grant
    deps:       reaches tools as `ctx.deps`
    redact:     is given each payload's name and value, and returns what may be shown
    grace:      seconds that an effectful call has to finish, once it is told to stop
    lease:      seconds after which others take over its runs, if it freezes
    tracer_provider, meter_provider: in the place of OpenTelemetry's global ones
    trace_payloads: whether spans hold prompts, arguments and results
    """

    def __init__(
        self,
        database: str | os.PathLike[str] | Store,
        *,
        tools: Iterable[Callable[..., Any] | Workflow[Any, Any]] = (),
        mcp: McpServers | None = None,
        providers: Mapping[str, ModelClient] | None = None,
        scripts: Scripts | None = None,
        adapters: Iterable[MessageAdapter] = (),
        workflows: Iterable[Workflow[Any, Any]] = (),
        max_active: int = 256,
        limits: GivenLimits | None = None,
        registry: "Registry | None" = None,
        catalog: "Catalog | None" = None,
        deps: object = None,
        redact: Redact | None = None,
        grace: float = 5.0,
        lease: float = DEFAULT_LEASE,
        tracer_provider: "TracerProvider | None" = None,
        meter_provider: "MeterProvider | None" = None,
        trace_payloads: bool | None = None,
    ) -> None:
        if max_active < 1 or lease <= 0 or grace < 0:
            raise ValueError("`max_active` and `lease` must be above zero, and `grace` not below")
        grantors = [grantor for grantor in (registry, catalog) if grantor]
        self.workflows = _by_name(workflows)
        self._database = database
        self._ceilings = ceilings(limits, catalog.document.limits if catalog else None)
        self._resources = AsyncExitStack()
        offered, scripts = list(tools), {} if scripts is None else scripts
        self._binder = Binder(
            ToolBinder([given for given in offered if not isinstance(given, Workflow)], mcp),
            ModelBinder(providers or {}, scripts, adapters, self._ceilings, self._resources),
            [given for given in offered if isinstance(given, Workflow)],
            grantors,
        )
        self._max_active = max_active
        self._deps = deps
        self._redact = redact
        self._grace = grace
        self._lease = lease
        self._glance: Latch | None = None
        # A crowd of new runs comes in as fast as it can be stored, and takes no memory before.
        self._starting = asyncio.Semaphore(MOST_RUNS_IN_BATCH)
        self._telemetry = Telemetry(tracer_provider, meter_provider, redact, trace_payloads)

    async def __aenter__(self) -> Self:
        if self._opened:
            raise errors.Refused(errors.WRONG_STATUS, "an engine is opened once; make another")
        async with AsyncExitStack() as stack:
            stack.enter_context(collecting_less_often())
            await stack.enter_async_context(self._resources)
            await self._binder.tools.open(self._resources)
            for workflow in self.workflows.values():
                await _prepare(workflow)
                self._binder.bind(workflow, workflow.python)
            store = self._database
            if not isinstance(store, Store):
                store = await Store.open(store, self._lease)
                stack.push_async_callback(store.close)
            # A hook cannot judge text that it sees only in pieces.
            host = Host(store, self._grace, self._deps, Watches(shows_text=self._redact is None))
            archive = Archive(store, self._redact)
            identity = Identity(store, self._lease)
            dispatcher = Dispatcher(
                host, archive, identity, self._binder, self._ceilings, self._telemetry
            )
            dispatcher.served |= self.workflows
            stack.push_async_callback(dispatcher.close)
            # In a task of its own, the group neither wraps the host's exceptions nor minds
            # which task leaves the `async with`.
            worker = Worker(dispatcher, list(self.workflows), self._max_active)
            stack.push_async_callback(_stop, asyncio.create_task(_supervise(dispatcher, worker)))
            stack.push_async_callback(dispatcher.release_all, 0, self._grace + LAST_COMMITS)
            self._opened, self._closing = dispatcher, stack.pop_all()
        return self

    async def __aexit__(self, *exception: object) -> None:
        # A host that is itself being cancelled still owes its runs their last commits.
        with _shielded():
            await self._closing.aclose()

    async def drain(self) -> None:
        """Releases every run, giving all calls in flight their grace, so no paid work is lost."""
        await self._dispatcher.release_all(self._grace, self._grace + LAST_COMMITS)

    async def run(
        self,
        workflow: Workflow[In, Out],
        input: In,
        *,
        run_id: str | None = None,
        labels: Labels = None,
        traceparent: str | None = None,
    ) -> Out:
        """The output. Raises `RunFailed`, or `RunWaiting` when only an outsider can go on."""
        handle = await self.start(
            workflow, input, run_id=run_id, labels=labels, traceparent=traceparent, keep=False
        )
        if handle.active:
            await handle.active.wait()  # Waiting from here holds less memory for each run.
        return await handle.result(through_waits=False)

    async def start(
        self,
        workflow: Workflow[In, Out],
        input: In,
        *,
        run_id: str | None = None,
        labels: Labels = None,
        traceparent: str | None = None,
        keep: bool = True,
    ) -> RunHandle[Out]:
        """Returns once the run is stored. The same id, name and input attach to that run.

        With `keep`, this engine wakes the run after each wait, even if nobody awaits it.
        """
        given_id, run_id = run_id, check_run_id(run_id)
        await _prepare(workflow)
        owner = await self._dispatcher.identity.vouch()
        home = self._home(owner, keep=keep)

        def create() -> ActiveRun | Journal:
            submission = admit(workflow, run_id, input, labels, traceparent)
            return self._dispatcher.create(submission, owner, home)

        is_stored = await self._is_seen_at_a_glance(given_id)
        if not is_stored and (begun := await self._begin(run_id, create)):
            return self._handle_of_new(run_id, begun, workflow)
        run = await self._attach(workflow, input, run_id, labels)
        return await self._continue(run, home, workflow)

    async def fork(
        self,
        source: str,
        *,
        workflow: Workflow[Any, Any] | None = None,
        input: Any = NOTHING,
        from_path: str | None = None,
        only_failed: bool = False,
        run_id: str | None = None,
        labels: Labels = None,
        traceparent: str | None = None,
        keep: bool = True,
    ) -> RunHandle[Any]:
        """Starts a run that reuses each of the source's calls that it would only make again.

        `workflow` and `input` default to the source's. It keeps all before `from_path` and nothing
        after; with `only_failed`, it keeps all that succeeded.
        """
        from mas_actors.fork.request import ForkRequest

        dispatcher, run_id = self._dispatcher, check_run_id(run_id)
        request = await ForkRequest.read(dispatcher, Origin(source, from_path, only_failed))
        workflow = request.workflow if workflow is None else workflow
        input = request.input if input is NOTHING else input
        await _prepare(workflow)
        owner = await dispatcher.identity.vouch()
        home = self._home(owner, keep=keep)

        def create() -> ActiveRun | Journal:
            submission = admit(workflow, run_id, input, labels, traceparent)
            return dispatcher.create(request.as_fork(submission), owner, home)

        if begun := await self._begin(run_id, create):
            return self._handle_of_new(run_id, begun, workflow)
        await request.check_made(run_id, workflow)
        run = await self._attach(workflow, input, run_id, labels)
        return await self._continue(run, home, workflow)

    async def submit(
        self,
        workflow: Workflow[In, Out],
        input: In,
        *,
        run_id: str | None = None,
        labels: Labels = None,
        traceparent: str | None = None,
    ) -> RunHandle[Out]:
        """Only queues the run, for a worker that has its tools."""
        dispatcher, run_id = self._dispatcher, check_run_id(run_id)
        await _prepare(workflow)
        begun = await self._begin(
            run_id, lambda: dispatcher.enqueue(admit(workflow, run_id, input, labels, traceparent))
        )
        if not begun:
            await self._attach(workflow, input, run_id, labels)
        dispatcher.stirred.set()
        return RunHandle(run_id, dispatcher, None, workflow, takes_up=False, is_new=bool(begun))

    async def resume(self, run_id: str, *, limits: GivenLimits | None = None) -> Any:
        """Continues an interrupted, answered or failed run, as `run` does. `limits` top it up."""
        handle = await self.restart(run_id, limits=limits, keep=False)
        return await handle.result(through_waits=False)

    async def restart(
        self, run_id: str, *, limits: GivenLimits | None = None, keep: bool = True
    ) -> RunHandle[Any]:
        """Is to `resume` as `start` is to `run`."""
        dispatcher = self._dispatcher
        run = await dispatcher.archive.whole_run(run_id)
        if run.status == "failed" and not await dispatcher.archive.pending(run):
            await dispatcher.bindings_for(run)  # What it lacks is said while nothing has changed.
        await self.requeue(run_id, limits=limits)
        home = self._home(await dispatcher.identity.vouch(), keep=keep)
        run = await dispatcher.archive.whole_run(run_id)
        return await self._continue(run, home, dispatcher.lender_of(run))

    def asgi(self, *, token: str | None) -> "ASGIApp":
        """The HTTP API for this engine's `workflows`. With no token, the host must guard it."""
        from mas_actors.server.app import make_app

        return make_app(self, token)

    def actors(self) -> list[RunActor]:
        """The runs at work in this engine. Each actor lists its `children`."""
        return [active.actor for active in self._dispatcher.active.values()]

    def _handle_of_new(
        self, run_id: str, begun: ActiveRun | Journal, workflow: Workflow[Any, Out]
    ) -> RunHandle[Out]:
        active = begun if isinstance(begun, ActiveRun) else None
        return RunHandle(run_id, self._dispatcher, active, workflow, is_new=True)

    def _home(self, owner: str, *, keep: bool) -> str | None:
        self._dispatcher.has_adopted |= keep
        return owner if keep else None

    async def _is_seen_at_a_glance(self, run_id: str | None) -> bool:
        """An idle engine looks first: a read is far cheaper than a new run that collides.

        A busy one would pay for a read with every run.
        """
        if self._glance:
            await self._glance.wait()  # So that runs are made in the order of their calls.
            return False
        if run_id is None or self._dispatcher.active:
            return False
        self._glance = glance = Latch()
        try:
            return await self._dispatcher.store.run(run_id) is not None
        except Unavailable:
            return False
        finally:
            self._glance = None
            glance.open()

    async def _begin(
        self, run_id: str, create: Callable[[], ActiveRun | Journal]
    ) -> ActiveRun | Journal | None:
        """Returns once the new run is stored, or with `None` if its id is another's."""
        store = self._dispatcher.store
        while True:
            try:
                async with self._starting:
                    begun = create()
                    journal = begun.journal if isinstance(begun, ActiveRun) else begun
                    if await _is_stored(journal):
                        return begun
            except errors.Refused:
                # A stored run is judged by its own version, which may need less than this one.
                if await store.run(run_id):
                    return None
                raise
            self._dispatcher.forget_lender(journal.key)
            if await store.run(run_id):
                return None
            # Only its key was taken, by another process in the same microsecond.

    async def _attach(
        self, workflow: Workflow[Any, Any], given: Any, run_id: str, labels: Labels
    ) -> Run:
        archive = self._dispatcher.archive
        run = await archive.whole_run(run_id)
        archive.remember(workflow)  # If it is the stored one, that needs no compiling.
        check_same(run, await archive.workflow(run), await archive.input(run), workflow, given)
        if labels is not None:
            await add_labels(self._dispatcher.store, run, labels)
        return run

    async def _continue(
        self, run: Run, home: str | None, workflow: Workflow[Any, Any] | None
    ) -> RunHandle[Any]:
        dispatcher, active = self._dispatcher, None
        if workflow and run.status not in ("completed", "cancelled"):
            dispatcher.lend(run.key, workflow)
        is_due = run.due_at is not None and run.due_at <= dispatcher.store.now()
        if run.status not in ENDED and (is_due or run.owner):
            active = await dispatcher.claim(run)
        if home and run.status not in ENDED:
            await dispatcher.store.claims.adopt(run.key, home)
            dispatcher.stirred.set()
        if active:
            await _is_stored(active.journal)
        return RunHandle(run.id, dispatcher, active, workflow)


async def _prepare(workflow: Workflow[Any, Any]) -> None:
    if not isinstance(workflow, Workflow):
        raise TypeError(f"expected a workflow, got {workflow!r}; for a file, pass load(path)")
    if workflow.is_slow_to_prepare:
        await asyncio.to_thread(workflow.prepared)


def _shielded() -> AbstractContextManager[object]:
    """From anyio's cancel scopes, which a host that has not imported it cannot be in."""
    if "anyio" not in sys.modules:
        return nullcontext()
    import anyio

    return anyio.CancelScope(shield=True)


def _by_name(workflows: Iterable[Workflow[Any, Any]]) -> dict[str, Workflow[Any, Any]]:
    named: dict[str, Workflow[Any, Any]] = {}
    for workflow in workflows:
        if named.setdefault(workflow.name, workflow).version != workflow.version:
            message = f"two workflows are named `{workflow.name}`; old runs need only the newer"
            raise errors.Refused(errors.IMMUTABLE, message)
    return named


async def _supervise(dispatcher: Dispatcher, worker: Worker) -> None:
    take_stock = partial(dispatcher.telemetry.take_stock, dispatcher.store)
    duties = worker.work, worker.listen, worker.patrol, worker.keep_lease, take_stock
    async with asyncio.TaskGroup() as group:
        group.create_task(dispatcher.writer.run())
        for duty in duties:
            group.create_task(_restarting(duty))


async def _restarting(duty: Callable[[], Awaitable[None]]) -> None:
    """A passing fault in one duty must not take the writer, and so every run, down with it."""
    while True:
        try:
            await duty()
        except Exception:
            logger.exception("the worker met a fault, and goes on")
            await asyncio.sleep(RESTART_AFTER)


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
