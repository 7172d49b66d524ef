"""The real store, with faults at the commits that a test chooses."""

from contextlib import asynccontextmanager

from mas_actors.journal.events import decode_page
from mas_stores import Store, StoreError


class Crash(StoreError):
    """Stands for the death of the process: nothing is written after it."""


class FaultyStore(Store):
    """`before` and `after` are awaited around each write, with its events, and may raise."""

    def __init__(self, database):
        super().__init__(database)
        self.before = self.after = None
        self.writes = self.bytes_written = self.pages_recovered = 0
        self.events = []
        self.has_crashed = False

    def crash(self, when, test):
        async def hook(events):
            if test(events):
                self.has_crashed = True
                raise Crash

        setattr(self, when, hook)

    def crash_after(self, kind, path):
        self.crash("after", lambda events: (kind, path) in [(e.kind, e.path) for e in events])

    async def write(self, commits):
        if self.has_crashed:
            raise Crash
        self.writes += 1
        events = [event for commit in commits for event in decode_page(commit.page)[0]]
        if self.before:
            await self.before(events)
        await super().write(commits)
        self.events += events
        self.bytes_written += sum(len(commit.page.body) for commit in commits)
        if self.after:
            await self.after(events)

    async def needed_pages(self, run):
        pages = await super().needed_pages(run)
        self.pages_recovered += len(pages)
        return pages


@asynccontextmanager
async def faulty(db):
    store = await FaultyStore.open(db)
    try:
        yield store
    finally:
        await store.close()
