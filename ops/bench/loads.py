"""What each workload asks of an engine, how its answers are checked, and what is timed.

Each takes an engine, its own size and a database.
"""

import asyncio
from contextlib import AsyncExitStack
from pathlib import Path
from time import perf_counter

from adapters import Adapter, Database
from application import random_text, tally
from engines import EngineSpec
from figures import (
    DATABASE_SIZE,
    DURATION,
    GROWTH,
    MEMORY_PER_RUN,
    STEP_RATE,
    TURN_RATE,
    Readings,
)
from meter import Meter, resident_kb

MANY_STEPS = 10
AGENT_TURNS = 10
GROWTH_WINDOW_TURNS = 20
CRASHED_RUN_ID = "crashed"


class WrongResult(Exception):
    """The engine did not do the work that it was timed for."""


def expect(what: str, actual: object, expected: object) -> None:
    if actual != expected:
        raise WrongResult(f"{what}: expected {expected}, got {actual}")


def run_ids(count: int) -> list[str]:
    return [f"run-{number}" for number in range(count)]


async def count_at_once(adapter: Adapter, ids: list[str], steps: int) -> Readings:
    meter, steps_before = Meter(), tally.increments
    async with meter.running():
        counts = await asyncio.gather(*(adapter.count(run_id, steps) for run_id in ids))
    for count in counts:
        expect("final count", count, steps)
    expect("steps executed", tally.increments - steps_before, len(ids) * steps)
    return {STEP_RATE.unit: len(ids) * steps / meter.seconds} | meter.readings


async def converse_at_once(adapter: Adapter, runs: int, turns: int) -> Readings:
    meter = Meter()
    async with meter.running():
        conversations = (adapter.converse(run_id, random_text(), turns) for run_id in run_ids(runs))
        transcript_lengths = await asyncio.gather(*conversations)
    for length in transcript_lengths:
        # The prompt and the final answer, and between them two messages a turn.
        expect("transcript length", length, 2 + 2 * turns)
    expect("tool calls", tally.lookups, runs * turns)
    expect("model calls", len(tally.model_call_times), runs * (turns + 1))
    return {TURN_RATE.unit: runs * turns / meter.seconds} | meter.readings


def database_mb(database: Path) -> float:
    with_side_files = database.parent.glob(f"{database.name}*")
    return sum(file.stat().st_size for file in with_side_files) / 1e6


async def chain(engine: EngineSpec, steps: int, database: Database) -> Readings:
    async with engine.load()(database) as adapter:
        return await count_at_once(adapter, run_ids(1), steps)


async def many(engine: EngineSpec, runs: int, database: Database) -> Readings:
    async with engine.load()(database) as adapter:
        return await count_at_once(adapter, run_ids(runs), MANY_STEPS)


async def fanout(engine: EngineSpec, width: int, database: Database) -> Readings:
    meter = Meter()
    async with engine.load()(database) as adapter, meter.running():
        total = await adapter.fan_out("fanout", width)
    expect("sum of the branches", total, width * (width + 1) // 2)
    expect("steps executed", tally.increments, width)
    return {STEP_RATE.unit: width / meter.seconds} | meter.readings


async def agent(engine: EngineSpec, runs: int, database: Database) -> Readings:
    async with engine.load()(database) as adapter:
        return await converse_at_once(adapter, runs, AGENT_TURNS)


async def history(engine: EngineSpec, turns: int, database: Path) -> Readings:
    async with engine.load()(database) as adapter:
        readings = await converse_at_once(adapter, 1, turns)
    times = tally.model_call_times
    first_turns_s = times[GROWTH_WINDOW_TURNS] - times[0]
    last_turns_s = times[turns] - times[turns - GROWTH_WINDOW_TURNS]
    return readings | {
        GROWTH.unit: last_turns_s / first_turns_s,
        # Read after closing, which folds the write-ahead log into the database.
        DATABASE_SIZE.unit: database_mb(database),
    }


async def parked(engine: EngineSpec, count: int, database: Path) -> Readings:
    meter = Meter()
    async with engine.load()(database) as adapter:
        idle_kb = resident_kb()
        async with meter.running():
            runs = [asyncio.create_task(adapter.park(run_id)) for run_id in run_ids(count)]
            while tally.holds < count:
                await asyncio.sleep(0.05)
                if ended := next(filter(asyncio.Task.done, runs), None):
                    raise WrongResult(f"a parked run ended: {ended.exception()!r}")
        loaded_kb = resident_kb()
        for run in runs:
            run.cancel()
        await asyncio.wait(runs)
    return {MEMORY_PER_RUN.unit: (loaded_kb - idle_kb) / count} | meter.readings


async def crash_in_last_step(engine: EngineSpec, finished_steps: int, database: Path) -> None:
    tally.fatal_count = finished_steps
    async with engine.load()(database) as adapter:
        await adapter.count(CRASHED_RUN_ID, finished_steps + 1)


async def resume(engine: EngineSpec, finished_steps: int, database: Path) -> Readings:
    open_adapter, meter = engine.load(), Meter()
    # The clock starts before opening, or recovery done at start-up would be free.
    async with AsyncExitStack() as closing, meter.running():
        adapter = await closing.enter_async_context(open_adapter(database))
        count = await adapter.resume_count(CRASHED_RUN_ID, finished_steps + 1)
    expect("final count", count, finished_steps + 1)
    expect("steps executed after the crash", tally.increments, 1)
    return {DURATION.unit: meter.seconds * 1000} | meter.readings


async def import_engine(engine: EngineSpec, size: int, database: Path) -> Readings:
    started = perf_counter()
    engine.load()
    return {DURATION.unit: (perf_counter() - started) * 1000}
