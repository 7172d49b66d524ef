"""Tools that only read, and tools that are plain functions."""

from dataclasses import replace

from checks.bench import Bench, show_against_best
from engines import ENGINES, OURS
from figures import STEP_RATE
from workloads import WORKLOADS

READING = replace(OURS, module="mas_actors_variants", options={"reading": True})
SYNCHRONOUS = replace(OURS, module="mas_actors_variants", options={"synchronous": True})
FASTEST_PEER = ENGINES["burr"]


def tools(bench: Bench) -> None:
    """Kinds of tool, against the fastest peer's coroutines"""
    chain, many, peer = WORKLOADS["chain"], WORKLOADS["many"], FASTEST_PEER.title
    cases = [
        ("chain of read tools", READING, chain, 4),
        ("chain of synchronous tools", SYNCHRONOUS, chain, None),
        ("many, with synchronous tools", SYNCHRONOUS, many, None),
    ]
    for what, engine, workload, least in cases:
        found = bench.medians(
            {what: bench.workload(engine, workload), peer: bench.workload(FASTEST_PEER, workload)}
        )
        ours = bench.stalls[what] = found.pop(what)
        show_against_best(what, STEP_RATE, ours, found, least)
