"""One small workflow, a counter, through each interface. Each gives the time that a run takes."""

import asyncio
import json
import os
import secrets
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from time import perf_counter

import integrate
from adapters import Database
from adapters.mas_actors import COUNTER, WORKFLOWS
from checks import served_tools
from checks.bench import Bench, show
from figures import DURATION, STALL, Readings
from fleet import empty_fleet
from loads import expect
from mas_actors import Engine
from meter import Meter

STEPS = 10
GOAL = {"steps": STEPS}
CLIENTS = 16
RUNS_PER_CLIENT = {1: 25, CLIENTS: 10}
SOURCE = WORKFLOWS / "counter.mail"
TOOLS = ("--tools", served_tools.__file__)
PROGRAM = Path(sys.executable).with_name("mas-actors")


def time_per_run(seconds: float, outputs: list[object], runs: int) -> Readings:
    expect("outputs", outputs, [STEPS] * runs)
    return {DURATION.unit: 1000 * seconds / runs}


async def through_python(clients: int, each: int, database: Database) -> Readings:
    outputs, meter = [], Meter()

    async def client() -> None:
        for _ in range(each):
            outputs.append(await engine.run(COUNTER, GOAL))

    async with Engine(database, tools=[served_tools.increment]) as engine, meter.running():
        await asyncio.gather(*(client() for _ in range(clients)))
    return time_per_run(meter.seconds, outputs, clients * each) | meter.readings


async def through_command_line(database: Database) -> Readings:
    command = [PROGRAM, "run", SOURCE, *TOOLS, "--db", database, "--input", json.dumps(GOAL), "-q"]
    # The first run also creates the tables.
    subprocess.check_output(command)
    started = perf_counter()
    printed = subprocess.check_output(command)
    return time_per_run(perf_counter() - started, [json.loads(printed)], 1)


def http_client(address: str, runs: int) -> list[object]:
    """Starts a run, follows its events to the end, and fetches its output."""
    headers = {"Authorization": f"Bearer {os.environ['MAS_TOKEN']}"}

    def request(method: str, path: str, body: object = None) -> bytes:
        connection.request(method, path, body and json.dumps(body), headers)
        response = connection.getresponse()
        expect(f"success of {method} {path}", response.status < 300, True)
        return response.read()

    outputs = []
    with closing(HTTPConnection(address)) as connection:
        for _ in range(runs):
            run = json.loads(request("POST", "/v1/runs", {"workflow": "Counter", "input": GOAL}))
            request("GET", f"/v1/runs/{run['id']}/events")
            outputs.append(json.loads(request("GET", f"/v1/runs/{run['id']}"))["output"])
    return outputs


async def through_http(clients: int, each: int, database: Database) -> Readings:
    os.environ["MAS_TOKEN"] = secrets.token_hex(16)
    async with empty_fleet(None if isinstance(database, Path) else database) as fleet:
        server = fleet.serve(SOURCE, *TOOLS, "--port", "0")
        address = server.stderr.readline().strip().removeprefix("listening on http://")
        # The first request waits for the server to finish starting.
        http_client(address, 1)
        started = perf_counter()
        with ThreadPoolExecutor(clients) as threads:
            batches = threads.map(partial(http_client, address), [each] * clients)
            outputs = [output for batch in batches for output in batch]
        return time_per_run(perf_counter() - started, outputs, clients * each)


async def through_integrate(clients: int, each: int, database: Database) -> Readings:
    command, runs = [PROGRAM, "integrate", "--db", database], clients * each
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        integrate.shake_hands(server)
        execute = partial(integrate.execute, server, SOURCE, GOAL, lambda n: {"n": n + 1})
        # The first execution also compiles the file.
        execute(runs=1, at_once=1)
        started = perf_counter()
        outputs = execute(runs=runs, at_once=clients)
        return time_per_run(perf_counter() - started, outputs, runs)


def interfaces(bench: Bench) -> None:
    """A run of ten steps through each interface"""
    ways = {"Python": through_python, "HTTP": through_http, "integrate": through_integrate}
    works = {
        f"{name}, {clients} at a time": partial(way, clients, each)
        for clients, each in RUNS_PER_CLIENT.items()
        for name, way in ways.items()
    }
    works["command line, from process start"] = through_command_line
    for what, work in works.items():
        found = bench.medians(
            {"SQLite": bench.job(work), "PostgreSQL": bench.job(work, on_postgres=True)}
        )
        times = (f"{each[DURATION.unit]:,.1f} ms on {name}" for name, each in found.items())
        show(what, ", ".join(times))
        # A probe needs to be in the engine's process.
        for name, readings in found.items():
            if STALL.unit in readings:
                bench.stalls[f"{what}, on {name}"] = readings
