"""The measurements of one benchmark, and their medians."""

import statistics
from dataclasses import dataclass, field

from engines import OURS, EngineSpec
from figures import WALL_TIME, Figure, Readings
from workloads import Workload

SLOW_S = 1.5
FAR_BEHIND = 3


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

    def peer_medians(self, workload: Workload, figure: Figure) -> dict[str, float]:
        """Those of the durable peers, by title, best first."""
        peers = [engine for engine in self.engines if engine.durable and engine is not OURS]
        medians = [(peer.title, self.median(peer, workload, figure)) for peer in peers]
        found = [(title, median) for title, median in medians if median is not None]
        return dict(sorted(found, key=lambda pair: pair[1], reverse=figure.higher_is_better))

    def advantage(self, workload: Workload, figure: Figure) -> float | None:
        """Ours over the best durable peer, if both were measured."""
        ours = self.median(OURS, workload, figure)
        best = next(iter(self.peer_medians(workload, figure).values()), None)
        return None if ours is None or best is None else figure.advantage(ours, best)

    def is_outclassed(self, engine: EngineSpec, workload: Workload) -> bool:
        """Whether a peer is slow to measure, and too far behind another to decide any ratio."""
        seconds = [each.readings.get(WALL_TIME.unit, 0) for each in self.attempts(engine, workload)]
        if engine is OURS or not engine.durable or min(seconds, default=0) < SLOW_S:
            return False
        for target in workload.targets:
            medians = self.peer_medians(workload, target.figure)
            best = next(iter(medians.values()))
            if target.figure.advantage(best, medians[engine.title]) < FAR_BEHIND:
                return False
        return True
