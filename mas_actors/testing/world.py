"""One simulated run: its database, its workers and its operator."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import suppress
from random import Random
from typing import Any

from mas_actors import errors
from mas_actors.engine import Engine
from mas_actors.journal.events import Event
from mas_actors.surroundings import SURROUNDINGS, Intercept, Surroundings
from mas_actors.testing.faults import OF_COMMITS, Fault
from mas_actors.testing.ledger import Ledger
from mas_actors.testing.oversight import Answer, Operator
from mas_actors.testing.scheduler import Process, Scheduler, Stalled
from mas_actors.testing.store import FaultyStore
from mas_actors.testing.trial import Trial, Violation
from mas_actors.testing.worker import SimulatedWorker
from mas_actors.views import RunView
from mas_compiler.workflow import Workflow
from mas_stores import ENDED, WAITING, Run
from mas_stores.scratch import ScratchDatabase

WORKERS = 2
LOOK_EVERY = 0.5
# Of event loops, with no event committed: about an hour of idle workers.
PATIENCE_IN_TURNS = 300_000
MOST_EVENTS = 100_000


class World:
    run_id = "simulated"

    def __init__(
        self,
        workflow: Workflow[Any, Any],
        input: Any,
        answer: Answer | None,
        options: Mapping[str, Any],
        seed: int,
        faults: list[Fault],
    ) -> None:
        self.workflow = workflow
        self.input = input
        self.options = options
        self.chance = Random(seed)
        self.scheduler = Scheduler()
        self.database = ScratchDatabase(self.scheduler.time)
        self.ledger = Ledger()
        self.workers_start_it = self.chance.random() < 0.5
        self.is_to_be_cancelled = self.is_over = False
        self._answer = answer
        self._seed = seed
        self._faults = faults
        self._to_come = sorted(faults, key=lambda fault: fault.at)
        self._struck: list[Fault] = []
        self._points = 0
        self._is_settled = False
        self._workers: list[SimulatedWorker] = []
        self._office = Process(self.scheduler)
        self._news = asyncio.Event()
        self._store = FaultyStore(self.database)
        self._store.after = self._record_own

    def play(self) -> Trial:
        scheduler, ledger = self.scheduler, self.ledger
        scheduler.turns_left = PATIENCE_IN_TURNS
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
            raise Violation(broken, self._seed, self._faults)
        return Trial(
            self._seed, self._faults, self._struck, self._points, run, ledger.events, ledger.calls
        )

    def surroundings(self, intercept: Intercept | None = None) -> Surroundings:
        clock, chance = self.scheduler, self.chance
        return Surroundings(
            clock.time, clock.monotonic, chance.random, chance.randbytes, False, intercept
        )

    def hire(self) -> None:
        self._workers.append(SimulatedWorker(self, len(self._workers) + 1))

    def next_point(self, *, is_commit: bool) -> Fault | None:
        if self._is_settled:
            return None
        self._points += 1
        for fault in self._to_come:
            if fault.at <= self._points and (is_commit or fault.kind not in OF_COMMITS):
                self._to_come.remove(fault)
                return fault
        return None

    def note_strike(self, fault: Fault) -> None:
        self._struck.append(fault)

    def record(self, worker: int, events: list[Event]) -> None:
        self.ledger.commit(worker, events)
        is_endless = len(self.ledger.events) > MOST_EVENTS
        self.scheduler.turns_left = 0 if is_endless else PATIENCE_IN_TURNS
        self._is_settled |= events[-1].kind == "execution.ended"
        if events[-1].kind in ("execution.suspended", "execution.ended"):
            self._news.set()
            self._office.wake()

    async def _record_own(self, events: list[Event]) -> None:
        self.record(0, events)

    def _play_out(self) -> RunView:
        for _ in range(WORKERS):
            self.hire()
        watch = self._office.create_task(self._watch())
        self.scheduler.run_until(
            lambda: watch.done() or bool(self._failures()) or bool(self.ledger.broken)
        )
        for failure in self._failures():
            raise failure
        if self.ledger.broken:
            raise Violation(self.ledger.broken, self._seed, self._faults)
        run = watch.result()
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

    async def _watch(self) -> RunView:
        SURROUNDINGS.set(self.surroundings())
        async with Engine(self._store) as engine:
            operator = Operator(engine, self.run_id, self.ledger, self._answer)
            if self.workers_start_it:
                await self._wait_for_news()
            await engine.submit(self.workflow, self.input, run_id=self.run_id)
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
