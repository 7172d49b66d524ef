"""Small and large values: as an agent's messages, and passed from tool to tool."""

import secrets
from dataclasses import replace
from functools import partial
from typing import Any

import loads
from adapters import Database
from adapters.mas_actors import WORKFLOWS
from application import tally
from checks.bench import Bench, show
from checks.tools import FASTEST_PEER
from engines import EngineSpec
from figures import WALL_TIME, Readings
from mas_actors import Engine, load, tool
from meter import Meter
from workloads import WORKLOADS

SIZES = {"100 B": 100, "10 KB": 10_000, "1 MB": 1_000_000}
ROW_BYTES = 50

Parcel = dict[str, Any]


def parcel_of(size: int, as_rows: bool) -> Parcel:
    if not as_rows:
        return {"text": secrets.token_hex(size // 2), "rows": []}
    numbers = range(size // ROW_BYTES)
    rows = [{"id": number, "name": secrets.token_hex(8), "paid": True} for number in numbers]
    return {"text": "", "rows": rows}


async def relay(size: int, as_rows: bool, stops: int, database: Database) -> Readings:
    parcels = [parcel_of(size, as_rows) for _ in range(stops + 1)]
    upcoming, meter = iter(parcels), Meter()
    first = next(upcoming)

    @tool(name="Forward")
    async def forward(parcel: Parcel) -> dict[str, Parcel]:
        return {"parcel": next(upcoming)}

    workflow = load(WORKFLOWS / "relay.mail")
    async with Engine(database, tools=[forward]) as engine, meter.running():
        delivered = await engine.run(workflow, {"stops": stops, "parcel": first})
    loads.expect("the last parcel was delivered", delivered == parcels[-1], True)
    return meter.readings


async def converse(size: int, engine: EngineSpec, runs: int, database: Database) -> Readings:
    tally.message_bytes = size
    return await loads.agent(engine, runs, database)


def payloads(bench: Bench) -> None:
    """Payloads"""
    for name, size in SIZES.items():
        is_large = size > 100_000
        agents = replace(WORKLOADS["agent"], size=1 if is_large else 50)
        agents = replace(agents, measure=partial(converse, size))
        bench.compare(f"agents, with messages of {name}", agents, [FASTEST_PEER])

        stops = 10 if is_large else 300
        found = bench.medians(
            {
                f"chain, passing {name} of {kind}": bench.job(partial(relay, size, as_rows, stops))
                for kind, as_rows in (("text", False), ("records", True))
            }
        )
        bench.stalls |= found
        for what, readings in found.items():
            show(what, f"{1000 * readings[WALL_TIME.unit] / stops:,.2f} ms a step")
