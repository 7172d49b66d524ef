"""The rows of the comparison: each workload's size, and what is asked of mas-actors on it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import loads
from adapters import Database
from engines import EngineSpec
from figures import (
    DATABASE_SIZE,
    DURATION,
    GROWTH,
    MEMORY_PER_RUN,
    STEP_RATE,
    TURN_RATE,
    Readings,
    Target,
)


@dataclass(frozen=True)
class Workload:
    name: str
    description: str
    """With a field for the size."""
    size: int
    targets: tuple[Target, ...]
    """The first is the headline."""
    measure: Callable[[EngineSpec, int, Database], Awaitable[Readings]]
    crash: Callable[[EngineSpec, int, Database], Awaitable[None]] | None = None
    """Runs first, on the same database, in a process that it kills."""

    @property
    def summary(self) -> str:
        return self.description.format(f"{self.size:,}")


IMPORT = Workload(
    name="import",
    description="the embedding API, in a fresh process",
    size=1,
    targets=(Target(DURATION, must=1, goal=2),),
    measure=loads.import_engine,
)
_ALL = (
    Workload(
        name="many",
        description=f"{{}} runs of {loads.MANY_STEPS} steps, at once",
        size=500,
        targets=(Target(STEP_RATE, must=2, goal=5),),
        measure=loads.many,
    ),
    Workload(
        name="agent",
        description=f"{{}} agents of {loads.AGENT_TURNS} turns, at once",
        size=100,
        targets=(Target(TURN_RATE, must=2, goal=5),),
        measure=loads.agent,
    ),
    Workload(
        name="fanout",
        description="one run of {} branches",
        size=1000,
        targets=(Target(STEP_RATE, must=4, goal=8),),
        measure=loads.fanout,
    ),
    Workload(
        name="history",
        description="one agent of {} turns",
        size=200,
        targets=(
            Target(TURN_RATE, must=2, goal=4),
            Target(GROWTH, ceiling=1.25),
            Target(DATABASE_SIZE, must=1),
        ),
        measure=loads.history,
    ),
    Workload(
        name="chain",
        description="one run of {} steps in a row",
        size=1000,
        targets=(Target(STEP_RATE, must=1.3, goal=2),),
        measure=loads.chain,
    ),
    Workload(
        name="parked",
        description="{} runs, each inside a tool call",
        size=2000,
        targets=(Target(MEMORY_PER_RUN, must=1, goal=2),),
        measure=loads.parked,
    ),
    Workload(
        name="resume",
        description="a run killed after {} steps",
        size=1000,
        targets=(Target(DURATION, must=0.5, goal=2),),
        measure=loads.resume,
        crash=loads.crash_in_last_step,
    ),
    IMPORT,
)
WORKLOADS = {workload.name: workload for workload in _ALL}
