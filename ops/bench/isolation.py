"""Takes one measurement in a process and on a database of its own."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import worker
from engines import EngineSpec
from results import Measurement
from worker import Phase
from workloads import Workload

TIME_LIMIT_S = 240
EXPECTED_EXIT_STATUS = {Phase.CRASH: -signal.SIGKILL, Phase.MEASURE: 0}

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
    """The worker timed out, or did not end the way its phase should."""


def measure(engine: EngineSpec, workload: Workload) -> Measurement:
    with TemporaryDirectory(prefix="mas-bench-") as folder_name:
        folder = Path(folder_name)
        try:
            if workload.crash:
                _run_worker(Phase.CRASH, engine, workload, folder)
            _run_worker(Phase.MEASURE, engine, workload, folder)
        except WorkerFailed as failure:
            return Measurement(engine.name, workload.name, failure=str(failure))
        readings = json.loads((folder / worker.READINGS_FILE).read_text())
    return Measurement(engine.name, workload.name, readings)


def _run_worker(phase: Phase, engine: EngineSpec, workload: Workload, folder: Path) -> None:
    command = [sys.executable, worker.__file__, phase, engine.name, workload.name, str(folder)]
    # With TMPDIR inside the folder, whatever a killed engine leaves behind is removed with it.
    environment = os.environ | TELEMETRY_OFF | {"TMPDIR": str(folder)}
    log_path = folder / f"{phase}.log"
    with log_path.open("w") as log:
        process = subprocess.Popen(
            command, env=environment, stdout=log, stderr=log, start_new_session=True
        )
    try:
        status = process.wait(TIME_LIMIT_S)
    except subprocess.TimeoutExpired:
        raise WorkerFailed(f"timed out after {TIME_LIMIT_S} s") from None
    finally:
        # The whole group, so that no server outlives the worker that started it.
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    if status != EXPECTED_EXIT_STATUS[phase]:
        output = log_path.read_text(errors="replace").strip()
        print(output, file=sys.stderr)
        last_line = output.rpartition("\n")[2] or "no output"
        raise WorkerFailed(f"exit status {status} in the {phase} phase: {last_line}")
