"""Apache Burr, with its async SQLite persister on one shared connection and no tracker."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from burr.core import ApplicationBuilder, Condition, GraphBuilder, State, action
from burr.core.graph import Graph
from burr.core.parallelism import MapStates
from burr.integrations.persisters.b_aiosqlite import AsyncSQLitePersister

import application
from adapters import Adapter
from adapters.wal import enable_wal


@action(reads=["count"], writes=["count"])
async def increment(state: State[Any]) -> State[Any]:
    return state.update(count=await application.increment(state["count"]))


@action(reads=["transcript", "turns"], writes=["transcript"])
async def call_model(state: State[Any]) -> State[Any]:
    reply = await application.model_message(state["transcript"], state["turns"])
    return state.append(transcript=reply)


@action(reads=["transcript"], writes=["transcript"])
async def call_tool(state: State[Any]) -> State[Any]:
    return state.append(transcript=await application.tool_message())


@action(reads=[], writes=[])
async def hold(state: State[Any]) -> State[Any]:
    await application.hold()
    return state


@action(reads=[], writes=[])
async def end(state: State[Any]) -> State[Any]:
    """Runs halt before this action, so it costs Burr no extra write."""
    return state


class IncrementEach(MapStates):
    """Each branch is an application of its own, saved by its parent's persister."""

    reads = ("width",)
    writes = ("total",)

    def is_async(self) -> bool:
        return True

    def action(self, state: State[Any], inputs: object) -> Any:
        return increment

    async def states(
        self, state: State[Any], context: object, inputs: object
    ) -> AsyncIterator[State[Any]]:
        for number in range(state["width"]):
            yield state.update(count=number)

    async def reduce(self, state: State[Any], branches: AsyncIterator[State[Any]]) -> State[Any]:
        counts = [branch["count"] async for branch in branches]
        return state.update(total=sum(counts))


def has_steps_left(state: State[Any]) -> bool:
    return bool(state["count"] < state["steps"])


def model_called_tool(state: State[Any]) -> bool:
    return bool(state["transcript"][-1]["calls_tool"])


COUNTER = (
    GraphBuilder()
    .with_actions(increment, end)
    .with_transitions(
        ("increment", "increment", Condition.lmda(has_steps_left, ["count", "steps"])),
        ("increment", "end"),
    )
    .build()
)
FANOUT = (
    GraphBuilder()
    .with_actions(increment_each=IncrementEach(), end=end)
    .with_transitions(("increment_each", "end"))
    .build()
)
CONVERSATION = (
    GraphBuilder()
    .with_actions(call_model, call_tool, end)
    .with_transitions(
        ("call_model", "call_tool", Condition.lmda(model_called_tool, ["transcript"])),
        ("call_model", "end"),
        ("call_tool", "call_model"),
    )
    .build()
)
PARKING = GraphBuilder().with_actions(hold, end).with_transitions(("hold", "end")).build()


class BurrAdapter(Adapter):
    def __init__(self, persister: AsyncSQLitePersister) -> None:
        self._persister = persister

    async def count(self, run_id: str, steps: int) -> int:
        state = await self._start_or_continue(run_id, COUNTER, count=0, steps=steps)
        return int(state["count"])

    async def resume_count(self, run_id: str, steps: int) -> int:
        return await self.count(run_id, steps)

    async def fan_out(self, run_id: str, width: int) -> int:
        state = await self._start_or_continue(run_id, FANOUT, width=width)
        return int(state["total"])

    async def converse(self, run_id: str, prompt: str, turns: int) -> int:
        opening = [application.user_message(prompt)]
        state = await self._start_or_continue(run_id, CONVERSATION, transcript=opening, turns=turns)
        return len(state["transcript"])

    async def park(self, run_id: str) -> None:
        await self._start_or_continue(run_id, PARKING)

    async def _start_or_continue(self, run_id: str, graph: Graph, **initial: object) -> State[Any]:
        app = await (
            ApplicationBuilder()
            .with_graph(graph)
            .with_identifiers(app_id=run_id)
            .with_state_persister(self._persister)
            .initialize_from(
                self._persister,
                resume_at_next_action=True,
                default_state=initial,
                default_entrypoint=graph.actions[0].name,
            )
            .abuild()
        )
        _action, _result, state = await app.arun(halt_before=["end"])
        return state


@asynccontextmanager
async def open_adapter(database: Path) -> AsyncIterator[Adapter]:
    enable_wal(database)
    async with AsyncSQLitePersister.from_values(db_path=str(database)) as persister:
        await persister.initialize()
        yield BurrAdapter(persister)
