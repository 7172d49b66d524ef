"""The process in which one job runs. `isolation.py` starts it."""

import asyncio
import gc
import json
import os
import pickle
import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from adapters import Database
from figures import Readings
from meter import Meter

# mas-actors spaces out cycle collections by itself. This does the same for every peer.
THRESHOLD_VARIABLE = "BENCH_GC_THRESHOLD"
JOB_FILE = "job.pickle"
DATABASE_FILE = "runs.sqlite"
READINGS_FILE = "readings.json"


@dataclass(frozen=True)
class Job:
    work: Callable[[Database], Awaitable[Readings | None]]
    """It must be picklable, as a module's function or a partial of one is."""
    postgres: str | None = None
    """Without a URL, the work gets a SQLite file."""
    probing: bool = False
    time_limit_s: int = 240


def main(folder: Path) -> None:
    job = pickle.loads((folder / JOB_FILE).read_bytes())
    Meter.probing = job.probing
    if threshold := os.environ.get(THRESHOLD_VARIABLE):
        gc.set_threshold(int(threshold))
    readings = asyncio.run(job.work(job.postgres or folder / DATABASE_FILE))
    # A file, because the engines are free to print.
    (folder / READINGS_FILE).write_text(json.dumps(readings))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
