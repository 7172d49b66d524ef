"""Compare mas-actors with its peers, on Linux. From the root of the repository:

    uv run --with-requirements ops/bench/requirements.txt ops/bench/run.py [--chart FILE]

The report goes to standard output and progress to standard error. TMPDIR chooses the disk.
The exit status is 1 if a measurement of mas-actors failed.
"""

import argparse
import sys

import chart
import report
from engines import DEFAULT_ENGINES, ENGINES, OURS, EngineSpec
from environment import describe_environment
from isolation import measure
from options import add_selection, new_file, parser_for, positive
from results import Measurement, Results, Skip
from workloads import IMPORT, WORKLOADS, Workload


def parse_arguments() -> argparse.Namespace:
    parser = parser_for(__doc__)
    add_selection(parser, "--workloads", WORKLOADS, default=WORKLOADS)
    add_selection(parser, "--engines", ENGINES, default=DEFAULT_ENGINES)
    parser.add_argument("--repeats", type=positive, default=5, help="default: %(default)s")
    parser.add_argument(
        "--thorough", action="store_true", help="repeat even the peers that are slow and far behind"
    )
    parser.add_argument("--json", type=new_file, metavar="FILE", help="also save every measurement")
    parser.add_argument("--chart", type=new_file, metavar="FILE", help="also draw an SVG chart")
    return parser.parse_args()


def benchmark(
    engines: list[EngineSpec], workloads: list[Workload], repeats: int, thorough: bool
) -> Results:
    results = Results(engines, workloads, repeats)
    # Engines take turns within a workload, so that a slow spell of the machine hits them alike.
    schedule: list[tuple[EngineSpec, Workload]] = []
    for workload in workloads:
        for engine in engines:
            if reason := engine.reason_to_skip(workload.name):
                results.skips.append(Skip(engine.name, workload.name, reason))
            else:
                schedule.append((engine, workload))

    # An engine's first import after installation also compiles it, so that one is discarded.
    for engine in engines:
        if not engine.reason_to_skip(IMPORT.name):
            measure(engine, IMPORT)

    for repeat in range(1, repeats + 1):
        for engine, workload in schedule:
            if not thorough and results.is_outclassed(engine, workload):
                continue
            measurement = measure(engine, workload)
            results.measurements.append(measurement)
            print(f"[{repeat}/{repeats}] {progress_line(measurement)}", file=sys.stderr)
    return results


def progress_line(measurement: Measurement) -> str:
    readings = ", ".join(f"{value:,.2f} {unit}" for unit, value in measurement.readings.items())
    return f"{measurement.workload} on {measurement.engine}: {measurement.failure or readings}"


def main() -> int:
    arguments = parse_arguments()
    engines = [engine for name, engine in ENGINES.items() if name in arguments.engines]
    workloads = [workload for name, workload in WORKLOADS.items() if name in arguments.workloads]
    environment = describe_environment(engines)
    results = benchmark(engines, workloads, arguments.repeats, arguments.thorough)
    print(report.as_markdown(results, environment))
    if arguments.json:
        arguments.json.write_text(report.as_json(results, environment))
    if arguments.chart:
        arguments.chart.write_text(chart.as_svg(results), "utf-8")
    return 1 if any(results.failures(OURS, workload) for workload in workloads) else 0


if __name__ == "__main__":
    sys.exit(main())
