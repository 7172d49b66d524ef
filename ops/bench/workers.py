"""Measure takeover, wake-up and the cost of waiting, on Linux. From the root of the repository:

    uv run ops/bench/workers.py [--postgres URL]

The URL's database must hold no runs, and its schema `mas_actors` is dropped afterwards.
"""

import asyncio
import random
import signal
from collections.abc import Awaitable, Callable
from functools import partial
from statistics import median
from time import monotonic

from fleet import DESK, Fleet, empty_fleet
from mas_stores import DEFAULT_LEASE, Store
from options import add_selection, parser_for

RUNS_IN_FLIGHT = 50
RESPONSES = 50
IDLE_SECONDS = 10
WAITING_RUNS = 100_000
AT_ONCE = 1000
LISTINGS = {
    "all": {},
    "by status (waiting)": {"status": "waiting_for_input"},
    "by status (completed)": {"status": "completed"},
    "by workflow": {"workflow": "Desk"},
    "by workflow and status": {"workflow": "Desk", "status": "completed"},
    "by rare label": {"labels": {"customer": "done7"}},
    "by common label": {"labels": {"shop": "main"}},
    "by both labels": {"labels": {"shop": "main", "customer": "done7"}},
    "by common label and status": {"labels": {"shop": "main"}, "status": "completed"},
}


def report(what: str, figure: str) -> None:
    print(f"  {what:<44}{figure}", flush=True)


def spread(samples: list[float], unit: str) -> str:
    return f"median {median(samples):.2f} {unit}, worst {max(samples):.2f} {unit}"


async def takeover(fleet: Fleet, blow: signal.Signals, name: str) -> float:
    """Seconds from the blow until the last of the victim's runs is at work elsewhere."""
    victim, run_ids = fleet.add_worker(), [f"{name}-{n}" for n in range(RUNS_IN_FLIGHT)]
    for run_id in run_ids:
        await fleet.client.submit(DESK, "hang", run_id=run_id)
        await fleet.mark(run_id)
    fleet.add_worker()
    await asyncio.sleep(random.random())
    struck_at = monotonic()
    victim.send_signal(blow)
    marks = [await fleet.mark(run_id, attempt=2) for run_id in run_ids]
    for run_id in run_ids:
        await fleet.client.handle(run_id).result()
    fleet.kill_workers()
    return max(mark.at for mark in marks) - struck_at


async def killed(fleet: Fleet) -> None:
    seconds = [await takeover(fleet, signal.SIGKILL, f"round{n}") for n in range(5)]
    report("takeover after SIGKILL (goal: 2 s)", spread(seconds, "s"))


async def frozen(fleet: Fleet) -> None:
    seconds = await takeover(fleet, signal.SIGSTOP, "frozen")
    report(f"takeover after SIGSTOP (goal: {DEFAULT_LEASE:g} s)", f"{seconds:.2f} s")


async def response(fleet: Fleet) -> None:
    run_ids, delays = await park(fleet, range(RESPONSES)), []
    fleet.add_worker()
    for run_id in run_ids:
        await asyncio.sleep(random.uniform(0.05, 0.2))
        sent_at = monotonic()
        await fleet.client.respond(run_id, True)
        delays.append(1000 * ((await fleet.mark(run_id)).at - sent_at))
    report("response to next call (goal: 100 ms)", spread(delays, "ms"))


async def idle(fleet: Fleet) -> None:
    report("idle worker (goal: 1% of a core)", await idle_worker(fleet, "probe"))


async def waiting(fleet: Fleet) -> None:
    for name in (f"done{n}" for n in range(200)):
        await fleet.client.run(DESK, "", run_id=name, labels=labels_of(name))
    without = await costs(fleet, "before")
    for start in range(0, WAITING_RUNS, AT_ONCE):
        await park(fleet, range(start, start + AT_ONCE))
    for what, figure in (await costs(fleet, "after")).items():
        report(what, f"{figure} with {WAITING_RUNS:,} waiting; {without[what]} with none")


def labels_of(run_id: str) -> dict[str, str]:
    return {"customer": run_id, "shop": "main"}


async def park(fleet: Fleet, numbers: range) -> list[str]:
    run_ids = [f"waiting{number}" for number in numbers]
    start = partial(fleet.client.start, DESK, "ask", keep=False)
    await asyncio.gather(*(start(run_id=name, labels=labels_of(name)) for name in run_ids))
    return run_ids


async def idle_worker(fleet: Fleet, probe: str) -> str:
    """Tasks are counted from within one run, so they include its own."""
    worker = fleet.add_worker()
    await fleet.client.submit(DESK, "", run_id=probe)
    tasks = (await fleet.mark(probe)).tasks
    await asyncio.sleep(2)
    before = worker.cpu_seconds()
    await asyncio.sleep(IDLE_SECONDS)
    share = (worker.cpu_seconds() - before) / IDLE_SECONDS
    figure = f"{share:.2%}, {tasks} tasks, {worker.megabytes():.1f} MB"
    fleet.kill_workers()
    return figure


async def costs(fleet: Fleet, probe: str) -> dict[str, str]:
    figures = {"idle worker": await idle_worker(fleet, probe), "claim": await claim_time(fleet)}
    for name, wanted in LISTINGS.items():
        figures[f"list {name}"] = await timed(partial(fleet.client.runs, **wanted))
    return figures


async def claim_time(fleet: Fleet) -> str:
    """What a worker asks of the store to find and reserve one run. It is then given back."""
    store, handle = await Store.open(fleet.db), await fleet.client.submit(DESK, "")

    async def claim() -> None:
        await store.claims.owners()
        await store.claims.next_due("workflow", "Desk")
        for run in await store.claims.reserve_due("bench", "workflow", "Desk", (), 256):
            await store.claims.give_back(run, None)

    figure = await timed(claim)
    await store.close()
    await handle.cancel()
    return figure


async def timed(operation: Callable[[], Awaitable[object]]) -> str:
    samples = []
    for _ in range(25):
        began = monotonic()
        await operation()
        samples.append(monotonic() - began)
    return f"{1000 * median(samples):.2f} ms"


MEASUREMENTS = {each.__name__: each for each in (killed, frozen, response, idle, waiting)}


async def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--postgres", metavar="URL", help="measure this database too")
    parser.add_argument("--no-sqlite", action="store_true")
    add_selection(parser, "--only", MEASUREMENTS, default=MEASUREMENTS)
    arguments = parser.parse_args()
    databases = {} if arguments.no_sqlite else {"SQLite": None}
    if arguments.postgres:
        databases["PostgreSQL"] = arguments.postgres
    for title, postgres in databases.items():
        print(title)
        for name in arguments.only:
            async with empty_fleet(postgres) as fleet:
                await MEASUREMENTS[name](fleet)


if __name__ == "__main__":
    asyncio.run(main())
