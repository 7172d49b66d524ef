"""One run's journal, as its owner sees it."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Protocol

from mas_actors.journal.events import SUBJECTS, Event, Kind, Subject, decode_page, encode_page
from mas_actors.journal.totals import Totals
from mas_actors.latch import Latch
from mas_actors.surroundings import SURROUNDINGS
from mas_compiler.text import storable
from mas_stores import Commit, Extras, Page, Run

# Work that need not wait for commits still may not run further ahead of them than this.
MAX_UNSEALED_EVENTS = 2000
MAX_UNSEALED_BYTES = 2**20
# Nor for longer than this: a process that was frozen may have lost the run meanwhile.
MAX_SECONDS_AHEAD = 1.0

_UNOBSERVED = nullcontext()


class Abandoned(Exception):
    """The journal can no longer be written, so its run must do nothing more."""


class Cancellable(Protocol):
    def cancel(self, reason: str) -> None: ...


class Observer(Protocol):
    def see(self, events: Sequence[Event]) -> None:
        """They have just been committed."""

    def inside(self, call: Event) -> AbstractContextManager[None]:
        """Is entered while the host's code answers the call that this event began."""

    def enter(self, call: Event) -> object:
        """The same, for the rest of the current task."""


class Journal:
    """Adding an event costs no I/O. `sync` waits for the commit of all added so far."""

    __slots__ = (
        "_awaited",
        "_back",
        "_committing",
        "_extras",
        "_latest",
        "_next_commit",
        "_next_seq",
        "_post",
        "_sealed",
        "_sealed_at",
        "_time",
        "_unsealed",
        "first_seq",
        "is_claimed",
        "is_exclusive",
        "key",
        "loss",
        "observer",
        "run_id",
        "token",
        "totals",
        "trusted_until",
    )

    def __init__(self, run: Run, post: Callable[["Journal"], None]) -> None:
        self.key = run.key
        self.run_id = run.id
        self.is_exclusive = run.exclusive is not None
        self.totals = Totals()
        self.is_claimed = False
        self.trusted_until = self._sealed_at = 0.0
        self.loss: Exception | None = None
        self.token: Cancellable | None = None
        self.observer: Observer | None = None
        self._extras: Extras | None = None
        self._post = post
        self._time = SURROUNDINGS.get().time
        self._latest: dict[tuple[Subject, str], Event] = {}
        self._unsealed: list[Event] = []
        self._sealed: Sequence[Event] = ()
        self.first_seq = self._next_seq = 1
        self._back = 0
        self._next_commit = Latch()
        self._committing: Latch | None = None
        self._awaited: Latch | None = None

    def load(self, pages: Sequence[Page]) -> Event:
        """Takes in what earlier owners wrote. Returns the last event."""
        for page, following in zip(pages, [*pages[1:], None], strict=True):
            events, changes = decode_page(page)
            self.totals.apply(changes)
            for event in events[: following.back - page.seq + 1] if following else events:
                # Only a later owner needs the run's first event, so `add` does not keep that.
                subject: Subject | None = "run" if event.seq == 1 else SUBJECTS.get(event.kind)
                if subject:
                    self._latest[subject, event.path] = event
        self._back = events[-1].seq
        self.first_seq = self._next_seq = self._back + 1
        return events[-1]

    @property
    def extras(self) -> Extras:
        """What goes into the next commit, with the events."""
        self._extras = self._extras or Extras(is_exclusive=self.is_exclusive)
        return self._extras

    def latest(self, subject: Subject, path: str) -> Event | None:
        return self._latest.get((subject, path))

    def all_latest(self, subject: Subject) -> Iterator[Event]:
        return (event for (about, _), event in self._latest.items() if about == subject)

    def recovered(self) -> list[Event]:
        """What it knows of earlier owners' events, in order."""
        earlier = (event for event in self._latest.values() if event.seq < self.first_seq)
        return sorted(earlier, key=lambda event: event.seq)

    def observing(self, call: Event) -> AbstractContextManager[None]:
        return self.observer.inside(call) if self.observer else _UNOBSERVED

    def add(self, kind: Kind, path: str, data: dict[str, Any]) -> Event:
        event = Event(self._next_seq, self._time(), kind, path, data)
        self._next_seq += 1
        self._unsealed.append(event)
        if subject := SUBJECTS.get(kind):
            self._latest[subject, path] = event
        return event

    def note(self, kind: Kind, path: str, message: str, **details: Any) -> Event:
        """For a message that quotes a tool or a model, and so may not be storable as it is."""
        return self.add(kind, path, {**details, "message": storable(message)})

    def forget_since(self, seq: int) -> None:
        """Recovery will skip all after event `seq`: the event added next must sum it up."""
        while self._latest:
            key, event = self._latest.popitem()
            if event.seq <= seq:
                self._latest[key] = event
                break
        if seq < self._back:
            self._back = seq

    @property
    def last_seq(self) -> int:
        return self._next_seq - 1

    @property
    def is_far_ahead(self) -> bool:
        has_many = len(self._unsealed) > MAX_UNSEALED_EVENTS
        return has_many or self.totals.unsealed_bytes > MAX_UNSEALED_BYTES

    def flush(self) -> None:
        """Asks for a commit, without waiting for it."""
        if self._unsealed and not self.loss:
            self._post(self)

    async def sync(self) -> None:
        if self._unsealed and not self.loss:
            self._post(self)
            self._awaited = self._next_commit
            self.totals.clock.await_commit()
            await self._next_commit.wait()
        elif self._committing:
            self.totals.clock.await_commit()
            await self._committing.wait()
        if self.loss:
            raise Abandoned

    async def claim_settled(self) -> None:
        """Waits for the first commit to land or be refused, without hurrying it."""
        while not (self.is_claimed or self.loss):
            await (self._committing or self._next_commit).wait()

    async def breathe(self) -> None:
        """For long work that awaits nothing: lets other tasks run, and commits keep up."""
        self.flush()
        await (self.sync() if self.is_far_ahead else asyncio.sleep(0))

    def seal(self) -> Commit:
        """For the writer: everything since the last seal, as one commit."""
        events, self._unsealed = self._unsealed, []
        self._sealed = events if self.observer else ()
        self._sealed_at = events[-1].time
        self._committing, self._next_commit = self._next_commit, Latch()
        body = encode_page(events, self.totals.take_changes())
        commit = Commit(Page(self.key, events[0].seq, self._back, body), self._extras)
        self._back, self._extras = events[-1].seq, None
        return commit

    def acknowledge(self) -> None:
        self.is_claimed = True
        self.trusted_until = self._sealed_at + MAX_SECONDS_AHEAD
        if self.observer:
            self.observer.see(self._sealed)
        self.totals.clock.commit_landed(is_another_awaited=self._awaited is self._next_commit)
        if self._committing:
            self._committing.open()
            self._committing = None

    def abandon(self, loss: Exception) -> None:
        self.loss = loss
        if self.token:
            self.token.cancel("the run's claim was lost")
        self._next_commit.open()
        if self._committing:
            self._committing.open()
            self._committing = None
