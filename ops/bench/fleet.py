"""Real `serve` processes on an empty database, and the tool through which they are watched."""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, chdir
from dataclasses import dataclass
from pathlib import Path

from mas_actors import Engine, load, tool

SOURCE = Path(__file__).resolve().parent / "workflows/desk.mail"
DESK = load(SOURCE)


@dataclass(frozen=True)
class Mark:
    """One call of the tool. On Linux, all processes share the monotonic clock."""

    at: float
    tasks: int


@tool(name="Mark")
async def mark(task: str, ctx) -> dict:
    unfinished = Path(f"{os.getpid()}.part")
    unfinished.write_text(json.dumps({"at": time.monotonic(), "tasks": len(asyncio.all_tasks())}))
    unfinished.rename(f"{ctx.run_id}.{ctx.attempt}")
    if task == "hang" and ctx.attempt == 1:
        await asyncio.Event().wait()
    return {"done": True}


class Worker(subprocess.Popen):
    def cpu_seconds(self) -> float:
        threads = Path(f"/proc/{self.pid}/task").iterdir()
        return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9

    def megabytes(self) -> float:
        resident_pages = int(Path(f"/proc/{self.pid}/statm").read_text().split()[1])
        return resident_pages * os.sysconf("SC_PAGE_SIZE") / 1e6


class Fleet:
    def __init__(self, db: str, client: Engine) -> None:
        self.db = db
        self.client = client
        self._workers: list[Worker] = []

    def add_worker(self) -> Worker:
        return self.serve(SOURCE, "--no-http", "--tools", Path(__file__).resolve())

    def serve(self, *arguments: str | Path) -> Worker:
        worker = Worker(
            [sys.executable, "-m", "mas_actors", "serve", *arguments],
            env=os.environ | {"MAS_DB": self.db},
            stderr=subprocess.PIPE,
            text=True,
        )
        self._workers.append(worker)
        if "working on" not in (greeting := worker.stderr.readline()):
            raise SystemExit(greeting + worker.stderr.read())
        return worker

    def kill_workers(self) -> None:
        while self._workers:
            with self._workers.pop() as worker:
                worker.kill()

    async def mark(self, run_id: str, attempt: int = 1) -> Mark:
        path = Path(f"{run_id}.{attempt}")
        async with asyncio.timeout(120):
            while not path.exists():
                await asyncio.sleep(0.02)
        return Mark(**json.loads(path.read_text()))


@asynccontextmanager
async def empty_fleet(postgres: str | None) -> AsyncIterator[Fleet]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        db = postgres or f"{folder}/runs.db"
        async with Engine(db, tools=[mark]) as client:
            if await client.runs(limit=1):
                raise SystemExit("this database has runs in it; give an empty one")
            fleet = Fleet(db, client)
            try:
                yield fleet
            finally:
                fleet.kill_workers()
                if postgres:
                    await _drop_tables(postgres)


async def _drop_tables(url: str) -> None:
    import asyncpg

    connection = await asyncpg.connect(url)
    await connection.execute("DROP SCHEMA mas_actors CASCADE")
    await connection.close()
