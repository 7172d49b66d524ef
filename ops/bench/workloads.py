"""What each workload asks of an engine, how its answers are checked, and what is timed."""

import asyncio
import gc
import resource
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

from adapters import Adapter
from application import random_text, tally
from engines import EngineSpec
from figures import (
    DATABASE_SIZE,
    DURATION,
    GROWTH,
    MEMORY_PER_RUN,
    STEP_RATE,
    TURN_RATE,
    Figure,
    Readings,
)

CHAIN_STEPS = 1000
MANY_RUNS = 500
MANY_STEPS = 10
AGENT_RUNS = 100
AGENT_TURNS = 10
HISTORY_TURNS = 200
GROWTH_WINDOW_TURNS = 20
PARKED_RUNS = 2000
STEPS_BEFORE_CRASH = 1000
CRASHED_RUN_ID = "crashed"


class WrongResult(Exception):
    """The engine did not do the work that it was timed for."""


def expect(what: str, actual: int, expected: int) -> None:
    if actual != expected:
        raise WrongResult(f"{what}: expected {expected}, got {actual}")


def run_ids(count: int) -> list[str]:
    return [f"run-{number}" for number in range(count)]


async def steps_per_second(adapter: Adapter, runs: int, steps: int) -> float:
    started = perf_counter()
    counts = await asyncio.gather(*(adapter.count(run_id, steps) for run_id in run_ids(runs)))
    elapsed = perf_counter() - started
    for count in counts:
        expect("final count", count, steps)
    expect("steps executed", tally.increments, runs * steps)
    return runs * steps / elapsed


async def turns_per_second(adapter: Adapter, runs: int, turns: int) -> float:
    started = perf_counter()
    conversations = (adapter.converse(run_id, random_text(), turns) for run_id in run_ids(runs))
    transcript_lengths = await asyncio.gather(*conversations)
    elapsed = perf_counter() - started
    for length in transcript_lengths:
        # The prompt and the final answer, and between them two messages a turn.
        expect("transcript length", length, 2 + 2 * turns)
    expect("tool calls", tally.lookups, runs * turns)
    return runs * turns / elapsed


def resident_kb() -> float:
    gc.collect()
    _size, resident_pages, *_ = Path("/proc/self/statm").read_text().split()
    return int(resident_pages) * resource.getpagesize() / 1024


def database_mb(database: Path) -> float:
    with_side_files = database.parent.glob(f"{database.name}*")
    return sum(file.stat().st_size for file in with_side_files) / 1e6


async def chain(engine: EngineSpec, database: Path) -> Readings:
    async with engine.load()(database) as adapter:
        return {STEP_RATE.unit: await steps_per_second(adapter, 1, CHAIN_STEPS)}


async def many(engine: EngineSpec, database: Path) -> Readings:
    async with engine.load()(database) as adapter:
        return {STEP_RATE.unit: await steps_per_second(adapter, MANY_RUNS, MANY_STEPS)}


async def agent(engine: EngineSpec, database: Path) -> Readings:
    async with engine.load()(database) as adapter:
        return {TURN_RATE.unit: await turns_per_second(adapter, AGENT_RUNS, AGENT_TURNS)}


async def history(engine: EngineSpec, database: Path) -> Readings:
    async with engine.load()(database) as adapter:
        rate = await turns_per_second(adapter, 1, HISTORY_TURNS)
    times = tally.model_call_times
    first_turns_s = times[GROWTH_WINDOW_TURNS] - times[0]
    last_turns_s = times[HISTORY_TURNS] - times[HISTORY_TURNS - GROWTH_WINDOW_TURNS]
    return {
        TURN_RATE.unit: rate,
        GROWTH.unit: last_turns_s / first_turns_s,
        # Read after closing, which folds the write-ahead log into the database.
        DATABASE_SIZE.unit: database_mb(database),
    }


async def parked(engine: EngineSpec, database: Path) -> Readings:
    async with engine.load()(database) as adapter:
        idle_kb = resident_kb()
        runs = [asyncio.create_task(adapter.park(run_id)) for run_id in run_ids(PARKED_RUNS)]
        while tally.holds < PARKED_RUNS:
            await asyncio.sleep(0.1)
            if ended := next(filter(asyncio.Task.done, runs), None):
                raise WrongResult(f"a parked run ended: {ended.exception()!r}")
        loaded_kb = resident_kb()
        for run in runs:
            run.cancel()
        await asyncio.wait(runs)
    return {MEMORY_PER_RUN.unit: (loaded_kb - idle_kb) / PARKED_RUNS}


async def crash_in_last_step(engine: EngineSpec, database: Path) -> None:
    tally.fatal_count = STEPS_BEFORE_CRASH
    async with engine.load()(database) as adapter:
        await adapter.count(CRASHED_RUN_ID, STEPS_BEFORE_CRASH + 1)


async def resume(engine: EngineSpec, database: Path) -> Readings:
    open_adapter = engine.load()
    # The clock starts before opening, or recovery done at start-up would be free.
    started = perf_counter()
    async with open_adapter(database) as adapter:
        count = await adapter.resume_count(CRASHED_RUN_ID, STEPS_BEFORE_CRASH + 1)
        elapsed = perf_counter() - started
    expect("final count", count, STEPS_BEFORE_CRASH + 1)
    expect("steps executed after the crash", tally.increments, 1)
    return {DURATION.unit: elapsed * 1000}


async def import_engine(engine: EngineSpec, database: Path) -> Readings:
    started = perf_counter()
    engine.load()
    return {DURATION.unit: (perf_counter() - started) * 1000}


@dataclass(frozen=True)
class Workload:
    name: str
    summary: str
    figures: tuple[Figure, ...]
    measure: Callable[[EngineSpec, Path], Awaitable[Readings]]
    crash: Callable[[EngineSpec, Path], Awaitable[None]] | None = None
    """Runs first, on the same database, in a process that it kills."""


IMPORT = Workload(
    name="import",
    summary="importing the embedding API in a fresh process",
    figures=(DURATION,),
    measure=import_engine,
)
_ALL = (
    Workload(
        name="chain",
        summary=f"one run of {CHAIN_STEPS:,} steps in sequence",
        figures=(STEP_RATE,),
        measure=chain,
    ),
    Workload(
        name="many",
        summary=f"{MANY_RUNS} runs at once, of {MANY_STEPS} steps each",
        figures=(STEP_RATE,),
        measure=many,
    ),
    Workload(
        name="agent",
        summary=(
            f"{AGENT_RUNS} agents at once, of {AGENT_TURNS} turns each; "
            "a turn is a model call and a tool call"
        ),
        figures=(TURN_RATE,),
        measure=agent,
    ),
    Workload(
        name="history",
        summary=(
            f"one agent of {HISTORY_TURNS} turns; growth is the time of its last "
            f"{GROWTH_WINDOW_TURNS} turns over that of its first {GROWTH_WINDOW_TURNS}"
        ),
        figures=(TURN_RATE, GROWTH, DATABASE_SIZE),
        measure=history,
    ),
    Workload(
        name="parked",
        summary=f"memory held by each of {PARKED_RUNS:,} runs that wait inside a step",
        figures=(MEMORY_PER_RUN,),
        measure=parked,
    ),
    Workload(
        name="resume",
        summary=f"opening the engine and finishing a run killed after {STEPS_BEFORE_CRASH:,} steps",
        figures=(DURATION,),
        measure=resume,
        crash=crash_in_last_step,
    ),
    IMPORT,
)
WORKLOADS = {workload.name: workload for workload in _ALL}
