"""LangGraph, with its async checkpointers. That for SQLite turns WAL on by itself.

Every node and router is a coroutine, which spares LangGraph a hop to its thread pool.
"""

import operator
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any, TypedDict

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolCall
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import END, START, StateGraph, add_messages
from langgraph.graph.message import _messages_delta_reducer
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Send

import application
from adapters import Adapter, Database

MAX_STEPS = 2000
POSTGRES_CONNECTIONS = 10


class Counter(TypedDict):
    count: int
    steps: int


class Branch(TypedDict):
    count: int


class Fanout(TypedDict):
    width: int
    counts: Annotated[list[int], operator.add]
    total: int


class Conversation(TypedDict):
    """Each checkpoint holds the whole transcript."""

    messages: Annotated[list[AnyMessage], add_messages]
    turns: int


class DeltaConversation(TypedDict):
    """Each checkpoint holds only the new messages. The channel is in beta."""

    messages: Annotated[list[AnyMessage], DeltaChannel(_messages_delta_reducer)]
    turns: int


async def increment(state: Counter) -> dict[str, int]:
    return {"count": await application.increment(state["count"])}


async def repeat_or_end(state: Counter) -> str:
    return "increment" if state["count"] < state["steps"] else END


async def send_branches(state: Fanout) -> list[Send]:
    return [Send("increment_one", Branch(count=number)) for number in range(state["width"])]


async def increment_one(state: Branch) -> dict[str, list[int]]:
    return {"counts": [await application.increment(state["count"])]}


async def add_up(state: Fanout) -> dict[str, int]:
    return {"total": sum(state["counts"])}


# The state is `Any` in these two: LangGraph would take a named type as the node's schema.
async def call_model(state: Any) -> dict[str, list[AIMessage]]:
    transcript_length = len(state["messages"])
    calls = []
    if application.has_turns_left(transcript_length, state["turns"]):
        calls.append(ToolCall(name="lookup", args={}, id=f"call-{transcript_length}"))
    return {"messages": [AIMessage(await application.generate(), tool_calls=calls)]}


async def call_tool_or_end(state: Any) -> str:
    return "call_tool" if state["messages"][-1].tool_calls else END


async def hold(state: Counter) -> None:
    await application.hold()


LOOKUP = tool(application.lookup)


def counter_graph() -> StateGraph:
    graph = StateGraph(Counter)
    graph.add_node(increment)
    graph.add_edge(START, "increment")
    graph.add_conditional_edges("increment", repeat_or_end)
    return graph


def fanout_graph() -> StateGraph:
    graph = StateGraph(Fanout)
    graph.add_node(increment_one)
    graph.add_node(add_up)
    graph.add_conditional_edges(START, send_branches)
    graph.add_edge("increment_one", "add_up")
    return graph


def conversation_graph(schema: type) -> StateGraph:
    graph = StateGraph(schema)
    graph.add_node(call_model)
    graph.add_node("call_tool", ToolNode([LOOKUP]))
    graph.add_edge(START, "call_model")
    graph.add_conditional_edges("call_model", call_tool_or_end)
    graph.add_edge("call_tool", "call_model")
    return graph


def parking_graph() -> StateGraph:
    graph = StateGraph(Counter)
    graph.add_node(hold)
    graph.add_edge(START, "hold")
    return graph


async def invoke(graph: CompiledStateGraph, run_id: str, initial: object) -> Any:
    config = RunnableConfig(recursion_limit=MAX_STEPS, configurable={"thread_id": run_id})
    # By default the next step starts before the last is saved, which the others do not allow.
    return await graph.ainvoke(initial, config, durability="sync")


class LangGraphAdapter(Adapter):
    def __init__(self, checkpointer: BaseCheckpointSaver, conversation_schema: type) -> None:
        self._counter = counter_graph().compile(checkpointer)
        self._fanout = fanout_graph().compile(checkpointer)
        self._conversation = conversation_graph(conversation_schema).compile(checkpointer)
        self._parking = parking_graph().compile(checkpointer)

    async def count(self, run_id: str, steps: int) -> int:
        state = await invoke(self._counter, run_id, Counter(count=0, steps=steps))
        return int(state["count"])

    async def resume_count(self, run_id: str, steps: int) -> int:
        # Without an input, LangGraph continues from the thread's last checkpoint.
        state = await invoke(self._counter, run_id, None)
        return int(state["count"])

    async def fan_out(self, run_id: str, width: int) -> int:
        state = await invoke(self._fanout, run_id, {"width": width})
        return int(state["total"])

    async def converse(self, run_id: str, prompt: str, turns: int) -> int:
        opening = Conversation(messages=[HumanMessage(prompt)], turns=turns)
        state = await invoke(self._conversation, run_id, opening)
        return len(state["messages"])

    async def park(self, run_id: str) -> None:
        await invoke(self._parking, run_id, Counter(count=0, steps=1))


@asynccontextmanager
async def open_checkpointer(database: Database) -> AsyncIterator[Any]:
    if isinstance(database, Path):
        async with AsyncSqliteSaver.from_conn_string(str(database)) as checkpointer:
            yield checkpointer
        return

    from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
    from psycopg_pool import AsyncConnectionPool

    # On a single connection, the runs would take turns.
    settings = {"autocommit": True, "prepare_threshold": 0}
    async with AsyncConnectionPool(
        database, min_size=POSTGRES_CONNECTIONS, kwargs=settings, open=False
    ) as pool:
        await pool.wait()
        yield AsyncPostgresSaver(pool)


@asynccontextmanager
async def open_adapter(database: Database, delta: bool = False) -> AsyncIterator[Adapter]:
    async with open_checkpointer(database) as checkpointer:
        await checkpointer.setup()
        yield LangGraphAdapter(checkpointer, DeltaConversation if delta else Conversation)
