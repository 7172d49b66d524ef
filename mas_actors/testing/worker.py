"""A simulated worker: the real engine in a process of its own, where the faults strike."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from math import inf
from typing import TYPE_CHECKING, Any

from mas_actors import errors
from mas_actors.actors.scope import Scope
from mas_actors.engine import Engine
from mas_actors.journal.events import Event
from mas_actors.surroundings import SURROUNDINGS
from mas_actors.testing.faults import AFTERWARDS, Fault, FaultKind
from mas_actors.testing.scheduler import Process
from mas_actors.testing.store import FaultyStore
from mas_stores import Presence, Unavailable

if TYPE_CHECKING:
    from mas_actors.testing.world import World

# Seconds, among which the seed chooses. Equal ones make things happen at once.
COMMIT_TAKES = (0, 0.001, 0.001, 0.005)
CALL_TAKES = (0, 0, 0.001, 0.002, 0.01, 0.03)
READ_TAKES = (0, 0, 0, 0, 0, 0.002)
# In leases: some troubles pass before anyone notices, and some just as another takes over.
TROUBLE_LASTS = (0.02, 0.3, 1.2, 1.5, 2)


class SimulatedWorker:
    def __init__(self, world: "World", number: int) -> None:
        self.process = Process(world.scheduler)
        self.number = number
        self.is_dead = False
        self._world = world
        self._chance = world.chance
        self._presences: list[Presence] = []
        self._no_writes_until = self._no_reads_until = 0.0
        self._striking: dict[object, Fault | None] = {}
        self._errands: list[asyncio.Task[None]] = []
        self._leaving = asyncio.Event()
        store = FaultyStore(world.database, self._before_read)
        store.before, store.after = self._before_commit, self._after_commit
        store.claims.announce = self._announce  # type: ignore[method-assign]
        self.engine = Engine(store, workflows=[world.workflow], **world.options)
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
        world = self._world
        SURROUNDINGS.set(world.surroundings(self._call))
        async with self.engine:
            if world.workers_start_it:
                with suppress(Unavailable):
                    await self.engine.start(world.workflow, world.input, run_id=world.run_id)
            await self._leaving.wait()
            await asyncio.gather(*self._errands)

    async def _announce(self) -> Presence:
        await self._before_read()
        self._presences.append(await self._world.database.announce())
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
        fault = await self._arrive(is_commit=True)
        if fault in ("disk full", "lost connection"):
            self._no_writes_until = now + self._trouble()
        if fault == "lost connection":
            self._no_reads_until = self._no_writes_until
        if fault in ("disk full", "lost connection", "I/O error"):
            raise Unavailable(fault)

    async def _after_commit(self, events: list[Event]) -> None:
        if events:
            self._world.record(self.number, events)
        await self._depart()
        await self._take(COMMIT_TAKES)

    async def _call(self, scope: Scope, intent: Event, make: Callable[[], Awaitable[Any]]) -> Any:
        ledger, accounts = self._world.ledger, scope.budget.accounts
        await self._arrive(is_commit=False)
        # A script's reply must be recorded with no wait, so a model takes its time first.
        is_model = intent.kind == "model.requested"
        call = ledger.begin(self.number, intent, accounts)
        try:
            if is_model:
                await self._take(CALL_TAKES)
                await self._depart()
            try:
                call.result = await make()
            except Exception as error:
                call.error = error
            call.ended = True
            if not is_model:
                await self._depart()
                await self._take(CALL_TAKES)
        finally:
            ledger.end(call, accounts)
        if call.error:
            raise call.error
        return call.result

    async def _arrive(self, *, is_commit: bool) -> FaultKind | None:
        """At a point, before its commit or call."""
        await self._halt_if_dead()
        fault = self._world.next_point(is_commit=is_commit)
        self._striking[asyncio.current_task()] = fault
        if fault is None or fault.kind in AFTERWARDS:
            return None
        await self._strike(fault)
        return fault.kind

    async def _depart(self) -> None:
        """After it. A commit that the database refused never gets here."""
        await self._halt_if_dead()
        fault = self._striking.pop(asyncio.current_task(), None)
        if fault and fault.kind in AFTERWARDS:
            await self._strike(fault)

    async def _strike(self, fault: Fault) -> None:
        self._world.note_strike(fault)
        match fault.kind:
            case "crash before" | "crash after":
                await self._die()
            case "freeze before" | "freeze after":
                await self.process.freeze(self._trouble())
            case "lost acknowledgement":
                raise Unavailable(fault.kind)
            case "cancel":
                self._world.is_to_be_cancelled = True
                self._errands.append(asyncio.create_task(self._cancel()))

    async def _die(self) -> None:
        self.is_dead = True
        for presence in self._presences:
            presence.end()
        self._world.hire()
        await self._halt_if_dead()

    async def _cancel(self) -> None:
        with suppress(errors.Refused, Unavailable):  # Then the operator does it.
            await self.engine.cancel(self._world.run_id, wait=False)

    async def _take(self, choices: tuple[float, ...]) -> None:
        if seconds := self._chance.choice(choices):
            await asyncio.sleep(seconds)
        await self._halt_if_dead()

    async def _halt_if_dead(self) -> None:
        if self.is_dead and not self._world.is_over:
            await self.process.freeze(inf)
        if self._world.is_over:
            raise asyncio.CancelledError

    def _trouble(self) -> float:
        return self._chance.choice(TROUBLE_LASTS) * float(self._world.options["lease"])
