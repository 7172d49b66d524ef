"""Each workload at ten times its size, and new runs on a full database."""

import uuid
from dataclasses import replace
from functools import partial

from adapters import Database
from checks.bench import Bench, show_against_best, show_ratio
from engines import OURS
from figures import ADDED_MEMORY, CPU_TIME, STEP_RATE, WALL_TIME, Readings
from isolation import run_job, scratch_folder
from job import Job
from loads import MANY_STEPS, count_at_once
from workloads import IMPORT, WORKLOADS

FACTOR = 10
MOST_GROWTH = 12
QUANTITIES = {"time": WALL_TIME, "processor time": CPU_TIME, "memory": ADDED_MEMORY}
STEPS_PER_OLD_RUN = 50
OLD_RUNS = 1_000_000 // STEPS_PER_OLD_RUN
OLD_RUNS_AT_ONCE = 200


def scale(bench: Bench) -> None:
    """Ten times the size"""
    for name, workload in WORKLOADS.items():
        if workload is IMPORT:
            continue
        larger, tenfold = replace(workload, size=FACTOR * workload.size), f"{name}, tenfold"
        found = bench.medians(
            {name: bench.workload(OURS, workload), tenfold: bench.workload(OURS, larger)}
        )
        bench.stalls |= found
        for quantity, figure in QUANTITIES.items():
            small, large = found[name][figure.unit], found[tenfold][figure.unit]
            detail = f"{figure.format(small)} to {figure.format(large)} {figure.unit}"
            show_ratio(f"{name}: {quantity}", large / small, detail, most=MOST_GROWTH)


def scattered_ids(count: int) -> list[str]:
    """Ids in order would all land at one end of an index, which is the easy case."""
    return [uuid.uuid4().hex for _ in range(count)]


async def fill(runs: int, database: Database) -> None:
    async with OURS.load()(database) as adapter:
        for _ in range(runs // OLD_RUNS_AT_ONCE):
            await count_at_once(adapter, scattered_ids(OLD_RUNS_AT_ONCE), STEPS_PER_OLD_RUN)


async def new_runs(runs: int, steps: int, database: Database) -> Readings:
    async with OURS.load()(database) as adapter:
        return await count_at_once(adapter, scattered_ids(runs), steps)


def million(bench: Bench, on_postgres: bool = False) -> None:
    """A million finished steps, on SQLite"""
    shapes = {"many": (WORKLOADS["many"].size, MANY_STEPS), "chain": (1, WORKLOADS["chain"].size)}
    with bench.database(on_postgres) as url, scratch_folder() as folder:
        run_job(Job(partial(fill, OLD_RUNS), url, time_limit_s=1200), folder)
        for name, (runs, steps) in shapes.items():
            work = partial(new_runs, runs, steps)
            what = f"{name}, on a full {'PostgreSQL' if on_postgres else 'SQLite'} database"
            on_full = partial(run_job, Job(work, url, probing=True), folder)
            found = bench.medians({what: on_full, "empty": bench.job(work, on_postgres)})
            full = bench.stalls[what] = found.pop(what)
            show_against_best(what, STEP_RATE, full, found, least=0.8)


def million_on_postgres(bench: Bench) -> None:
    """A million finished steps, on PostgreSQL"""
    million(bench, on_postgres=True)
