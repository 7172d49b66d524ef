"""Cancellation tokens.

The engine's own code is never interrupted: it checks its token before it starts anything. So
it needs no shields, and always records what it did. Only an `Interruptible` block, which
holds a tool, a model request or a wait, is interrupted, by cancelling its task.
"""

import asyncio
from collections.abc import Callable
from math import inf
from types import TracebackType

from mas_actors.actors.outcomes import Aborted, Failure, Uncertain
from mas_actors.journal.clock import Clock
from mas_actors.latch import BARE_CONTEXT

INSIST_EVERY = 1.0
SHORTEST_WAIT = 0.01


class Cancellation:
    """Cancelled when it, or any token that it derives from, has been."""

    __slots__ = ("_blocks", "_reason", "due", "parent")

    def __init__(self, parent: "Cancellation | None" = None) -> None:
        self.parent = parent
        self.due = inf
        self._reason: str | None = None
        self._blocks: dict[Interruptible, None] = parent._blocks if parent else {}

    @property
    def reason(self) -> str | None:
        token: Cancellation | None = self
        while token:
            if token._reason:
                return token._reason
            token = token.parent
        return None

    def is_overdue(self, now: float) -> bool:
        """Whether a deadline above it has passed, even if its timer has yet to fire."""
        token: Cancellation | None = self
        while token and now < token.due:
            token = token.parent
        return token is not None

    def check(self) -> None:
        token: Cancellation | None = self
        while token:
            if token._reason:
                raise Aborted
            token = token.parent

    def cancel(self, reason: str, grace: float = 0) -> None:
        """With `grace`, every call in flight gets that long to end, effectful or not."""
        if not self._reason:
            self._reason = reason
            for block in self._blocks:
                block.notice(grace)


class Interruptible:
    """Raises `Aborted` once the token has been cancelled for `grace` seconds.

    After `timeout` seconds it raises `Overdue`, with no grace. A mere wait has no `grace`.
    """

    __slots__ = ("_fired", "_grace", "_noticed", "_task", "_timeout", "_timer", "_token")

    def __init__(
        self, token: Cancellation, grace: float | None = None, timeout: float | None = None
    ) -> None:
        self._token = token
        self._grace = grace
        self._timeout = timeout
        self._timer: asyncio.TimerHandle | None = None
        self._noticed = False
        self._fired = 0

    def __enter__(self) -> None:
        self._token.check()
        task = asyncio.current_task()
        assert task is not None
        self._task = task
        self._token._blocks[self] = None
        if self._timeout:
            self._interrupt_in(self._timeout)

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        del self._token._blocks[self]
        if self._timer:
            self._timer.cancel()
        if error is None and not self._fired:
            return
        for _ in range(self._fired):
            self._task.uncancel()
        is_ours = isinstance(error, asyncio.CancelledError) and not self._task.cancelling()
        del self._task  # It keeps what is raised here, whose traceback keeps this block.
        if is_ours:
            if not self._fired:
                raise RuntimeError("something that it awaited was cancelled") from error
            raise Aborted if self._noticed else Overdue

    def notice(self, grace: float) -> None:
        if not self._noticed and self._token.reason:
            self._noticed = True
            self._interrupt_in(0 if self._grace is None else max(grace, self._grace))

    def _interrupt_in(self, seconds: float) -> None:
        loop = self._task.get_loop()
        when = loop.time() + seconds
        if self._timer:
            when = min(when, self._timer.when())
            self._timer.cancel()
        self._timer = loop.call_at(when, self._interrupt)

    def _interrupt(self) -> None:
        """Again and again, in case the code inside swallows it."""
        self._fired += 1
        self._task.cancel()
        self._timer = None
        self._interrupt_in(INSIST_EVERY)


class Overdue(Exception):
    """An `Interruptible` block ran past its own timeout."""


class Deadline:
    """Gives a token that is cancelled after `seconds`. Work that ends later fails."""

    __slots__ = ("_clock", "_failure", "_seconds", "_timer", "_token")

    def __init__(
        self, parent: Cancellation, clock: Clock, seconds: float, failure: Callable[[], Failure]
    ) -> None:
        self._token = Cancellation(parent)
        self._clock = clock
        self._seconds = seconds
        self._failure = failure
        self._timer: asyncio.TimerHandle | None = None

    def __enter__(self) -> Cancellation:
        self._token.due = self._clock.now() + self._seconds
        self._watch()
        return self._token

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if self._timer:
            self._timer.cancel()
        # The clock counts too: work that blocked the loop can end before the timer fires.
        is_late = self._token._reason or self._clock.now() >= self._token.due
        is_ours = self._token.parent and not self._token.parent.reason
        if is_late and is_ours and (error is None or isinstance(error, Aborted | Uncertain)):
            failure = self._failure()
            raise error.caused_by(failure) if isinstance(error, Uncertain) else failure

    def _watch(self) -> None:
        """The clock may have stood still since the timer was set."""
        if (left := self._token.due - self._clock.now()) > 0:
            wait = max(left, SHORTEST_WAIT)
            self._timer = asyncio.get_running_loop().call_later(
                wait, self._watch, context=BARE_CONTEXT
            )
        else:
            self._token.cancel("time ran out")
