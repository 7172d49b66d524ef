"""What the items share: measuring in turns, printing findings, and the record of stalls."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from statistics import median

from adapters import Database
from checks.postgres import Server
from engines import OURS, EngineSpec
from figures import STALL, STALL_CPU, TIMES, Figure, Readings, verdict
from isolation import run_job, run_workload, scratch_folder
from job import Job
from workloads import Workload

LONGEST_STALL_MS = 50

Trial = Callable[[], Readings]
"""Takes one measurement, in a process of its own."""


def show(what: str, figure: str, bar: str = "", met: bool = True) -> None:
    judgement = f"{bar}: {verdict(met)}" if bar else ""
    print(f"  {what:<46}{figure:<48} {judgement}".rstrip(), flush=True)


def show_ratio(
    what: str, ratio: float, detail: str, *, least: float | None = None, most: float | None = None
) -> None:
    figure = f"{ratio:.2f}{TIMES} ({detail})"
    if least:
        show(what, figure, f"at least {least:g}{TIMES}", ratio >= least)
    elif most:
        show(what, figure, f"at most {most:g}{TIMES}", ratio <= most)
    else:
        show(what, figure)


def show_against_best(
    what: str,
    figure: Figure,
    ours: Readings,
    others: Mapping[str, Readings],
    least: float | None = None,
) -> None:
    rates = {name: readings[figure.unit] for name, readings in others.items()}
    best, rate = max(rates, key=rates.__getitem__), ours[figure.unit]
    detail = f"{figure.format(rate)} {figure.unit}; {best}, {figure.format(rates[best])}"
    show_ratio(what, rate / rates[best], detail, least=least)


@dataclass
class Bench:
    repeats: int
    server: Server
    stalls: dict[str, Readings] = field(default_factory=dict)

    def database(self, on_postgres: bool) -> AbstractContextManager[str | None]:
        return self.server.scratch_database() if on_postgres else nullcontext()

    def workload(self, engine: EngineSpec, workload: Workload, on_postgres: bool = False) -> Trial:
        def trial() -> Readings:
            with self.database(on_postgres) as url:
                return run_workload(engine, workload, url, probing=True)

        return trial

    def job(
        self, work: Callable[[Database], Awaitable[Readings]], on_postgres: bool = False
    ) -> Trial:
        def trial() -> Readings:
            with self.database(on_postgres) as url, scratch_folder() as folder:
                return run_job(Job(work, url, probing=True), folder)

        return trial

    def medians(self, trials: Mapping[str, Trial]) -> dict[str, Readings]:
        """The trials take turns, so that a slow spell of the machine hits them alike."""
        rounds = [{name: trial() for name, trial in trials.items()} for _ in range(self.repeats)]
        return {
            name: {unit: median(each[name][unit] for each in rounds) for unit in readings}
            for name, readings in rounds[0].items()
        }

    def median(self, trial: Trial) -> Readings:
        return self.medians({"only": trial})["only"]

    def compare(
        self,
        what: str,
        workload: Workload,
        peers: list[EngineSpec],
        on_postgres: bool = False,
        least: float | None = None,
    ) -> None:
        engines = [OURS, *peers]
        found = self.medians(
            {engine.title: self.workload(engine, workload, on_postgres) for engine in engines}
        )
        ours = self.stalls[what] = found.pop(OURS.title)
        show_against_best(what, workload.targets[0].figure, ours, found, least)

    def show_stalls(self) -> None:
        for what, readings in sorted(self.stalls.items(), key=lambda pair: -pair[1][STALL.unit]):
            stall, busy = readings[STALL.unit], readings[STALL_CPU.unit]
            figure = f"{stall:,.0f} ms ({busy:,.0f} ms of CPU between two probes)"
            show(what, figure, f"at most {LONGEST_STALL_MS} ms", stall <= LONGEST_STALL_MS)
