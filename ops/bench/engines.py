"""The engines under comparison. Describing one here does not import it."""

import importlib
import shutil
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from functools import partial

from adapters import Adapter, Database

OpenAdapter = Callable[[Database], AbstractAsyncContextManager[Adapter]]


@dataclass(frozen=True)
class EngineSpec:
    name: str
    title: str
    module: str
    distributions: tuple[str, ...]
    options: Mapping[str, object] = field(default_factory=dict)
    """Keyword arguments for the module's `open_adapter`."""
    durable: bool = True
    program: str | None = None
    omissions: Mapping[str, str] = field(default_factory=dict)
    """Why a workload does not apply to this engine, by workload name."""

    def load(self) -> OpenAdapter:
        module = importlib.import_module(f"adapters.{self.module}")
        return partial(module.open_adapter, **self.options)

    def reason_to_skip(self, workload_name: str) -> str | None:
        if self.program and not shutil.which(self.program):
            return f"the `{self.program}` program is not on PATH"
        return self.omissions.get(workload_name)


_WITHOUT_AGENTS = ("chain", "many", "fanout", "parked", "resume")
_AGENT_LOOP_ONLY = dict.fromkeys(_WITHOUT_AGENTS, "it is an agent loop, not a workflow engine")
_LANGGRAPH_DISTRIBUTIONS = ("langgraph", "langgraph-checkpoint-sqlite")

OURS = EngineSpec(
    name="mas-actors",
    title="mas-actors",
    module="mas_actors",
    distributions=("mas-actors",),
)
_ALL = (
    OURS,
    EngineSpec(name="burr", title="Burr", module="burr", distributions=("apache-burr",)),
    EngineSpec(name="dbos", title="DBOS", module="dbos", distributions=("dbos",)),
    EngineSpec(
        name="langgraph",
        title="LangGraph",
        module="langgraph",
        distributions=_LANGGRAPH_DISTRIBUTIONS,
    ),
    EngineSpec(
        name="langgraph-delta",
        title="LangGraph delta",
        module="langgraph",
        distributions=_LANGGRAPH_DISTRIBUTIONS,
        options={"delta": True},
        omissions=dict.fromkeys(
            (*_WITHOUT_AGENTS, "import"), "it differs from LangGraph only in storing transcripts"
        ),
    ),
    EngineSpec(
        name="temporal",
        title="Temporal",
        module="temporal",
        distributions=("temporalio",),
        program="temporal",
        omissions=dict.fromkeys(
            ("parked", "resume"), "its runs live in a server, outside the measured process"
        ),
    ),
    EngineSpec(
        name="pydantic-ai",
        title="Pydantic AI",
        module="pydantic_ai",
        distributions=("pydantic-ai-slim",),
        durable=False,
        omissions=_AGENT_LOOP_ONLY,
    ),
    EngineSpec(
        name="openai-agents",
        title="OpenAI Agents",
        module="openai_agents",
        distributions=("openai-agents",),
        durable=False,
        omissions=_AGENT_LOOP_ONLY,
    ),
)
ENGINES = {engine.name: engine for engine in _ALL}
DEFAULT_ENGINES = [engine.name for engine in _ALL if engine.durable and not engine.program]
