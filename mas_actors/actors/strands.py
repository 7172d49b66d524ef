"""Work that one actor does side by side."""

import asyncio
from collections.abc import Awaitable, Callable
from types import TracebackType
from typing import Self, TypeAlias

from mas_actors.actors.cancellation import Cancellation
from mas_actors.actors.outcomes import Aborted, Failure, Parked, Uncertain
from mas_actors.actors.scope import Scope
from mas_actors.journal.journal import Abandoned

Work: TypeAlias = Callable[[], Awaitable[None]]


class Strands:
    """The first failure cancels the rest. A strand that parks leaves the others running,
    and its work is called again if news comes while they do.

    Leaving the block waits for every strand, then raises the outcome that matters most.
    """

    def __init__(self, parent: Scope) -> None:
        self.scope = parent.under(parent.budget, Cancellation(parent.cancellation))
        self.scope.concurrent = True
        self._group = asyncio.TaskGroup()
        self._failure: Failure | None = None
        self._uncertain: Uncertain | None = None
        self._bug: Exception | None = None
        self._stopped = False
        self._inbox = parent.run.inbox
        self._busy = 0
        self._parked: list[tuple[Work, int]] = []
        self._stirred = asyncio.Event()

    async def __aenter__(self) -> Self:
        await self._group.__aenter__()
        return self

    def start(self, work: Work) -> None:
        self._busy += 1
        self._group.create_task(self._strand(work))

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        try:
            if error is None:
                await self._attend()
        except BaseException as interruption:
            await self._group.__aexit__(type(interruption), interruption, traceback)
            raise
        await self._group.__aexit__(kind, error, traceback)
        if self._bug:
            raise self._bug
        if self._uncertain:
            raise self._uncertain.caused_by(self._failure) if self._failure else self._uncertain
        if self._failure:
            raise self._failure
        if self._stopped:
            raise Aborted
        if self._parked:
            raise Parked

    async def _attend(self) -> None:
        while self._busy:
            await self._stirred.wait()
            self._stirred.clear()
            if not (self._parked and self._busy) or self.scope.cancellation.reason:
                continue
            try:
                await self._inbox.catch_up()
            except Abandoned:
                continue
            except Exception as bug:
                self._crash(bug)
                continue
            parked, self._parked = self._parked, []
            for work, news in parked:
                if news == self._inbox.news:
                    self._parked.append((work, news))
                else:
                    self.start(work)
            self._inbox.wake_later(self._stirred)

    async def _strand(self, work: Work) -> None:
        news = self._inbox.news
        try:
            await work()
        except Failure as failure:
            if isinstance(failure, Uncertain):
                self._uncertain = self._uncertain or failure
            elif not self._uncertain:
                self._failure = self._failure or failure
            self.scope.cancellation.cancel(f"`{failure.path}` failed")
        except (Aborted, Abandoned):
            self._stopped = True
        except Parked:
            self._parked.append((work, news))
            self._stirred.set()
        except Exception as bug:
            self._crash(bug)
        self.scope.run.journal.flush()
        self._busy -= 1
        if not self._busy:
            self._stirred.set()

    def _crash(self, bug: Exception) -> None:
        """The task group would cut the strands short, with no grace for an effect in flight."""
        self._bug = self._bug or bug
        self.scope.cancellation.cancel("another branch crashed")
