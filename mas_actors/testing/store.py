"""The real store, with faults at the commits that a test chooses."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any, Literal, TypeAlias, cast

from mas_actors.journal.events import Event, decode_page
from mas_stores import Commit, Database, Page, Store, StoreError
from mas_stores.database import Row, Session

Hook: TypeAlias = Callable[[list[Event]], Awaitable[None]]


class Crash(StoreError):
    """Stands for the death of the process: nothing is written after it."""


class FaultyStore(Store):
    """`before` and `after` are awaited around each commit of events, and may raise.

    With `before_read`, which is awaited before each read, they also surround the commits that
    have no events, such as those of leases and reservations.
    """

    def __init__(
        self, database: Database, before_read: Callable[[], Awaitable[None]] | None = None
    ) -> None:
        hooked = before_read and cast(Database, _Hooked(database, self, before_read))
        super().__init__(hooked or database)
        self.before: Hook | None = None
        self.after: Hook | None = None
        self.writes = self.bytes_written = self.pages_recovered = 0
        self.events: list[Event] = []
        self.has_crashed = False
        self._plain = Store(database)

    def crash(self, when: Literal["before", "after"], test: Callable[[list[Event]], bool]) -> None:
        async def hook(events: list[Event]) -> None:
            if test(events):
                self.has_crashed = True
                raise Crash

        setattr(self, when, hook)

    def crash_after(self, kind: str, path: str) -> None:
        self.crash("after", lambda events: (kind, path) in [(e.kind, e.path) for e in events])

    async def write(self, commits: Sequence[Commit]) -> None:
        if self.has_crashed:
            raise Crash
        self.writes += 1
        events = [event for commit in commits for event in decode_page(commit.page)[0]]
        async with self.committing(events):
            await self._plain.write(commits)
            self.events += events
            self.bytes_written += sum(len(commit.page.body) for commit in commits)

    async def needed_pages(self, run: int) -> list[Page]:
        pages = await super().needed_pages(run)
        self.pages_recovered += len(pages)
        return pages

    @asynccontextmanager
    async def committing(self, events: list[Event]) -> AsyncIterator[None]:
        if self.before:
            await self.before(events)
        yield
        if self.after:
            await self.after(events)


class _Hooked:
    def __init__(
        self, database: Database, store: FaultyStore, before_read: Callable[[], Awaitable[None]]
    ) -> None:
        self._database = database
        self._store = store
        self._before_read = before_read

    def __getattr__(self, name: str) -> Any:
        return getattr(self._database, name)

    async def read(self, sql: str, params: Sequence[object] = ()) -> Sequence[Row]:
        await self._before_read()
        return await self._database.read(sql, params)

    async def write(self, sql: str, params: Sequence[object] = ()) -> Sequence[Row]:
        async with self._store.committing([]):
            return await self._database.write(sql, params)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Session]:
        async with self._store.committing([]), self._database.transaction() as session:
            yield session
