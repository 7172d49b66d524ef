"""mas-actors at its defaults: every tool is effectful, so its intent is committed first."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import application
from adapters import Adapter, Database
from mas_actors import Engine, ModelReply, ModelRequest, RunWaiting, ToolCall, Workflow, load, tool

WORKFLOWS = Path(__file__).parent.parent / "workflows"
COUNTER = load(WORKFLOWS / "counter.mail")
FANOUT = load(WORKFLOWS / "fanout.mail")
CONVERSATION = load(WORKFLOWS / "conversation.mail")
PARKING = load(WORKFLOWS / "parking.mail")


@tool(name="Increment")
async def increment(n: int) -> dict[str, int]:
    return {"n": await application.increment(n)}


@tool(name="Lookup")
async def lookup() -> dict[str, str]:
    return {"text": await application.lookup()}


@tool(name="Hold")
async def hold() -> dict[str, bool]:
    await application.hold()
    return {"released": True}


class ScriptedModel:
    """One client serves all the runs of a workload, which have the same number of turns."""

    def __init__(self) -> None:
        self.turns = 0
        # A run returns only its answer. No two are equal, so it identifies the transcript.
        self.transcript_length_by_answer: dict[str, int] = {}

    async def complete(self, request: ModelRequest) -> ModelReply:
        text = await application.generate()
        if application.has_turns_left(len(request.messages), self.turns):
            return ModelReply(text=text, tool_calls=(ToolCall(name="Lookup", arguments="{}"),))
        self.transcript_length_by_answer[text] = len(request.messages) + 1
        return ModelReply(text=text)


class MasActorsAdapter(Adapter):
    def __init__(self, engine: Engine, model: ScriptedModel, counter: Workflow) -> None:
        self._engine = engine
        self._model = model
        self._counter = counter

    async def count(self, run_id: str, steps: int) -> int:
        return int(await self._engine.run(self._counter, {"steps": steps}, run_id=run_id))

    async def resume_count(self, run_id: str, steps: int) -> int:
        try:
            return await self.count(run_id, steps)
        except RunWaiting:
            # The peers repeat an interrupted step unasked. An effectful call needs permission,
            # and giving it is part of the time.
            await self._engine.resolve(run_id, retry=True)
            return await self.count(run_id, steps)

    async def fan_out(self, run_id: str, width: int) -> int:
        return int(await self._engine.run(FANOUT, {"numbers": list(range(width))}, run_id=run_id))

    async def converse(self, run_id: str, prompt: str, turns: int) -> int:
        self._model.turns = turns
        answer = await self._engine.run(CONVERSATION, {"prompt": prompt}, run_id=run_id)
        return self._model.transcript_length_by_answer.pop(answer)

    async def park(self, run_id: str) -> None:
        await self._engine.run(PARKING, {}, run_id=run_id)


@asynccontextmanager
async def open_adapter(
    database: Database, counter: Workflow = COUNTER, counting_tool: object = increment
) -> AsyncIterator[Adapter]:
    model = ScriptedModel()
    tools = [counting_tool, lookup, hold]
    async with Engine(database, tools=tools, providers={"Host": model}) as engine:
        yield MasActorsAdapter(engine, model, counter)
