"""The actor that commits for every run at once."""

import asyncio
from collections.abc import Callable
from itertools import islice
from typing import TypeAlias

from mas_actors.journal.journal import Journal
from mas_actors.latch import Latch
from mas_actors.logs import logger
from mas_actors.surroundings import monotonic
from mas_stores import Commit, Conflict, Page, Store, StoreError, Unavailable

LONGEST_PAUSE = 1.0
# While the database takes one batch, the runs of the one before have the event loop.
MOST_RUNS_IN_BATCH = 256

_Batch: TypeAlias = list[tuple[Journal, Commit]]


class JournalWriter:
    """Whatever arrives during one commit shares the next. A run has one place in the mailbox."""

    def __init__(
        self,
        store: Store,
        on_commit: Callable[[str, Page], None],
        on_write: Callable[[float], None],
    ) -> None:
        """`on_commit` is told each run's id and page; `on_write`, the seconds that a batch took."""
        self._store = store
        self._on_commit = on_commit
        self._on_write = on_write
        self._mailbox: dict[Journal, None] = {}
        self._posted = Latch()
        self._stopped: StoreError | None = None

    def post(self, journal: Journal) -> None:
        if self._stopped:
            asyncio.get_running_loop().call_soon(journal.abandon, self._stopped)
        elif not self._mailbox:
            self._posted.open()
        self._mailbox[journal] = None

    async def run(self) -> None:
        batch: _Batch = []
        try:
            while True:
                if not self._mailbox:
                    await self._posted.wait()
                batch = self._seal()
                await self._commit(batch)
                batch.clear()
        finally:
            self._stopped = StoreError("the engine stopped before the database answered")
            for journal in [*self._mailbox, *(journal for journal, _ in batch)]:
                journal.abandon(self._stopped)

    def _seal(self) -> _Batch:
        batch = []
        for journal in list(islice(self._mailbox, MOST_RUNS_IN_BATCH)):
            del self._mailbox[journal]
            try:
                if not journal.loss:
                    batch.append((journal, journal.seal()))
            except TypeError as error:
                journal.abandon(StoreError(f"an event cannot be stored: {error}"))
        return batch

    async def _commit(self, batch: _Batch) -> None:
        """A refused batch is halved until the refused run stands alone."""
        began = monotonic()
        try:
            await self._write([commit for _, commit in batch])
        except Exception as refusal:
            if len(batch) == 1:
                batch[0][0].abandon(refusal)
            else:
                await self._commit(batch[: len(batch) // 2])
                await self._commit(batch[len(batch) // 2 :])
            return
        self._on_write(monotonic() - began)
        for journal, commit in batch:
            journal.acknowledge()
            self._on_commit(journal.run_id, commit.page)

    async def _write(self, commits: list[Commit]) -> None:
        """An outage is waited out."""
        pause = 0.0
        while commits:
            try:
                await (self._resend(commits) if pause else self._store.write(commits))
                return
            except Unavailable as outage:
                if not pause:
                    logger.warning("%s; runs wait until the database is back", outage)
                pause = min(2 * pause or 0.02, LONGEST_PAUSE)
                await asyncio.sleep(pause)

    async def _resend(self, commits: list[Commit]) -> None:
        """The write that met the outage may have landed, and then this one collides with it."""
        try:
            await self._store.write(commits)
        except Conflict:
            if not await self._store.holds(commits[0].page):
                raise
