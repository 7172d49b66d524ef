"""Takes one measurement in a process and on a database of its own."""

import json
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from engines import EngineSpec
from figures import Readings
from job import JOB_FILE, READINGS_FILE, Job
from results import Measurement
from workloads import Workload

# Tracing and update checks would slow the peers down and reach for the network.
TELEMETRY_OFF = {
    "DO_NOT_TRACK": "1",
    "LANGCHAIN_TRACING_V2": "false",
    "LANGSMITH_TRACING": "false",
    "LANGSMITH_TRACING_V2": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    "TEMPORAL_VERSION_CHECK_DISABLED": "1",
}


class WorkerFailed(Exception):
    """The worker timed out, or did not end the way it should."""


def measure(engine: EngineSpec, workload: Workload) -> Measurement:
    try:
        readings = run_workload(engine, workload)
    except WorkerFailed as failure:
        return Measurement(engine.name, workload.name, failure=str(failure))
    return Measurement(engine.name, workload.name, readings)


def run_workload(
    engine: EngineSpec, workload: Workload, postgres: str | None = None, probing: bool = False
) -> Readings:
    with scratch_folder() as folder:
        if workload.crash:
            crash = Job(partial(workload.crash, engine, workload.size), postgres)
            _run_worker(crash, folder, expected_status=-signal.SIGKILL)
        job = Job(partial(workload.measure, engine, workload.size), postgres, probing)
        return run_job(job, folder)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with TemporaryDirectory(prefix="mas-bench-") as name:
        yield Path(name)


def run_job(job: Job, folder: Path, under: Sequence[str] = ()) -> Readings:
    """Jobs in one folder share a database. `under` is a command to run Python with."""
    _run_worker(job, folder, under)
    readings: Readings = json.loads((folder / READINGS_FILE).read_text())
    return readings


def _run_worker(
    job: Job, folder: Path, under: Sequence[str] = (), expected_status: int = 0
) -> None:
    (folder / JOB_FILE).write_bytes(pickle.dumps(job))
    command = [*under, sys.executable, Path(__file__).with_name("job.py"), str(folder)]
    # With TMPDIR inside the folder, whatever a killed engine leaves behind is removed with it.
    environment = os.environ | TELEMETRY_OFF | {"TMPDIR": str(folder)}
    # Or an engine would be compiled anew each time that its import is timed.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    log_path = folder / "worker.log"
    with log_path.open("w") as log:
        process = subprocess.Popen(
            command, env=environment, stdout=log, stderr=log, start_new_session=True
        )
    try:
        status = process.wait(job.time_limit_s)
    except subprocess.TimeoutExpired:
        raise WorkerFailed(f"timed out after {job.time_limit_s} s") from None
    finally:
        # The whole group, so that no server outlives the worker that started it.
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    if status != expected_status:
        output = log_path.read_text(errors="replace").strip()
        print(output, file=sys.stderr)
        last_line = output.rpartition("\n")[2] or "no output"
        raise WorkerFailed(f"exit status {status}: {last_line}")
