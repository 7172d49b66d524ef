"""DBOS, with async workflows and steps and nothing but its system database."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from dbos import DBOS, DBOSConfig, SetWorkflowID, WorkflowHandleAsync

import application
from adapters import Adapter, Database
from adapters.wal import enable_wal

# At DBOS's default of a second, `resume` would time the polling and not the recovery.
RESULT_POLL_S = 0.02

increment_step = DBOS.step()(application.increment)
model_step = DBOS.step()(application.model_message)
tool_step = DBOS.step()(application.tool_message)
hold_step = DBOS.step()(application.hold)


@DBOS.workflow()
async def counter(steps: int) -> int:
    count = 0
    while count < steps:
        count = await increment_step(count)
    return count


@DBOS.workflow()
async def fanout(width: int) -> int:
    counts = await asyncio.gather(*map(increment_step, range(width)))
    return sum(counts)


@DBOS.workflow()
async def conversation(prompt: str, turns: int) -> int:
    transcript = [application.user_message(prompt)]
    while True:
        reply = await model_step(transcript, turns)
        transcript.append(reply)
        if not reply["calls_tool"]:
            return len(transcript)
        transcript.append(await tool_step())


@DBOS.workflow()
async def parking() -> None:
    await hold_step()


class DbosAdapter(Adapter):
    async def count(self, run_id: str, steps: int) -> int:
        with SetWorkflowID(run_id):
            return await counter(steps)

    async def resume_count(self, run_id: str, steps: int) -> int:
        # DBOS restarts interrupted workflows by itself when it launches.
        recovering: WorkflowHandleAsync[int] = await DBOS.retrieve_workflow_async(run_id)
        return await recovering.get_result(polling_interval_sec=RESULT_POLL_S)

    async def fan_out(self, run_id: str, width: int) -> int:
        with SetWorkflowID(run_id):
            return await fanout(width)

    async def converse(self, run_id: str, prompt: str, turns: int) -> int:
        with SetWorkflowID(run_id):
            return await conversation(prompt, turns)

    async def park(self, run_id: str) -> None:
        with SetWorkflowID(run_id):
            await parking()


@asynccontextmanager
async def open_adapter(database: Database) -> AsyncIterator[Adapter]:
    url = database
    if isinstance(database, Path):
        enable_wal(database)
        url = f"sqlite:///{database}"
    DBOS(
        config=DBOSConfig(
            name="benchmark",
            application_version="benchmark",
            system_database_url=url,
            log_level="ERROR",
            enable_otlp=False,
        )
    )
    DBOS.launch()
    try:
        yield DbosAdapter()
    finally:
        DBOS.destroy()
