"""Temporal's workflows and activities, apart because its sandbox imports them anew per run."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import TypeVar

from temporalio import activity, workflow

with workflow.unsafe.imports_passed_through():
    import application
    from application import Message

ACTIVITY_TIMEOUT = timedelta(minutes=3)
Result = TypeVar("Result")


@activity.defn
async def increment(count: int) -> int:
    return await application.increment(count)


@activity.defn
async def call_model(transcript: list[Message], turns: int) -> Message:
    return await application.model_message(transcript, turns)


@activity.defn
async def call_tool() -> Message:
    return await application.tool_message()


async def execute(step: Callable[..., Awaitable[Result]], *args: object) -> Result:
    return await workflow.execute_activity(step, args=args, start_to_close_timeout=ACTIVITY_TIMEOUT)


@workflow.defn
class Counter:
    @workflow.run
    async def run(self, steps: int) -> int:
        count = 0
        while count < steps:
            count = await execute(increment, count)
        return count


@workflow.defn
class Fanout:
    @workflow.run
    async def run(self, width: int) -> int:
        counts = await asyncio.gather(*(execute(increment, number) for number in range(width)))
        return sum(counts)


@workflow.defn
class Conversation:
    @workflow.run
    async def run(self, prompt: str, turns: int) -> int:
        transcript = [application.user_message(prompt)]
        while True:
            reply = await execute(call_model, transcript, turns)
            transcript.append(reply)
            if not reply["calls_tool"]:
                return len(transcript)
            transcript.append(await execute(call_tool))
