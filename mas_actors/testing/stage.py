"""One simulated run: its database, its workers and its operator."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from random import Random
from typing import Any

from mas_actors import errors
from mas_actors.engine import Engine
from mas_actors.journal.events import Event
from mas_actors.surroundings import SURROUNDINGS, Intercept, Surroundings
from mas_actors.testing.answering import NO_ANSWER
from mas_actors.testing.faults import Fault, Point
from mas_actors.testing.ledger import CALLING, Call, Ledger, Unexpected
from mas_actors.testing.oversight import Operator
from mas_actors.testing.scenario import Scenario
from mas_actors.testing.scheduler import Process, Scheduler, Stalled
from mas_actors.testing.seal import seal
from mas_actors.testing.store import FaultyStore
from mas_actors.testing.trial import Trial, Violation
from mas_actors.testing.watch import Watch
from mas_actors.testing.worker import SimulatedWorker
from mas_actors.views import Pending, RunView
from mas_stores import ENDED, WAITING, Run
from mas_stores.scratch import ScratchDatabase

WORKERS = 2
# Idle workers cost real time, so a frozen one is not waited for as long as in production.
LEASE = 2.0
LOOK_EVERY = 0.5
# Of event loops, with no event committed: about an hour of idle workers.
PATIENCE_IN_TURNS = 300_000
MOST_EVENTS = 100_000


def play(scenario: Scenario, seed: int, faults: list[Fault]) -> Trial[Any]:
    """In a thread, as the caller's may be running an event loop already."""
    __tracebackhide__ = True
    with ThreadPoolExecutor(1) as pool:
        played = pool.submit(lambda: Stage(scenario, seed, faults).play())
    if isinstance(error := played.exception(), Violation | errors.Refused):
        raise error.with_traceback(None)  # The frames are the simulation's, and would bury it.
    return played.result()


class Stage:
    def __init__(self, scenario: Scenario, seed: int, faults: list[Fault]) -> None:
        self.scenario = scenario
        self.run_id = scenario.run_id
        self.outside = scenario.outside()
        self.watch = Watch(scenario.world(), scenario.effects) if scenario.world else None
        deps = {"deps": self.watch.world} if self.watch else {}
        self.options = {"lease": LEASE, **deps, **scenario.options}
        self.chance = Random(seed)
        self.scheduler = Scheduler()
        self.database = ScratchDatabase(self.scheduler.time)
        self.ledger = Ledger()
        self.workers_start_it = self.chance.random() < 0.5
        self.is_to_be_cancelled = self.is_over = False
        self._cause: BaseException | None = None
        self._seed = seed
        self._faults = faults
        self._to_come = sorted(faults, key=lambda fault: fault.at)
        self._struck: list[Fault] = []
        self._sites: list[str] = []
        self._points = 0
        self._is_settled = False
        self._workers: list[SimulatedWorker] = []
        self._office = Process(self.scheduler)
        self._news = asyncio.Event()
        self._store = FaultyStore(self.database)
        self._store.after = self._record_own

    def play(self) -> Trial[Any]:
        scheduler, ledger = self.scheduler, self.ledger
        scheduler.turns_left = PATIENCE_IN_TURNS
        if self.scenario.is_sealed:
            seal(self._note_leak)
        try:
            run = self._play_out()
            broken = [*ledger.broken, *ledger.audit(run.spend), *self._loose_ends(run)]
        except Stalled:
            last = ledger.events[-1] if ledger.events else None
            broken = [*ledger.broken, f"the run never came to rest; its last event is {last}"]
        finally:
            self.is_over = True
            scheduler.close()
            self.database.discard()
        if broken:
            raise self._violation(broken)
        return self._trial(run)

    def surroundings(self, intercept: Intercept | None = None) -> Surroundings:
        clock, chance = self.scheduler, self.chance
        return Surroundings(
            clock.time, clock.monotonic, chance.random, chance.randbytes, False, intercept
        )

    def hire(self) -> None:
        self._workers.append(SimulatedWorker(self, len(self._workers) + 1))

    def next_point(self, point: Point) -> Fault | None:
        if self._is_settled:
            return None
        self._points += 1
        for fault in self._to_come:
            if fault.at <= self._points and fault.suits(point):
                self._to_come.remove(fault)
                return fault
        return None

    def note_strike(self, fault: Fault, site: str) -> None:
        self._struck.append(fault)
        self._sites.append(site)

    def look(self, call: Call | None) -> bool:
        """Calls that are unwound at the end had died long before, and change nothing."""
        return bool(self.watch and not self.is_over and self.watch.look(call))

    def object_to(self, what: str, cause: BaseException | None = None) -> None:
        """Ends the trial with a `Violation`."""
        self.ledger.broken.append(what)
        self._cause = self._cause or cause

    def record(self, worker: int, events: list[Event]) -> None:
        self.ledger.commit(worker, events)
        is_endless = len(self.ledger.events) > MOST_EVENTS
        self.scheduler.turns_left = 0 if is_endless else PATIENCE_IN_TURNS
        self._is_settled |= events[-1].kind == "execution.ended"
        if events[-1].kind in ("execution.suspended", "execution.ended"):
            self._news.set()
            self._office.wake()

    def _answer(self, pending: Pending) -> Any:
        try:
            return self.outside.answer(pending)
        except Unexpected as unexpected:
            self.object_to(str(unexpected))
            return NO_ANSWER

    def _note_leak(self, deed: str) -> None:
        call = CALLING.get()
        who = f"`{call.name}` at `{call.path}`" if call else "the test"
        advice = "give it a stand-in, or pass `sealed=False` if that is the test's own"
        self.object_to(f"{who} tried to {deed}; {advice}")

    def _violation(self, broken: list[str]) -> Violation:
        distinct = list(dict.fromkeys(broken))
        violation = Violation(distinct, self._seed, self._faults, self.ledger.events)
        violation.__cause__ = self._cause
        return violation

    def _trial(self, run: RunView) -> Trial[Any]:
        return Trial(
            workflow=self.scenario.workflow,
            seed=self._seed,
            faults=self._faults,
            struck=self._struck,
            sites=self._sites,
            points=self._points,
            run=run,
            events=self.ledger.events,
            calls=self.ledger.calls,
            world=self.watch.world if self.watch else None,
            effects=self.watch.state if self.watch else {},
        )

    async def _record_own(self, events: list[Event]) -> None:
        self.record(0, events)

    def _play_out(self) -> RunView:
        for _ in range(WORKERS):
            self.hire()
        oversight = self._office.create_task(self._oversee())
        self.scheduler.run_until(
            lambda: oversight.done() or bool(self._failures()) or bool(self.ledger.broken)
        )
        for failure in self._failures():
            raise failure
        if self.ledger.broken:
            raise self._violation(self.ledger.broken)
        run = oversight.result()
        for worker in self._living():
            worker.dismiss()
        self.scheduler.run_until(lambda: all(worker.task.done() for worker in self._living()))
        return run

    def _living(self) -> list[SimulatedWorker]:
        return [worker for worker in self._workers if not worker.is_dead]

    def _failures(self) -> list[BaseException]:
        """Such as a tool that is not bound, or an input that is refused."""
        ended = [worker.task for worker in self._workers if worker.task.done()]
        return [error for task in ended if (error := task.exception())]

    async def _oversee(self) -> RunView:
        SURROUNDINGS.set(self.surroundings())
        async with Engine(self._store) as engine:
            operator = Operator(engine, self.run_id, self.ledger, self._answer)
            if self.workers_start_it:
                await self._wait_for_news()
            await engine.submit(self.scenario.workflow, self.scenario.input, run_id=self.run_id)
            while not await self._is_at_rest(engine, operator):
                await self._wait_for_news()
            self._is_settled = True
            # A worker that was frozen must wake, and find out by itself that it has lost the run.
            while any(worker.is_at_work or worker.is_troubled for worker in self._living()):
                await self._wait_for_news()
            return await engine.show(self.run_id)

    async def _is_at_rest(self, engine: Engine, operator: Operator) -> bool:
        run = await self._store.run(self.run_id)
        assert run
        if run.status in ENDED:
            return True
        if self.is_to_be_cancelled and run.status != "cancelling":
            await self._store.request_cancel(run.key)
            return False
        is_waiting = run.status in WAITING
        if not (is_waiting or await self._store.waits.pending(run.key)):
            return False
        view = await engine.show(self.run_id, attempts=False)
        is_at_work = any(worker.is_at_work for worker in self._living())
        was_needed = await operator.attend(view.pending, is_at_work=is_at_work)
        if was_needed or is_at_work or not is_waiting or await self._store.run(run.id) != run:
            return False
        return not self._skip_to_deadline(run)

    def _skip_to_deadline(self, run: Run) -> bool:
        if run.due_at is not None:
            self.scheduler.now += max(run.due_at - self.scheduler.time(), 0)
        return run.due_at is not None

    async def _wait_for_news(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(LOOK_EVERY):
                await self._news.wait()
        self._news.clear()

    def _loose_ends(self, run: RunView) -> Iterator[str]:
        yield from self.scheduler.errors
        if run.error and run.error.code == errors.INTERNAL:
            yield f"the run crashed: {run.error.message}"
        for worker in self._living():
            if error := worker.task.exception():
                yield f"worker {worker.number} could not close: {error!r}"
            for task in asyncio.all_tasks(worker.process):
                yield f"worker {worker.number} left a task behind: {task.get_coro()}"
