"""Reads runs from the store. It needs no claim, so any process can do it."""

from collections.abc import AsyncIterator
from typing import Any, get_args

import orjson
from attrs import asdict

from mas_actors import errors
from mas_actors.actors.run import Ending
from mas_actors.journal.events import Event, decode_page
from mas_actors.views import RESOLVED_AS, Attempts, Error, Pending, RunSummary, RunView, Spend
from mas_compiler.diagnostics import CompileError, listing, suggest
from mas_compiler.ir.limits import LARGEST_COUNT
from mas_compiler.jsontext import encode_json
from mas_compiler.text import is_unicode
from mas_compiler.workflow import Workflow
from mas_stores import ENDED, WAITING, Program, Run, Status, Store, StoreError

PAGES_AT_ONCE = 200


class Archive:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._workflows: dict[str, Workflow[Any, Any]] = {}
        self._programs: dict[str, Program] = {}

    async def find(self, run_id: str) -> Run | None:
        return await self._store.run(run_id) if is_unicode(run_id) else None

    async def run(self, run_id: str) -> Run:
        if run := await self.find(run_id):
            return run
        raise errors.Refused(errors.UNKNOWN_RUN, f"there is no run {run_id!r} in this database")

    async def summaries(
        self, status: Status | None, workflow: str | None, limit: int
    ) -> list[RunSummary]:
        if status not in (None, *get_args(Status)):
            hint = suggest(str(status), get_args(Status), f"use one of {listing(get_args(Status))}")
            raise errors.Refused(errors.INVALID, f"unknown status `{status}`; {hint}")
        return [RunSummary.of(run) for run in await self._store.runs(status, workflow, limit)]

    def program(self, workflow: Workflow[Any, Any]) -> Program:
        """The workflow as it is stored. It is also kept at hand, to spare compiling it again."""
        version = workflow.version
        self._workflows[version] = workflow
        if version not in self._programs:
            self._programs[version] = Program(version, encode_json(workflow.to_json()))
        return self._programs[version]

    async def workflow(self, run: Run) -> Workflow[Any, Any]:
        """The very version that the run began on, whatever has been deployed since."""
        if run.version not in self._workflows:
            try:
                document = orjson.loads(await self._store.program(run.version))
                self._workflows[run.version] = Workflow.from_json(document)
            except (ValueError, CompileError) as error:
                raise StoreError(
                    f"the stored workflow of run {run.id} is damaged: {error}"
                ) from None
        return self._workflows[run.version]

    async def input(self, run: Run) -> Any:
        [first] = await self._store.pages(run.key, 1, limit=1)
        return decode_page(first)[0][0].data["input"]

    async def ending(self, run: Run) -> Ending | None:
        """`None` if the run has been resumed since its row was read."""
        [last] = await self._store.pages(run.key, LARGEST_COUNT, limit=1)
        event = decode_page(last)[0][-1]
        if event.kind != "execution.ended":
            return None
        ending = Ending(**event.data)
        if ending.status != "completed":
            return ending
        check_output = (await self.workflow(run)).plan.entry.contract.check_output
        return Ending("completed", check_output(ending.output))

    async def events(self, run: Run, after: int) -> AsyncIterator[Event]:
        async for events, _ in self._pages(run, after + 1):
            for event in events:
                if event.seq > after:
                    yield event

    async def is_owned(self, run: Run) -> bool:
        return run.owner is not None and await self._store.is_present(run.owner)

    async def pending(self, run: Run) -> list[Pending]:
        pending = [Pending.of(wait) for wait in await self._store.pending(run.key)]
        if run.status not in (*WAITING, *ENDED) and not await self.is_owned(run):
            reason = "its process has stopped" if run.owner else "no process has taken it up"
            pending.append(Pending("worker", reason=reason))
        return pending

    async def view(self, run: Run) -> RunView:
        attempts = Attempts()
        spend: dict[str, Any] = {}
        ending: dict[str, Any] = {}
        async for events, totals in self._pages(run, 1):
            spend = totals["spend"].get("", spend)
            ending = events[-1].data if events[-1].kind == "execution.ended" else {}
            for event in events:
                attempts.add(event)
        if not await self.is_owned(run):
            attempts.stop(has_ended=run.status in ENDED)
        for wait in await self._store.waits(run.key, list(attempts.uncertain)):
            if wait.answer:
                attempts.uncertain[wait.seq].status = RESOLVED_AS[
                    orjson.loads(wait.answer)["action"]
                ]
        return RunView(
            **asdict(RunSummary.of(run)),
            output=ending.get("output"),
            error=Error(**ending["error"]) if "error" in ending else None,
            spend=Spend(**spend),
            pending=await self.pending(run),
            attempts=attempts.all,
        )

    async def _pages(self, run: Run, seq: int) -> AsyncIterator[tuple[list[Event], dict[str, Any]]]:
        """From the page that holds event `seq`, a bounded number at a time."""
        seen = 0
        while True:
            pages = await self._store.pages(run.key, seq, PAGES_AT_ONCE)
            for page in pages:
                if page.seq > seen:
                    yield decode_page(page)
            if len(pages) < PAGES_AT_ONCE:
                return
            seq = seen = pages[-1].seq
