"""What telemetry costs on `many`: when no provider is set, and when spans are exported."""

import shutil
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from unittest.mock import patch

import loads
from checks.bench import Bench, show, show_against_best
from engines import OURS
from figures import STEP_RATE, Readings
from isolation import run_job, scratch_folder
from job import Job
from workloads import WORKLOADS

MOST_COST_WHEN_OFF = 0.03
COUNTED_RUNS = 200
# That of the run, and for each step its own and its call's.
SPANS_PER_RUN = 1 + 2 * loads.MANY_STEPS


async def many(runs: int, stubbed: bool, database: Path) -> Readings:
    if stubbed:
        # The calls of the hooks remain, but all that they do is gone.
        hooks = dict.fromkeys(("observer_of", "count_active", "count_commit"), lambda *_: None)
        patch.multiple("mas_actors.telemetry.observer.Telemetry", **hooks).start()
        patch("mas_actors.submission.caller_of_run", lambda given: None).start()
    return await loads.many(OURS, runs, database)


def instructions(runs: int, stubbed: bool) -> int:
    """Of the whole process. Times vary by more than the difference that is looked for."""
    with scratch_folder() as folder:
        counts = folder / "counts"
        valgrind = ["valgrind", "--tool=cachegrind", "--cache-sim=no"]
        command = ["env", "PYTHONHASHSEED=0", *valgrind, f"--cachegrind-out-file={counts}"]
        run_job(Job(partial(many, runs, stubbed)), folder, under=command)
        return int(counts.read_text().rpartition("summary:")[2])


def show_cost_when_off() -> None:
    what = "off, against stubbed hooks"
    if not shutil.which("valgrind"):
        show(what, "not measured: valgrind is not installed")
        return
    with ThreadPoolExecutor() as threads:
        start_up, off, stubbed = threads.map(
            instructions, (1, COUNTED_RUNS + 1, COUNTED_RUNS + 1), (False, False, True)
        )
    cost = (off - stubbed) / (stubbed - start_up)
    per_step = (off - start_up) / (COUNTED_RUNS * loads.MANY_STEPS)
    figure = f"{cost:+.1%} ({per_step:,.0f} instructions a step)"
    show(what, figure, f"under {MOST_COST_WHEN_OFF:.0%}", cost < MOST_COST_WHEN_OFF)


async def many_exported(runs: int, endpoint: str, database: Path) -> Readings:
    from opentelemetry import trace
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider()
    # The default queue would drop spans at this rate, and so spare the work of exporting them.
    exporter, room = OTLPSpanExporter(endpoint), runs * SPANS_PER_RUN
    provider.add_span_processor(BatchSpanProcessor(exporter, max_queue_size=room))
    trace.set_tracer_provider(provider)
    readings = await loads.many(OURS, runs, database)
    provider.shutdown()
    return readings


@contextmanager
def receiver(bodies: list[bytes]) -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response_only(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1/traces"
        finally:
            server.shutdown()


def count_spans(body: bytes) -> int:
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    resources = ExportTraceServiceRequest.FromString(body).resource_spans
    return sum(len(scope.spans) for resource in resources for scope in resource.scope_spans)


def telemetry(bench: Bench) -> None:
    """Telemetry, on `many`"""
    show_cost_when_off()
    workload, what, bodies = WORKLOADS["many"], "many, exporting spans over OTLP/HTTP", []
    with receiver(bodies) as endpoint:
        exporting = bench.job(partial(many_exported, workload.size, endpoint))
        found = bench.medians({what: exporting, "off": bench.workload(OURS, workload)})
    spans = bench.repeats * workload.size * SPANS_PER_RUN
    loads.expect("spans received", sum(map(count_spans, bodies)), spans)
    exported = bench.stalls[what] = found.pop(what)
    show_against_best(what, STEP_RATE, exported, found)
