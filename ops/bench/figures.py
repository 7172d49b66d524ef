"""The quantities that the benchmark reports, one column of the table each."""

from dataclasses import dataclass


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


STEP_RATE = Figure("steps/s", higher_is_better=True)
TURN_RATE = Figure("turns/s", higher_is_better=True)
GROWTH = Figure("growth", decimals=2)
DATABASE_SIZE = Figure("database MB", decimals=1, needs_database=True)
MEMORY_PER_RUN = Figure("KB/run", decimals=1)
DURATION = Figure("ms", decimals=1)

Readings = dict[str, float]
"""What one measurement found, by the unit of each figure."""
