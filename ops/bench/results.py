"""The measurements of one benchmark, and their medians."""

import statistics
from dataclasses import dataclass, field

from engines import EngineSpec
from figures import Figure, Readings
from workloads import Workload


@dataclass(frozen=True)
class Measurement:
    engine: str
    workload: str
    readings: Readings = field(default_factory=dict)
    failure: str | None = None


@dataclass(frozen=True)
class Skip:
    engine: str
    workload: str
    reason: str


@dataclass(frozen=True)
class Results:
    engines: list[EngineSpec]
    workloads: list[Workload]
    repeats: int
    measurements: list[Measurement] = field(default_factory=list)
    skips: list[Skip] = field(default_factory=list)

    def attempts(self, engine: EngineSpec, workload: Workload) -> list[Measurement]:
        return [
            measurement
            for measurement in self.measurements
            if (measurement.engine, measurement.workload) == (engine.name, workload.name)
        ]

    def failures(self, engine: EngineSpec, workload: Workload) -> list[str]:
        return [attempt.failure for attempt in self.attempts(engine, workload) if attempt.failure]

    def median(self, engine: EngineSpec, workload: Workload, figure: Figure) -> float | None:
        """The median of the attempts that succeeded, if there is one."""
        if figure.needs_database and not engine.durable:
            return None
        attempts = self.attempts(engine, workload)
        values = [attempt.readings[figure.unit] for attempt in attempts if not attempt.failure]
        return statistics.median(values) if values else None
