"""A simulated worker: the real engine in a process of its own, where the faults strike."""

import asyncio
from contextlib import suppress
from functools import partial
from math import inf
from typing import TYPE_CHECKING, Any, cast

from mas_actors import errors
from mas_actors.actors.scope import Scope
from mas_actors.engine import Engine
from mas_actors.journal.events import Event
from mas_actors.surroundings import SURROUNDINGS
from mas_actors.testing.faults import AFTERWARDS, Fault, FaultKind, Point
from mas_actors.testing.ledger import CALLING, Call, Unexpected
from mas_actors.testing.outside import Make
from mas_actors.testing.scheduler import Process
from mas_actors.testing.store import FaultyStore
from mas_stores import Presence, Unavailable

if TYPE_CHECKING:
    from mas_actors.testing.stage import Stage

# Seconds, among which the seed chooses. Equal ones make things happen at once.
COMMIT_TAKES = (0, 0.001, 0.001, 0.005)
CALL_TAKES = (0, 0, 0.001, 0.002, 0.01, 0.03)
READ_TAKES = (0, 0, 0, 0, 0, 0.002)
# In leases: some troubles pass before anyone notices, and some just as another takes over.
TROUBLE_LASTS = (0.02, 0.3, 1.2, 1.5, 2)


class SimulatedWorker:
    def __init__(self, stage: "Stage", number: int) -> None:
        self.process = Process(stage.scheduler)
        self.number = number
        self.is_dead = False
        self._stage = stage
        self._chance = stage.chance
        self._presences: list[Presence] = []
        self._no_writes_until = self._no_reads_until = 0.0
        self._striking: dict[object, tuple[Fault, str]] = {}
        self._errands: list[asyncio.Task[None]] = []
        self._leaving = asyncio.Event()
        store = FaultyStore(stage.database, self._before_read)
        store.before, store.after = self._before_commit, self._after_commit
        store.claims.announce = self._announce  # type: ignore[method-assign]
        self.engine = Engine(store, workflows=[stage.scenario.workflow], **stage.options)
        if stage.watch:
            self.process.after_step = self._look_in_on_call
        self.task = self.process.create_task(self._live())

    @property
    def is_at_work(self) -> bool:
        is_open = not self.is_dead and self.engine._opened
        return bool(is_open and self.engine.actors())

    @property
    def is_troubled(self) -> bool:
        until = max(self.process.frozen_until, self._no_writes_until)
        return not self.is_dead and until > self.process.time()

    def dismiss(self) -> None:
        self._leaving.set()
        self.process.wake()

    async def _live(self) -> None:
        stage, scenario = self._stage, self._stage.scenario
        CALLING.set(None)  # It may have been hired from within the call of one that died.
        SURROUNDINGS.set(stage.surroundings(self._call))
        async with self.engine:
            if stage.workers_start_it:
                with suppress(Unavailable):
                    await self.engine.start(scenario.workflow, scenario.input, run_id=stage.run_id)
            await self._leaving.wait()
            await asyncio.gather(*self._errands)

    async def _announce(self) -> Presence:
        await self._before_read()
        self._presences.append(await self._stage.database.announce())
        return self._presences[-1]

    async def _before_read(self) -> None:
        await self._take(READ_TAKES)
        if self.process.time() < self._no_reads_until:
            raise Unavailable("the connection is lost")

    async def _before_commit(self, events: list[Event]) -> None:
        await self._take(COMMIT_TAKES)
        now = self.process.time()
        if now < self._no_writes_until:
            raise Unavailable("the database still cannot be written")
        fault = await self._arrive("commit", _commit_of(events))
        if fault in ("disk full", "lost connection"):
            self._no_writes_until = now + self._trouble()
        if fault == "lost connection":
            self._no_reads_until = self._no_writes_until
        if fault in ("disk full", "lost connection", "I/O error"):
            raise Unavailable(fault)

    async def _after_commit(self, events: list[Event]) -> None:
        if events:
            self._stage.record(self.number, events)
        await self._depart()
        await self._take(COMMIT_TAKES)

    async def _call(self, scope: Scope, intent: Event, make: Make) -> Any:
        ledger, accounts = self._stage.ledger, scope.budget.accounts
        await self._arrive("call", f"the call at `{intent.path}`")
        # A script's reply must be recorded with no wait, so a model takes its time first.
        is_model = intent.kind == "model.requested"
        call = ledger.begin(self.number, intent, accounts)
        call.is_told_to_stop = lambda: scope.cancellation.reason
        try:
            if is_model:
                [call.request] = cast("partial[Any]", make).args
                await self._take(CALL_TAKES)
                await self._depart()
            else:
                tool = scope.run.bindings.tools[call.name]
                call.has_ctx, call.is_in_thread = tool.wants_context, not tool.is_async
            await self._serve(call, make)
            if not is_model:
                await self._depart()
                await self._take(CALL_TAKES)
        finally:
            ledger.end(call, accounts)
        if call.error:
            raise call.error
        return call.result

    async def _serve(self, call: Call, make: Make) -> None:
        stage = self._stage
        stage.look(None)
        calling = CALLING.set(call)
        try:
            call.result = await stage.outside.serve(call, make)
        except Unexpected as unexpected:
            call.error = unexpected
            stage.object_to(str(unexpected), unexpected.__cause__)
        except AssertionError as failed:
            call.error = failed  # Or a retry or a `catch` would hide it.
            stage.object_to(f"an assertion failed in `{call.name}` at `{call.path}`", failed)
        except Exception as error:
            call.error = error
        finally:
            CALLING.reset(calling)
            stage.look(call)
        call.ended = True

    def _look_in_on_call(self) -> None:
        """A tool that awaits after a change may die with its work half done."""
        call, stage = CALLING.get(), self._stage
        if not (call and stage.look(call)) or call.ended or call.is_in_thread or self.is_dead:
            return
        if call.effect == "idempotent" and (fault := stage.next_point("pause")):
            stage.note_strike(fault, f"a part of the call at `{call.path}`")
            self._die()

    async def _arrive(self, point: Point, site: str) -> FaultKind | None:
        """At a point, before its commit or call."""
        await self._halt_if_dead()
        self._striking.pop(asyncio.current_task(), None)
        fault = self._stage.next_point(point)
        if fault is None:
            return None
        if fault.kind in AFTERWARDS:
            self._striking[asyncio.current_task()] = fault, site
            return None
        await self._strike(fault, site)
        return fault.kind

    async def _depart(self) -> None:
        """After it. A commit that the database refused never gets here."""
        await self._halt_if_dead()
        if due := self._striking.pop(asyncio.current_task(), None):
            await self._strike(*due)

    async def _strike(self, fault: Fault, site: str) -> None:
        self._stage.note_strike(fault, site)
        match fault.kind:
            case "crash before" | "crash after":
                self._die()
                await self._halt_if_dead()
            case "freeze before" | "freeze after":
                await self.process.freeze(self._trouble())
            case "lost acknowledgement":
                raise Unavailable(fault.kind)
            case "cancel":
                self._stage.is_to_be_cancelled = True
                self._errands.append(asyncio.create_task(self._cancel()))

    def _die(self) -> None:
        self.is_dead = True
        for presence in self._presences:
            presence.end()
        self._stage.hire()
        self.process.halt(inf)

    async def _cancel(self) -> None:
        with suppress(errors.Refused, Unavailable):  # Then the operator does it.
            await self.engine.cancel(self._stage.run_id, wait=False)

    async def _take(self, choices: tuple[float, ...]) -> None:
        if self._stage.scenario.has_delays and (seconds := self._chance.choice(choices)):
            await asyncio.sleep(seconds)
        await self._halt_if_dead()

    async def _halt_if_dead(self) -> None:
        if self.is_dead and not self._stage.is_over:
            await self.process.freeze(inf)
        if self._stage.is_over:
            raise asyncio.CancelledError

    def _trouble(self) -> float:
        return self._chance.choice(TROUBLE_LASTS) * float(self._stage.options["lease"])


def _commit_of(events: list[Event]) -> str:
    if not events:
        return "a commit with no events"
    last = events[-1]
    return f"the commit of `{last.kind}`" + (f" at `{last.path}`" if last.path else "")
