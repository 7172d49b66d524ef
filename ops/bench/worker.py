"""The process in which one job runs. `isolation.py` starts it."""

import asyncio
import json
import pickle
import sys
from pathlib import Path

JOB_FILE = "job.pickle"
DATABASE_FILE = "runs.sqlite"
READINGS_FILE = "readings.json"


def main(folder: Path) -> None:
    job = pickle.loads((folder / JOB_FILE).read_bytes())
    readings = asyncio.run(job(folder / DATABASE_FILE))
    # A file, because the engines are free to print.
    (folder / READINGS_FILE).write_text(json.dumps(readings))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
