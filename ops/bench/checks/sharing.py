"""PostgreSQL: against the peers on the same server, and shared between workers."""

import asyncio
import signal
from dataclasses import replace
from functools import partial
from time import perf_counter

from adapters.mas_actors import COUNTER
from checks.bench import Bench, show_against_best
from checks.interfaces import GOAL, SOURCE, STEPS, TOOLS
from engines import ENGINES
from figures import RUN_RATE, Readings
from fleet import empty_fleet
from loads import expect
from workloads import WORKLOADS

PEERS = [ENGINES["dbos"], ENGINES["langgraph"]]
# Smaller than in the comparison, where the peers take many seconds over each.
SIZES = {"chain": 500, "many": 100, "agent": 25}
QUEUED_RUNS = 1500
POLL_S = 0.05
MORE_THAN_NOISE = 1.1


async def drain_queue(worker_count: int, url: str) -> Readings:
    async with empty_fleet(url) as fleet:
        client = fleet.client
        workers = [fleet.serve(SOURCE, *TOOLS, "--no-http") for _ in range(worker_count)]
        # They are held while the queue fills, so that neither starting nor submitting is timed.
        for worker in workers:
            worker.send_signal(signal.SIGSTOP)
        handles = await asyncio.gather(*(client.submit(COUNTER, GOAL) for _ in range(QUEUED_RUNS)))
        started = perf_counter()
        for worker in workers:
            worker.send_signal(signal.SIGCONT)
        for status in ("queued", "running"):
            while await client.runs(status=status, limit=1):
                await asyncio.sleep(POLL_S)
        elapsed = perf_counter() - started
        fleet.kill_workers()
        completed = await client.runs(status="completed", limit=QUEUED_RUNS)
        expect("completed runs", len(completed), QUEUED_RUNS)
        expect("outputs", {await handle.result() for handle in handles}, {STEPS})
    return {RUN_RATE.unit: QUEUED_RUNS / elapsed}


def postgres(bench: Bench) -> None:
    """PostgreSQL"""
    for name, size in SIZES.items():
        workload = replace(WORKLOADS[name], size=size)
        bench.compare(f"{name}, on PostgreSQL", workload, PEERS, on_postgres=True, least=2)


def workers(bench: Bench) -> None:
    """Workers that share a queue in PostgreSQL"""
    found = bench.medians(
        {
            name: bench.job(partial(drain_queue, count), on_postgres=True)
            for name, count in (("one worker", 1), ("two workers", 2))
        }
    )
    two = found.pop("two workers")
    show_against_best("two workers", RUN_RATE, two, found, least=MORE_THAN_NOISE)
