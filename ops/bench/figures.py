"""The quantities that the benchmark reports, and the bars that they are held to."""

from dataclasses import dataclass

TIMES = "\N{MULTIPLICATION SIGN}"


@dataclass(frozen=True)
class Figure:
    unit: str
    higher_is_better: bool = False
    decimals: int = 0
    needs_database: bool = False

    def format(self, value: float) -> str:
        return f"{value:,.{self.decimals}f}"

    def advantage(self, ours: float, theirs: float) -> float:
        """A ratio that is above 1 when ours is the better value, whichever way is better."""
        return ours / theirs if self.higher_is_better else theirs / ours


@dataclass(frozen=True)
class Target:
    """A figure of a workload, and the advantage over the best durable peer that is asked of it."""

    figure: Figure
    must: float | None = None
    goal: float | None = None
    ceiling: float | None = None
    """A bar on our own value, whatever the peers do."""


def verdict(met: bool) -> str:
    return "met" if met else "missed"


STEP_RATE = Figure("steps/s", higher_is_better=True)
TURN_RATE = Figure("turns/s", higher_is_better=True)
GROWTH = Figure("growth", decimals=2)
DATABASE_SIZE = Figure("MB on disk", decimals=2, needs_database=True)
MEMORY_PER_RUN = Figure("KB/run", decimals=1)
DURATION = Figure("ms", decimals=1)
WALL_TIME = Figure("s", decimals=3)
CPU_TIME = Figure("CPU s", decimals=3)
ADDED_MEMORY = Figure("MB at peak", decimals=1)
STALL = Figure("ms stalled")
STALL_CPU = Figure("ms busy")
RUN_RATE = Figure("runs/s", higher_is_better=True)

Readings = dict[str, float]
"""What one measurement found, by the unit of each figure."""
