"""Time mas-actors beyond the comparison's workloads, on Linux. From the root of the repository:

    uv run --with-requirements ops/bench/requirements.txt ops/bench/wide.py

Each figure is printed beside its bar, if it has one, and the event loop's stalls come last.
TMPDIR chooses the disk. The exit status is 1 if an item could not be measured.
"""

import argparse
import sys
from time import perf_counter

from checks import compiler, interfaces, payloads, scale, sharing, telemetry, tools, wakes
from checks.bench import Bench, show
from checks.postgres import NoServer, Server
from isolation import WorkerFailed
from loads import WrongResult
from options import add_selection, parser_for, positive

USUAL_ITEMS = {
    "tools": tools.tools,
    "payloads": payloads.payloads,
    "interfaces": interfaces.interfaces,
    "compiler": compiler.compiler,
    "scale": scale.scale,
    "wakes": wakes.wakes,
    "million": scale.million,
    "postgres": sharing.postgres,
    "workers": sharing.workers,
    "telemetry": telemetry.telemetry,
}
ITEMS = USUAL_ITEMS | {"million-postgres": scale.million_on_postgres}


def parse_arguments() -> argparse.Namespace:
    parser = parser_for(__doc__)
    add_selection(parser, "--only", ITEMS, default=USUAL_ITEMS)
    parser.add_argument(
        "--repeats", type=positive, default=1, help="take medians of as many (default: 1)"
    )
    parser.add_argument(
        "--postgres",
        metavar="URL",
        help="a server on which to create and drop scratch databases (default: a private cluster)",
    )
    return parser.parse_args()


def main() -> int:
    arguments, status = parse_arguments(), 0
    with Server(arguments.postgres) as server:
        bench = Bench(arguments.repeats, server)
        for name in arguments.only:
            print(f"{name}: {ITEMS[name].__doc__}", flush=True)
            started = perf_counter()
            try:
                ITEMS[name](bench)
            except (NoServer, WorkerFailed, WrongResult) as failure:
                show("failed", str(failure))
                status = 1
            print(f"({name} took {perf_counter() - started:.0f} s)", file=sys.stderr)
    if bench.stalls:
        print("The event loop's longest stall")
        bench.show_stalls()
    return status


if __name__ == "__main__":
    sys.exit(main())
