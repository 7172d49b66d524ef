"""The supervisor of all runs in one engine: it claims them, starts them and sees them out."""

import asyncio
import logging
from collections.abc import Callable
from typing import Any

from mas_actors import errors
from mas_actors.actors.inbox import Inbox
from mas_actors.actors.run import CANCELLED, Ending, RunActor, Stop, Walk
from mas_actors.actors.scope import Host, RunState
from mas_actors.archive import Archive
from mas_actors.binding import Binder, Bindings
from mas_actors.claims import Keys, reclaim, record_creation
from mas_actors.fork.origin import Origin
from mas_actors.identity import Identity
from mas_actors.journal.events import Event
from mas_actors.journal.journal import Journal
from mas_actors.journal.writer import JournalWriter
from mas_actors.latch import BARE_CONTEXT, Latch
from mas_actors.logs import RunLog, logger
from mas_actors.submission import Submission
from mas_actors.telemetry.observer import Telemetry
from mas_compiler.ir.limits import Caps
from mas_compiler.workflow import NOTHING_LENT, Workflow
from mas_stores import Creation, Run

# An older failed run of a workflow that is not served must be given its functions again.
MOST_FAILED_LENDERS = 1000


class ActiveRun:
    """A run while this engine has it. `ending` stays `None` if its claim was lost."""

    __slots__ = ("_on_end", "_over", "actor", "ending", "is_over", "journal")

    def __init__(self, actor: RunActor, on_end: Callable[["ActiveRun"], None]) -> None:
        self.actor = actor
        self.journal = actor.run.journal
        self.ending: Ending | None = None
        self.is_over = False
        self._on_end = on_end
        self._over = Latch()

    def wait(self) -> "asyncio.Future[None]":
        over = self._over.wait()
        if self.is_over:
            self._over.open()
        return over

    def __call__(self, task: "asyncio.Task[Ending | None]") -> None:
        """The actor's task has ended."""
        self.ending = None if task.cancelled() or task.exception() else task.result()
        self.is_over = True
        self._on_end(self)
        self._over.open()


class Dispatcher:
    """A run's Python functions come from the workflow that it was started with here, else from the
    `served` one of its name. Never from another caller's, which may act for someone else.

    `stirred` is set when this engine has done something that its worker should look at.
    """

    def __init__(
        self,
        host: Host,
        archive: Archive,
        identity: Identity,
        binder: Binder,
        ceilings: Caps,
        telemetry: Telemetry,
    ) -> None:
        self.store = host.store
        self.archive = archive
        self.identity = identity
        self.writer = JournalWriter(host.store, host.watches.tell_of_change, telemetry.count_commit)
        self.telemetry = telemetry
        self.watches = host.watches
        self.active: dict[int, ActiveRun] = {}
        self.served: dict[str, Workflow[Any, Any]] = {}
        self._lenders: dict[int, Workflow[Any, Any]] = {}
        self._failed: dict[int, None] = {}
        self.stirred = asyncio.Event()
        self.has_adopted = False
        self.is_closing = False
        self._host = host
        self._binder = binder
        self._ceilings = ceilings
        self._keys = Keys()
        # Bound once, and not for each run.
        self._post, self._see_out = self.writer.post, self._on_end

    def create(self, submission: Submission, owner: str, home: str | None) -> ActiveRun | Journal:
        """Starts a run at once, unless it has to wait for its exclusive key."""
        workflow = submission.workflow
        bindings = self._binder.bind(workflow, workflow.python)
        journal, created = self._record(submission, None if submission.exclusive else owner, home)
        self.lend(journal.key, workflow)
        if submission.exclusive:
            journal.flush()
            return journal
        journal.observer = self.telemetry.observer_of(journal, created)
        nonce = created.data["nonce"]
        inbox = Inbox(submission.id, journal, self.store)
        state = RunState(
            submission.id, nonce, journal, self._host, bindings, inbox, submission.fork
        )
        return self.launch(state, Walk(workflow, submission.input))

    def enqueue(self, submission: Submission) -> Journal:
        journal, _ = self._record(submission, None, None)
        journal.flush()
        return journal

    def lend(self, key: int, workflow: Workflow[Any, Any]) -> None:
        if workflow.python is not NOTHING_LENT and self.served.get(workflow.name) is not workflow:
            self._lenders[key] = workflow

    def lender_of(self, run: Run) -> Workflow[Any, Any] | None:
        return self._lenders.get(run.key) or self.served.get(run.workflow)

    def forget_lender(self, key: int) -> None:
        self._lenders.pop(key, None)

    async def bindings_for(self, run: Run) -> tuple[Workflow[Any, Any], Bindings]:
        """Raises `Refused` if this engine lacks something that the run needs."""
        lender = self.lender_of(run)
        if lender and lender.version == run.version:
            workflow = lender
        else:
            workflow = await self.archive.workflow(run)
        return workflow, self._binder.bind(workflow, lender.python if lender else NOTHING_LENT)

    async def prepare(
        self, run: Run, stop: Stop | None = None
    ) -> tuple[RunState, Walk, Stop | None] | None:
        """All that `launch` needs. `None` if the run is someone's, or has changed."""
        owner = await self.identity.vouch()
        if run.key in self.active:
            return None
        if run.owner and run.owner != owner and not await self.identity.gone_among([run.owner]):
            return None
        stop = Stop(CANCELLED) if run.status == "cancelling" else stop
        if stop:
            workflow, bindings = await self.archive.workflow(run), Bindings()
        else:
            workflow, bindings = await self.bindings_for(run)
        journal = Journal(run, self._post)
        recovered = await reclaim(run, journal, bindings, self._host, owner)
        if recovered is None:
            return None
        state, created = recovered
        given = workflow.plan.entry.contract.check_input(created.data["input"])
        await self._observe_again(run, journal, created)
        if (origin := Origin.of(created.data)) and not stop:
            from mas_actors.fork.recovery import recover_fork

            state.fork = await recover_fork(run, state, origin, workflow, given, self.archive)
        return None if run.key in self.active else (state, Walk(workflow, given), stop)

    async def claim(self, run: Run) -> ActiveRun | None:
        """The run at work here, if it can be."""
        prepared = await self.prepare(run)
        return self.launch(*prepared) if prepared else self.active.get(run.key)

    def launch(self, state: RunState, walk: Walk, stop: Stop | None = None) -> ActiveRun:
        if self.is_closing:
            raise errors.Closed
        actor = RunActor(state, walk.workflow.plan, self._ceilings)
        self.active[state.journal.key] = active = ActiveRun(actor, self._see_out)
        actor.start(walk).add_done_callback(active, context=BARE_CONTEXT)
        if stop:
            actor.tell(stop)
        self._failed.pop(state.journal.key, None)
        self.telemetry.count_active(len(self.active))
        if logger.isEnabledFor(logging.INFO):
            RunLog(state.id).info("at work on %s", walk.workflow.name)
        return active

    def tell_of_change(self, run: Run) -> None:
        """This engine has answered, queued or cancelled the run."""
        self.stirred.set()
        self.watches.tell_of_change(run.id)

    async def release_all(self, grace: float, patience: float) -> None:
        """Waits for the runs' last commits for as long as is reasonable."""
        self.is_closing = True
        for active in self.active.values():
            active.actor.tell(Stop(grace=grace))
        if tasks := [active.actor.task for active in self.active.values()]:
            await asyncio.wait(tasks, timeout=patience)

    async def close(self) -> None:
        """After the writer has stopped. What is left ends as in a crash, and is recovered so."""
        tasks = [active.actor.task for active in self.active.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self.identity.retire()

    async def _observe_again(self, run: Run, journal: Journal, created: Event) -> None:
        journal.observer = observer = self.telemetry.observer_of(journal, created)
        if observer and journal.totals.deaths:
            await observer.recall_after_death(self.archive.events(run, 0))
        elif observer:
            observer.recall(journal.recovered())

    def _record(
        self, submission: Submission, owner: str | None, home: str | None
    ) -> tuple[Journal, Event]:
        workflow, now, exclusive = submission.workflow, self.store.now(), submission.exclusive
        program = self.archive.program(workflow)
        run = Run(
            key=self._keys.next(),
            id=submission.id,
            workflow=workflow.name,
            version=program.version,
            status="running" if owner else "queued",
            created_at=now,
            updated_at=now,
            owner=owner,
            home=home,
            due_at=None if owner or exclusive else now,
            exclusive=exclusive,
        )
        journal = Journal(run, self._post)
        creation = Creation(run, program, submission.labels)
        return journal, record_creation(journal, creation, submission)

    def _keep_for_resuming(self, key: int) -> None:
        self._failed[key] = None
        if len(self._failed) > MOST_FAILED_LENDERS:
            oldest = next(iter(self._failed))
            del self._failed[oldest]
            self.forget_lender(oldest)

    def _on_end(self, active: ActiveRun) -> None:
        del self.active[active.journal.key]
        ending = active.ending
        if ending and ending.status in ("completed", "cancelled"):
            self.forget_lender(active.journal.key)
        elif ending and ending.status == "failed" and active.journal.key in self._lenders:
            self._keep_for_resuming(active.journal.key)
        self.stirred.set()
        self.telemetry.count_active(len(self.active))
        if logger.isEnabledFor(logging.INFO):
            RunLog(active.journal.run_id).info("%s", ending or "its claim was lost")
