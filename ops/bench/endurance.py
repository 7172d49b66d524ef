"""Show that a mixed load leaves two `serve` processes flat. From the repository root, on Linux:

    uv run ops/bench/endurance.py [--minutes 10] [--rate 10] [--postgres]

It prints each period's median and highest readings, and fails if one grows or a run ends wrongly.
"""

import argparse
import asyncio
import json
import os
import secrets
import signal
import socket
import sys
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from itertools import cycle
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import monotonic

import httpx
import uvicorn

import mixed_load
from checks.postgres import Server
from mas_actors import Engine

SOURCE = Path(__file__).resolve().parent / "workflows/mixed.mail"
PRUNE_EVERY = 15
PATIENCE = 300
MOST_OPEN = 16
PERIODS = 10
WARM_UP = 3
# How far a reading's median may rise, from the end of the warm-up to the last period.
ALLOWED_GROWTH = {"MiB": 2.0, "handles": 8, "threads": 2, "WAL MiB": 1.0}

Readings = dict[tuple[str, str], float]


@asynccontextmanager
async def mock_model() -> AsyncIterator[str]:
    listener = socket.create_server(("127.0.0.1", 0))
    config = uvicorn.Config(mixed_load.model, lifespan="off", log_level="critical")
    server = uvicorn.Server(config)
    serving = asyncio.create_task(server.serve([listener]))
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
    finally:
        server.should_exit = server.force_exit = True
        await serving


@asynccontextmanager
async def served(source: Path, db: str) -> AsyncIterator[tuple[int, httpx.AsyncClient]]:
    token, log = secrets.token_hex(), source.with_name(f"{secrets.token_hex(4)}.log")
    arguments = ["serve", str(source), "--tools", mixed_load.__file__, "--port", "0", "--db", db]
    with log.open("w") as stderr:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "mas_actors", *arguments),
            env=os.environ | {"MAS_TOKEN": token},
            stderr=stderr,
            cwd=source.parent,
        )
    try:
        while not (address := log.read_text().partition("listening on ")[2].split()):
            if process.returncode is not None:
                raise SystemExit(log.read_text())
            await asyncio.sleep(0.1)
        headers = {"Authorization": f"Bearer {token}"}
        limits = httpx.Limits(max_connections=None, keepalive_expiry=1)
        options = {"headers": headers, "limits": limits, "timeout": PATIENCE, "trust_env": False}
        async with httpx.AsyncClient(base_url=address[0], **options) as client:
            yield process.pid, client
    finally:
        if process.returncode is None:
            process.terminate()
        await process.wait()
        if "Traceback" in log.read_text():
            print(log.read_text()[-4000:], file=sys.stderr)


def take_readings(pids: list[int], db: str) -> Readings:
    readings: Readings = {}
    for name, pid in zip("AB", pids, strict=True):
        process = Path(f"/proc/{pid}")
        pages = int((process / "statm").read_text().split()[1])
        readings[name, "MiB"] = pages * os.sysconf("SC_PAGE_SIZE") / 2**20
        readings[name, "handles"] = len(list((process / "fd").iterdir()))
        readings[name, "threads"] = len(list((process / "task").iterdir()))
    if "://" not in db:
        readings["", "WAL MiB"] = Path(f"{db}-wal").stat().st_size / 2**20
        readings["", "file MiB"] = Path(db).stat().st_size / 2**20
    return readings


async def take_census(pids: list[int], folder: Path) -> Counter[str]:
    total: Counter[str] = Counter()
    for pid in pids:
        file = folder / f"{pid}.census"
        file.write_text("")
        os.kill(pid, signal.SIGUSR1)
        while not file.read_text().endswith("}"):
            await asyncio.sleep(0.1)
        total += json.loads(file.read_text())
    return total


async def watch(pids: list[int], folder: Path, db: str, seconds: float) -> list[Readings]:
    """Each period's medians, of a reading every second."""
    periods = []
    for number in range(1, PERIODS + 1):
        samples, until = [], monotonic() + seconds / PERIODS
        while monotonic() < until:
            await asyncio.sleep(1)
            samples.append(take_readings(pids, db))
        periods.append({key: median(sample[key] for sample in samples) for key in samples[0]})
        if number == 1:
            print("minute", *(f"{' '.join(key):>12}" for key in samples[0]))
        highest = {key: max(sample[key] for sample in samples) for key in samples[0]}
        cells = (f"{periods[-1][key]:.1f}/{highest[key]:.1f}".rjust(12) for key in highest)
        print(f"{number * seconds / PERIODS / 60:6.1f}", *cells, flush=True)
        if number == WARM_UP:
            warm = await take_census(pids, folder)
    last = await take_census(pids, folder)
    print(f"live blocks in both: {warm['all blocks']:,} when warm, and then {last['all blocks']:,}")
    print("grew most:", dict((last - warm).most_common(10)))
    return periods


async def tidy(db: str) -> None:
    async with Engine(db) as engine:
        for customer in cycle(range(5)):
            await asyncio.sleep(PRUNE_EVERY)
            await engine.prune(f"{PRUNE_EVERY}s")
            await engine.forget(f"c{customer}")


async def see_through(kind: str, run_id: str, clients: list[httpx.AsyncClient]) -> None:
    async with asyncio.timeout(PATIENCE):
        await mixed_load.see_through(kind, run_id, clients)


async def endure(folder: Path, db: str, seconds: float, rate: float) -> list[Readings]:
    async with AsyncExitStack() as stack:
        source, address = folder / SOURCE.name, await stack.enter_async_context(mock_model())
        source.write_text(SOURCE.read_text().replace("http://mock.invalid", address))
        servers = [await stack.enter_async_context(served(source, db)) for _ in "AB"]
        pids, clients = [pid for pid, _ in servers], [client for _, client in servers]
        async with asyncio.TaskGroup() as group:
            watching = group.create_task(watch(pids, folder, db, seconds))
            tidying = group.create_task(tidy(db))
            kinds, runs = cycle(mixed_load.ENDINGS), 0
            # A machine that falls behind gets fewer runs, as a backlog would look like a leak.
            room = asyncio.Semaphore(MOST_OPEN)
            while not watching.done():
                await room.acquire()
                runs += 1
                client = group.create_task(see_through(next(kinds), f"r{runs}", clients))
                client.add_done_callback(lambda _: room.release())
                await asyncio.sleep(1 / rate)
            tidying.cancel()
    print(f"{runs:,} runs ended as they should")
    return watching.result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--rate", type=float, default=10, help="new runs a second")
    parser.add_argument("--postgres", action="store_true", help="use a private cluster")
    options = parser.parse_args()
    with Server(None) as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        db = str(folder / "runs.db")
        if options.postgres:
            db = stack.enter_context(stack.scratch_database())
        periods = asyncio.run(endure(folder, db, options.minutes * 60, options.rate))
    warm, last = periods[WARM_UP - 1], periods[-1]
    grown = [
        f"{process} {unit} grew from {warm[process, unit]:.1f} to {last[process, unit]:.1f}"
        for process, unit in last
        if unit in ALLOWED_GROWTH
        and last[process, unit] > warm[process, unit] + ALLOWED_GROWTH[unit]
    ]
    sys.exit("\n".join(grown) or None)


if __name__ == "__main__":
    main()
