"""A run's active time."""

from mas_actors.surroundings import SURROUNDINGS

# A commit that takes longer than this has met an outage or another process's lock.
LONGEST_COMMIT = 0.1


class Clock:
    """It stands still while the run waits for an overdue commit, so that outages are free."""

    __slots__ = ("_monotonic", "_overdue_at", "_stood")

    def __init__(self) -> None:
        self._overdue_at: float | None = None
        self._stood = 0.0
        self._monotonic = SURROUNDINGS.get().monotonic

    def now(self) -> float:
        now, stop = self._monotonic(), self._overdue_at
        return (stop if stop and stop < now else now) - self._stood

    def await_commit(self) -> None:
        self._overdue_at = self._overdue_at or self._monotonic() + LONGEST_COMMIT

    def commit_landed(self, *, is_another_awaited: bool) -> None:
        if self._overdue_at and (late := self._monotonic() - self._overdue_at) > 0:
            self._stood += late
        self._overdue_at = None
        if is_another_awaited:
            self.await_commit()
