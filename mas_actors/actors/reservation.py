"""A call's claim on its budget: reserved before the call, and settled after it."""

from mas_actors.actors.budget import Traffic
from mas_actors.actors.cancellation import Interruptible
from mas_actors.actors.scope import Scope


class Reservation:
    """Holds one unit of a cap and, where calls can overlap, a slot under each `concurrency`."""

    __slots__ = ("_cap", "_holding", "_in_flight", "_scope")

    def __init__(self, scope: Scope, cap: str) -> None:
        self._scope = scope
        self._cap = cap
        self._holding: tuple[Traffic, ...] = ()
        self._in_flight = False

    async def take(self, path: str, *, is_paid_for: bool = False) -> None:
        """Raises `CapSpent` or `Aborted`. `settle` must follow, either way."""
        scope = self._scope
        if scope.concurrent:
            await self._wait_for_turn(is_paid_for)
        scope.cancellation.check()
        scope.budget.check_trace(path)
        if not is_paid_for:
            self._spend(path)
        self._in_flight = True
        for traffic in self._holding:
            traffic.in_flight[self._cap] += 1

    def refund(self) -> None:
        """The call was never made."""
        self._scope.budget.charge(self._cap, -1)

    def settle(self) -> None:
        if self._in_flight:
            self._scope.run.journal.totals.deaths = 0
        for traffic in self._holding:
            if traffic.slots:
                traffic.slots.release()
            if self._in_flight:
                traffic.in_flight[self._cap] -= 1
                traffic.eased.open()

    async def _wait_for_turn(self, is_paid_for: bool) -> None:
        scope = self._scope
        with Interruptible(scope.cancellation):
            # Innermost first, everywhere, so that no two calls hold what the other waits for.
            for account in scope.budget.accounts:
                traffic = account.traffic
                if traffic.slots:
                    if traffic.slots.locked():
                        scope.run.journal.flush()
                    await traffic.slots.acquire()
                self._holding += (traffic,)
            while not is_paid_for and (busy := self._worth_waiting_for()):
                scope.run.journal.flush()
                await busy.eased.wait()

    def _spend(self, path: str) -> None:
        self._scope.budget.spend(self._cap, path)

    def _worth_waiting_for(self) -> Traffic | None:
        """Failing now would cancel calls that are paid for, and lose their results."""
        spent = self._scope.budget.exhausted(self._cap)
        return spent.traffic if spent and spent.traffic.in_flight[self._cap] else None
