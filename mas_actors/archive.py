"""Reads runs from the store. It needs no claim, so any process can do it."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from typing import Any, get_args

import orjson
from attrs import asdict, evolve

from mas_actors import errors
from mas_actors.actors.budget import Account
from mas_actors.actors.run import Ending
from mas_actors.attempts import RESOLVED_AS, Attempts
from mas_actors.journal.events import Event, decode_page
from mas_actors.journal.totals import Raised, Totals
from mas_actors.redaction import Absence, Redact, redacted
from mas_actors.submission import check_text
from mas_actors.views import (
    Attempt,
    Error,
    Need,
    Pending,
    RunSummary,
    RunView,
    Spend,
    WaitingRun,
)
from mas_compiler.diagnostics import CompileError, listing, suggest
from mas_compiler.ir.limits import LARGEST_COUNT, Caps
from mas_compiler.json_schema import json_schema
from mas_compiler.workflow import Workflow
from mas_stores import (
    ENDED,
    RESOLUTION,
    WAITING,
    Filter,
    Program,
    Run,
    Status,
    Store,
    StoreError,
    Wait,
)

AT_ONCE = 200
LARGE_PAGE = 4096
YIELD_EVERY = 1000
# Compiling more bytes than this would hold the event loop up for over 10 ms.
LARGE_PROGRAM = 30_000
VERSIONS_AT_HAND = 256


class Archive:
    def __init__(self, store: Store, redact: Redact | None) -> None:
        self._redact = redact
        self.store = store
        self._workflows: dict[str, Workflow[Any, Any]] = {}

    async def run(self, run_id: str) -> Run:
        if run_id.isprintable() and (run := await self.store.run(run_id)):
            return run
        raise errors.Refused(errors.UNKNOWN_RUN, f"there is no run {run_id!r} in this database")

    async def whole_run(self, run_id: str) -> Run:
        """One that has not been pruned."""
        run = await self.run(run_id)
        if run.pruned_at:
            raise _pruned(run)
        return run

    async def summaries(self, wanted: Filter, limit: int) -> list[RunSummary]:
        check_text(workflow=wanted.workflow)
        if wanted.status is not None:
            _check_among("status", wanted.status, get_args(Status))
        return await self._summarize(await self.store.runs(wanted, limit))

    async def inbox(self, kinds: Sequence[Need], after: int, limit: int) -> list[WaitingRun]:
        found: dict[int, Run] = {}
        for kind in kinds:
            _check_among("kind", kind, get_args(Need))
            found |= {run.key: run for run in await self.store.waits.runs_with(kind, after, limit)}
        runs = [found[key] for key in sorted(found)[:limit]]
        return [
            WaitingRun(summary, [item for item in await self.pending(run) if item.kind in kinds])
            for run, summary in zip(runs, await self._summarize(runs), strict=True)
        ]

    def program(self, workflow: Workflow[Any, Any]) -> Program:
        """The workflow as it is stored. It is also kept at hand, to spare compiling it again."""
        encoded = workflow.encoded
        self.remember(workflow)
        return Program(workflow.version, encoded)

    async def workflow(self, run: Run) -> Workflow[Any, Any]:
        """The very version that the run began on, whatever has been deployed since."""
        if workflow := self._workflows.get(run.version):
            return workflow
        stored = await self.store.program(run.version)
        try:
            is_large = len(stored) > LARGE_PROGRAM
            workflow = await asyncio.to_thread(_planned, stored) if is_large else _planned(stored)
        except (ValueError, CompileError) as error:
            raise StoreError(f"the stored workflow of run {run.id} is damaged: {error}") from None
        self.remember(workflow)
        return workflow

    async def creation(self, run: Run) -> Event:
        """Its first event, unredacted."""
        return (await self._page_with(run, 1))[0]

    async def input(self, run: Run) -> Any:
        return (await self.creation(run)).data["input"]

    async def ending(self, run: Run) -> Ending | None:
        """`None` if the run has been resumed since its row was read."""
        if run.is_held:
            return _held(run)
        event = (await self._page_with(run, LARGEST_COUNT))[-1]
        if event.kind != "execution.ended":
            return None
        ending = Ending(**event.data)
        if ending.status != "completed":
            return ending
        check_output = (await self.workflow(run)).plan.entry.contract.check_output
        return Ending("completed", check_output(ending.output))

    async def events(self, run: Run, after: int) -> AsyncIterator[Event]:
        async for events in self._pages(run, after + 1):
            for event in events:
                if event.seq > after:
                    yield self.redacted(event)

    async def unredacted_events(self, run: Run) -> AsyncIterator[Event]:
        """For the engine alone. Other runs get their turns meanwhile."""
        async for events in self._pages(run, 1):
            for event in events:
                yield event
                if not event.seq % YIELD_EVERY:
                    await asyncio.sleep(0)

    def redacted(self, event: Event) -> Event:
        event.data = redacted(event.data, self._redact)
        return event

    async def is_owned(self, run: Run) -> bool:
        return run.owner is not None and await self.store.claims.life_of(run.owner) == "alive"

    async def pending(self, run: Run) -> list[Pending]:
        waits = await self.store.waits.pending(run.key)
        has_ended = run.status in ENDED
        pending = [
            await self._shown(run, w) for w in waits if w.kind == RESOLUTION or not has_ended
        ]
        if run.status not in (*WAITING, *ENDED) and not await self.is_owned(run):
            pending.append(Pending("worker", reason=_why_idle(run)))
        return pending

    async def spend(self, run: Run) -> Spend:
        _, spend, _ = await self._latest(run)
        return Spend.of(spend)

    async def view(self, run: Run, ceilings: Caps, *, attempts: bool) -> RunView:
        ending, spend, raised = await self._latest(run)
        # The run may have moved on since its row was read. What is shown agrees with the row.
        ending = redacted(ending, self._redact) if ending.get("status") == run.status else {}
        if run.is_held:
            ending = _held(run).to_json()
        error, labels = ending.get("error"), await self.store.labels([run.key])
        return RunView(
            **asdict(RunSummary.of(run, labels[run.key])),
            output=ending.get("output"),
            error=Error.of(error),
            spend=Spend.of(spend),
            caps=await self._caps(run, raised, ceilings),
            pending=await self.pending(run),
            attempts=await self._attempts(run) if attempts else [],
            absent=_absences(run, ending, spend),
        )

    def remember(self, workflow: Workflow[Any, Any]) -> None:
        """The oldest makes room, as a host may generate workflows without end."""
        if workflow.version in self._workflows:
            return
        if len(self._workflows) >= VERSIONS_AT_HAND:
            del self._workflows[next(iter(self._workflows))]
        self._workflows[workflow.version] = workflow

    async def _summarize(self, runs: Sequence[Run]) -> list[RunSummary]:
        summaries = []
        for start in range(0, len(runs), AT_ONCE):
            some = runs[start : start + AT_ONCE]
            labels = await self.store.labels([run.key for run in some])
            summaries += [RunSummary.of(run, labels[run.key]) for run in some]
        return summaries

    async def _shown(self, run: Run, wait: Wait) -> Pending:
        pending = Pending.of(wait, self._redact)
        if wait.kind != RESOLUTION or pending.tool is None:
            return pending
        document = (await self.workflow(run)).document
        schema = json_schema(document.tools[pending.tool].output, document.types)
        return evolve(pending, schema=schema)

    async def top_ups(self, run: Run) -> Raised:
        pages = await self.store.pages(run.key, LARGEST_COUNT, limit=1)
        raised: Raised = decode_page(pages[0])[1].get("raised", {}) if pages else {}
        return raised

    async def _latest(self, run: Run) -> tuple[dict[str, Any], dict[str, Any], dict[str, float]]:
        """The run's ending, spend and raised caps, read from the end of its journal."""
        pages = await self.store.pages(run.key, LARGEST_COUNT, limit=1)
        if not pages:
            return {}, {}, {}
        events, totals = decode_page(pages[0])
        ending = events[-1].data if events[-1].kind == "execution.ended" else {}
        raised = totals.get("raised", {}).get("", {})
        while "" not in totals["spend"] and pages:
            pages = await self.store.pages(run.key, pages[0].seq - 1, limit=1)
            totals = decode_page(pages[0])[1] if pages else totals
        return ending, totals["spend"].get("", {}), raised

    async def _attempts(self, run: Run) -> list[Attempt]:
        attempts = Attempts()
        async for events in self._pages(run, 1):
            for event in events:
                attempts.add(self.redacted(event) if "error" in event.data else event)
        if not await self.is_owned(run):
            attempts.stop(has_ended=run.status in ENDED)
        for wait in await self.store.waits.by_seq(run.key, list(attempts.uncertain)):
            if wait.answer:
                action = orjson.loads(wait.answer)["action"]
                attempts.uncertain[wait.seq].status = RESOLVED_AS[action]
        return attempts.all

    async def _caps(self, run: Run, raised: dict[str, float], ceilings: Caps) -> dict[str, float]:
        if run.pruned_at:
            return {}
        for cap, value in orjson.loads(run.top_up or "{}").items():
            raised[cap] = max(value, raised.get(cap, 0))
        plan = (await self.workflow(run)).plan
        declared = {**plan.default_caps, **plan.entry.caps}
        return dict(Account("", declared, Totals(raised={"": raised}), ceilings).caps)

    async def _page_with(self, run: Run, seq: int) -> list[Event]:
        for page in await self.store.pages(run.key, seq, limit=1):
            return decode_page(page)[0]
        raise _pruned(run)

    async def _pages(self, run: Run, seq: int) -> AsyncIterator[list[Event]]:
        """From the page that holds event `seq`, a bounded number at a time."""
        seen = 0
        while True:
            pages = await self.store.pages(run.key, seq, AT_ONCE)
            for page in pages:
                if page.seq > seen:
                    yield decode_page(page)[0]
                    if len(page.body) > LARGE_PAGE:
                        await asyncio.sleep(0)  # Runs and other requests get their turn.
            if len(pages) < AT_ONCE:
                return
            seq = seen = pages[-1].seq


def _check_among(what: str, given: str, known: Sequence[str]) -> None:
    if given not in known:
        hint = suggest(str(given), known, f"use one of {listing(known)}")
        raise errors.Malformed(errors.INVALID, f"unknown {what} `{given}`; {hint}")


def _planned(stored: bytes) -> Workflow[Any, Any]:
    return Workflow.from_json(orjson.loads(stored)).prepared()


def _pruned(run: Run) -> errors.Refused:
    message = f"run {run.id} was {run.status} and has been pruned; its id cannot be used again"
    return errors.Refused(errors.EXPIRED, message)


def _held(run: Run) -> Ending:
    return Ending("failed", error={"code": errors.HELD, "message": run.note or "", "path": ""})


def _why_idle(run: Run) -> str:
    if run.owner:
        return "its process has stopped"
    if run.due_at is None:
        return "an earlier run holds its exclusive key"
    return run.note or "no process has taken it up"


def _absences(run: Run, ending: dict[str, Any], spend: dict[str, Any]) -> dict[str, Absence]:
    if run.pruned_at:
        return dict.fromkeys(("output", "error", "spend", "attempts"), "expired")
    absent: dict[str, Absence] = dict(ending.get("absent", {}))
    if run.status != "completed":
        absent["output"] = "not-run"
    if "absent" in ending.get("error", ()):
        absent["error"] = "redacted"
    if Spend.of(spend).model_calls and "cost" not in spend:
        absent["cost"] = "not-configured"
    return absent
