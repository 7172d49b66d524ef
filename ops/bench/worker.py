"""The process in which one measurement runs. `isolation.py` starts it."""

import asyncio
import json
import sys
from enum import StrEnum
from pathlib import Path

from engines import ENGINES
from workloads import WORKLOADS

DATABASE_FILE = "runs.sqlite"
READINGS_FILE = "readings.json"


class Phase(StrEnum):
    CRASH = "crash"
    MEASURE = "measure"


async def main(phase: str, engine_name: str, workload_name: str, folder: str) -> None:
    engine = ENGINES[engine_name]
    workload = WORKLOADS[workload_name]
    database = Path(folder, DATABASE_FILE)
    if phase == Phase.CRASH and workload.crash:
        await workload.crash(engine, database)
    else:
        readings = await workload.measure(engine, database)
        # A file, because the engines are free to print.
        Path(folder, READINGS_FILE).write_text(json.dumps(readings))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
