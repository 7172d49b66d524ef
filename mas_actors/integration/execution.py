"""One `run` message, from `run_started` to its ending."""

import asyncio
from typing import Any

from mas_actors import errors
from mas_actors.engine import Engine
from mas_actors.handle import SHORTEST_PAUSE, RunHandle
from mas_actors.integration.client import Client
from mas_actors.integration.messages import Run, TooLong, fitted
from mas_actors.integration.programs import CALLER, Programs
from mas_actors.integration.reports import Reports
from mas_actors.integration.scripts import scripts_in
from mas_actors.logs import logger
from mas_compiler.diagnostics import CompileError
from mas_compiler.workflow import Workflow
from mas_stores import StoreError


class Execution:
    """Its run gets a new id, as an execution's may be used again.

    Where runs are `kept`, others can see them, and so can answer what they wait for.
    """

    def __init__(self, message: Run, engine: Engine, client: Client, *, kept: bool) -> None:
        self.id = message.execution_id
        self._message = message
        self._engine = engine
        self._client = client
        self._kept = kept
        self._labels = {"execution_id": self.id}
        self._cancel_asked = asyncio.Event()
        self._cancel_told = asyncio.Event()
        self._reported = 0

    def cancel(self) -> None:
        self._cancel_asked.set()

    async def call(self, tool: str, arguments: dict[str, Any]) -> Any:
        if self._cancel_asked.is_set():
            await self._cancel_told.wait()
            raise errors.ToolError("the client cancelled the run")
        return await self._client.call(self.id, tool, arguments)

    async def perform(self, programs: Programs) -> None:
        """The ending is sent last, with no wait after it, so its id is free once that is read."""
        CALLER.set(self)
        self._send("run_started")
        try:
            program = programs.get(self._message.path)
            scripts = scripts_in(self._message, program.document)
            self._send("result", output=await self._run(program.workflow(scripts)))
        except (CompileError, errors.RunFailed, StoreError, TooLong) as error:
            self._send("run_error", error=fitted(error))
        except errors.RunWaiting as waiting:
            self._send("run_error", error=fitted(_why_stuck(waiting)))
        except Exception as error:
            logger.exception("execution %r crashed", self.id)
            message = f"[{errors.INTERNAL}] the engine met {type(error).__name__}: {error}"
            self._send("run_error", error=fitted(message))

    async def _run(self, workflow: Workflow[Any, Any]) -> Any:
        given = self._message.input
        handle = await self._engine.start(workflow, given, labels=self._labels, keep=False)
        reports = Reports(handle.id)
        reporter = asyncio.create_task(self._report(handle, reports, follow=True))
        canceller = asyncio.create_task(self._cancel_when_asked(handle))
        try:
            return await self._result(handle)
        finally:
            reporter.cancel()
            canceller.cancel()
            await asyncio.gather(reporter, canceller, return_exceptions=True)
            await self._report(handle, reports, follow=False)
            if not self._kept:
                await self._forget(handle)

    async def _result(self, handle: RunHandle[Any]) -> Any:
        while True:
            try:
                return await handle.plain_result(through_waits=self._kept)
            except errors.RunWaiting as waiting:
                # The run that holds its exclusive key is stuck, and is about to be forgotten.
                if any(pending.kind != "worker" for pending in waiting.pending):
                    raise
            await asyncio.sleep(SHORTEST_PAUSE)

    async def _report(self, handle: RunHandle[Any], reports: Reports, *, follow: bool) -> None:
        async for event in handle.events(self._reported, follow=follow):
            # Token deltas repeat a number, and the protocol has no place for them.
            if event.seq > self._reported:
                self._reported = event.seq
                self._send("event", event=reports.describe(event))
            if follow:
                await self._client.has_room.wait()

    async def _cancel_when_asked(self, handle: RunHandle[Any]) -> None:
        await self._cancel_asked.wait()
        try:
            await handle.cancel(wait=False)
        finally:
            self._cancel_told.set()
            self._client.abandon(self.id)

    async def _forget(self, handle: RunHandle[Any]) -> None:
        """What nobody can answer or resolve would hold memory, and its exclusive key, for ever."""
        engine = self._engine
        if not (await engine.erase(self._labels)).spared:
            return
        await handle.cancel()
        for pending in (await engine.show(handle.id)).pending:
            await engine.resolve(handle.id, pending.path, fail=True)
        await engine.erase(self._labels)

    def _send(self, type_: str, **members: object) -> None:
        self._client.send(type_, execution_id=self.id, **members)


def _why_stuck(waiting: errors.RunWaiting) -> str:
    for pending in waiting.pending:
        if pending.kind == "resolution":
            message = f"{pending.reason}; whether it took effect is unknown"
            return str(errors.RunFailed(errors.UNCERTAIN, message, pending.path))
    advice = "start `integrate` with --db, and answer it with `respond` or `signal`"
    return f"[{errors.BAD_RESPONSE}] {waiting}, which this protocol cannot give; {advice}"
