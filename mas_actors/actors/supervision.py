"""What a supervisor does for its children: caps, timeouts and restarts."""

import asyncio
from collections.abc import Awaitable, Callable
from types import TracebackType
from typing import TypeVar

from mas_actors import errors
from mas_actors.actors.cancellation import Deadline, Interruptible
from mas_actors.actors.outcomes import CapSpent, Failure, Final, Parked, Transient, Uncertain
from mas_actors.actors.scope import Scope
from mas_actors.journal.paths import is_within
from mas_actors.surroundings import SURROUNDINGS
from mas_compiler.ir.limits import Caps
from mas_compiler.plan.model import Policy

FIRST_BACKOFF = 0.1
LONGEST_BACKOFF = 30.0
# A provider in trouble needs longer to recover than a tool does.
PROVIDERS_BACKOFF_FACTOR = 5

T = TypeVar("T")


class Limited:
    """Gives a scope with an account of its own, if there are caps to keep."""

    __slots__ = ("_deadline", "_inner", "_outer")

    def __init__(self, outer: Scope, path: str, caps: Caps) -> None:
        self._outer = self._inner = outer
        self._deadline: Deadline | None = None
        if caps:
            self._inner = outer.under(outer.budget.limited(path, caps), outer.cancellation)
            self._deadline = time_cap(self._inner) if "time" in caps else None

    def __enter__(self) -> Scope:
        if self._deadline:
            self._inner.cancellation = self._deadline.__enter__()
        return self._inner

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if self._inner is self._outer:
            return
        budget = self._inner.budget
        account = budget.accounts[0]
        account.stop_clock()
        budget.restate()
        if self._deadline:
            self._deadline.__exit__(kind, error, traceback)
        if error is None:
            budget.check_trace(account.path)
            del self._inner.run.journal.totals.spend[account.path]


def time_cap(scope: Scope) -> Deadline:
    """For the time that the scope's own account has left."""
    account = scope.budget.accounts[0]
    left = account.caps["time"] - account.spent.get("time", 0)
    return Deadline(scope.cancellation, account.clock, left, account.out_of_time)


async def timed(
    scope: Scope, path: str, seconds: float, work: Callable[[Scope], Awaitable[T]]
) -> T:
    """Active time adds up across waits and owners. Each restart has all of it again."""

    def failure() -> Failure:
        return Failure(errors.TIMED_OUT, f"the step took longer than {seconds:g}s", path)

    budget = scope.budget.limited(f"{path}[timeout]", {"time": seconds})
    account = budget.accounts[0]
    if account.spent.get("try", scope.forgiven) != scope.forgiven:
        account.spent.clear()
    account.spent["try"] = scope.forgiven
    left = seconds - account.spent.get("time", 0)
    try:
        with Deadline(scope.cancellation, account.clock, left, failure) as token:
            result = await work(scope.under(budget, token))
    finally:
        account.stop_clock()
        budget.restate()
    del scope.run.journal.totals.spend[account.path]
    return result


async def supervise(
    scope: Scope,
    path: str,
    policy: Policy,
    child: Callable[[Scope], Awaitable[T]],
    restart_on: type[Failure] = Failure,
) -> T:
    """Restarts the child as the policy allows, then escalates. Recorded calls are kept."""
    journal = scope.run.journal
    restarts = 0
    if (last := journal.latest("restart", path)) and last.seq > scope.forgiven:
        restarts = last.data["restart"]
        scope = _forgiving(scope, last.seq)
    while True:
        try:
            return await child(scope)
        except restart_on as failure:
            if restarts >= policy.restarts or isinstance(failure, Final):
                raise
            check_nothing_unresolved(scope, path)
            restarts += 1
            delay = _backoff(restarts, failure)
            data = {"restart": restarts, "delay": delay, "error": failure.to_json()}
        scope = _forgiving(scope, journal.add("restart.scheduled", path, data).seq)
        journal.flush()
        with Interruptible(scope.cancellation):
            await asyncio.sleep(delay)


def can_catch(scope: Scope, failure: Failure) -> bool:
    if failure.code in (errors.TIMED_OUT, errors.CAP_SPENT):
        # A handler would take the call for failed, and might well make it again.
        late = scope.run.journal.totals.late_effects
        if any(is_within(call, failure.path) for call in late):
            return False
    if isinstance(failure, CapSpent):
        return failure.account not in scope.budget.accounts
    return not isinstance(failure, Uncertain)


def check_nothing_unresolved(scope: Scope, path: str) -> None:
    """Nothing goes on past an uncertain call, even one that a failure kept replay from."""
    if scope.run.inbox.has_uncertain_call(path):
        raise Parked


def _forgiving(scope: Scope, seq: int) -> Scope:
    forgiving = scope.under(scope.budget, scope.cancellation)
    forgiving.forgiven = seq
    return forgiving


def _backoff(restart: int, failure: Failure) -> float:
    """Jittered, so that runs which failed together do not return together."""
    first, asked = FIRST_BACKOFF, 0.0
    if isinstance(failure, Transient):
        first, asked = PROVIDERS_BACKOFF_FACTOR * first, failure.delay
    ceiling = min(first * 2 ** min(restart - 1, 16), LONGEST_BACKOFF)
    return round(asked + ceiling * (1 + SURROUNDINGS.get().random()) / 2, 3)
