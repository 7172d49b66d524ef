"""Runs generated workflows under simulated faults, until enough have been injected and checked.

uv run python ops/soak.py --faults 100000
"""

import argparse
import logging
import os
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import count
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from generated.simulated import Case
from mas_actors.testing import FAULT_KINDS, Trial, Violation

STORMS = 12
FAULTS_IN_STORMS = (4, 12, 24)
# A cancellation ends its run, and with it the chances of the faults to come.
LASTING = [kind for kind in FAULT_KINDS if kind != "cancel"]
# One case in so many also gets each kind of fault at each point, unless it is long.
SWEEP_EVERY = 23
MOST_POINTS_SWEPT = 30
CASES_AT_ONCE = 80


def trials(case: Case, number: int) -> Iterator[Trial]:
    calm = case.simulation.run(number)
    yield calm
    for storm in range(STORMS):
        faults = FAULTS_IN_STORMS[storm % len(FAULTS_IN_STORMS)]
        kinds = LASTING if storm % 4 else FAULT_KINDS
        yield case.simulation.storm(number * STORMS + storm, faults, kinds)
    if number % SWEEP_EVERY == 0 and calm.points <= MOST_POINTS_SWEPT:
        yield from case.simulation.everywhere(seed=number)


def soak(number: int) -> Counter[str]:
    """A fault counts if it struck, and its run then passed every check."""
    logging.getLogger("mas_actors").setLevel(logging.ERROR)
    case, tally = Case(number), Counter(workflows=1)
    try:
        for trial in trials(case, number):
            if case.judge(trial):
                tally.update(["runs", *(fault.kind for fault in trial.struck)])
                tally["faults"] += len(trial.struck)
            else:
                tally["runs too branched to judge"] += 1
    except Violation as violation:
        print(f"case {number}: {violation}", flush=True)
        tally["violations"] += 1
    return tally


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=100_000, help="how many must pass")
    parser.add_argument("--first", type=int, default=0, help="the first case's number")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="processes to use")
    args = parser.parse_args()
    began, total = time.monotonic(), Counter[str]()
    with ProcessPoolExecutor(args.jobs) as pool:
        for first in count(args.first, CASES_AT_ONCE):
            total = sum(pool.map(soak, range(first, first + CASES_AT_ONCE)), total)
            print(f"{total['faults']:,} faults in {time.monotonic() - began:.0f} s", flush=True)
            if total["faults"] >= args.faults:
                break
    for name, number in sorted(total.items()):
        print(f"{number:>9,}  {name}")
    return 1 if total["violations"] else 0


if __name__ == "__main__":
    sys.exit(main())
