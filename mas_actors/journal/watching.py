"""What only this process can tell of a run: that it has just changed, and text as it streams.

A run never waits for a watcher. It adds to a draft, and each watcher keeps its own place in that.
"""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager

from mas_actors.journal.events import Event
from mas_actors.surroundings import SURROUNDINGS, monotonic
from mas_compiler.text import storable
from mas_stores import Page

# A watcher that falls further behind than this misses deltas, and still gets the whole replies.
MOST_DRAFTS_BEHIND = 1024
# One that falls further behind than this reads the pages from the store.
MOST_PAGES_BEHIND = 16


class Draft:
    """The text of a model's reply so far. `request` is the event that asked for it."""

    __slots__ = ("is_over", "pieces", "request", "run", "watchers")

    def __init__(self, run: str, request: Event) -> None:
        self.run = run
        self.request = request
        self.pieces: list[str] = []
        self.watchers: tuple[Watch, ...] = ()
        self.is_over = False

    def add(self, text: str) -> None:
        if text and not self.is_over:
            self.pieces.append(storable(text))
            for watch in self.watchers:
                watch.stirred.set()


class Watch:
    def __init__(self, *, wants_text: bool) -> None:
        self.wants_text = wants_text
        self.has_changed = False
        self.pages: deque[Page] = deque(maxlen=MOST_PAGES_BEHIND)
        self.stirred = asyncio.Event()
        self._places: dict[Draft, int] = {}

    def follow(self, draft: Draft) -> None:
        if self.wants_text:
            if len(self._places) >= MOST_DRAFTS_BEHIND:
                del self._places[next(iter(self._places))]
            self._places[draft] = 0
            draft.watchers += (self,)

    def deltas(self, after: int) -> list[Event]:
        """The unread text of the requests up to event `after`."""
        deltas, now = [], SURROUNDINGS.get().time()
        for draft, place in list(self._places.items()):
            if draft.request.seq > after:
                continue
            if text := "".join(draft.pieces[place:]):
                deltas.append(Event(after, now, "model.delta", draft.request.path, {"text": text}))
            self._places[draft] = len(draft.pieces)
            if draft.is_over:
                del self._places[draft]
        return deltas

    async def until_change(self, after: int, timeout: float) -> AsyncIterator[Event]:
        """Deltas, until this engine changes the run. Others' changes are found by looking again."""
        end = monotonic() + timeout
        while not self.has_changed and monotonic() < end:
            for delta in self.deltas(after):
                yield delta
            await self.wait(end - monotonic())

    async def wait(self, timeout: float) -> None:
        timer = asyncio.get_running_loop().call_later(timeout, self.stirred.set)
        try:
            await self.stirred.wait()
        finally:
            timer.cancel()
        self.stirred.clear()


class Watches:
    """Runs go by their ids. Without `shows_text`, watchers get no deltas."""

    def __init__(self, *, shows_text: bool) -> None:
        self._shows_text = shows_text
        self._watches: dict[str, list[Watch]] = {}
        self._drafts: dict[Draft, None] = {}

    @contextmanager
    def watch(self, run: str, *, wants_text: bool = False) -> Iterator[Watch]:
        watch = Watch(wants_text=wants_text and self._shows_text)
        for draft in self._drafts if watch.wants_text else ():
            if draft.run == run:
                watch.follow(draft)
        watches = self._watches.setdefault(run, [])
        watches.append(watch)
        try:
            yield watch
        finally:
            watches.remove(watch)
            if not watches:
                del self._watches[run]

    def tell_of_change(self, run: str, page: Page | None = None) -> None:
        for watch in self._watches.get(run, ()):
            if page:
                watch.pages.append(page)
            watch.has_changed = True
            watch.stirred.set()

    def begin_draft(self, run: str, request: Event) -> Draft:
        draft = Draft(run, request)
        self._drafts[draft] = None
        for watch in self._watches.get(run, ()):
            watch.follow(draft)
        return draft

    def end_draft(self, draft: Draft) -> None:
        draft.is_over, draft.watchers = True, ()
        del self._drafts[draft]
