"""A run's active time."""

from time import monotonic

# A commit that takes longer than this has met an outage or another process's lock.
LONGEST_COMMIT = 0.1


class Clock:
    """It stands still while the run waits for an overdue commit, so that outages are free."""

    __slots__ = ("_overdue_at", "_stood")

    def __init__(self) -> None:
        self._overdue_at: float | None = None
        self._stood = 0.0

    def now(self) -> float:
        now, stop = monotonic(), self._overdue_at
        return (stop if stop and stop < now else now) - self._stood

    def await_commit(self) -> None:
        self._overdue_at = self._overdue_at or monotonic() + LONGEST_COMMIT

    def commit_landed(self, *, is_another_awaited: bool) -> None:
        if self._overdue_at and (late := monotonic() - self._overdue_at) > 0:
            self._stood += late
        self._overdue_at = None
        if is_another_awaited:
            self.await_commit()
