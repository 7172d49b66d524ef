"""Scopes and actors."""

import asyncio
from typing import Any, ClassVar, Generic, TypeVar

from attrs import define

from mas_actors.actors.budget import Budget
from mas_actors.actors.cancellation import Cancellation
from mas_actors.actors.inbox import Inbox
from mas_actors.binding import Bindings
from mas_actors.journal.events import Event
from mas_actors.journal.journal import Journal
from mas_actors.journal.watching import Watches
from mas_stores import Store

Message = TypeVar("Message")
Reply = TypeVar("Reply")


@define
class Host:
    """What the engine lends to all of its runs."""

    store: Store
    grace: float
    deps: object
    watches: Watches


@define
class RunState:
    """What all of a run's actors share."""

    id: str
    nonce: str
    journal: Journal
    host: Host
    bindings: Bindings
    inbox: Inbox


@define(eq=False)
class Scope:
    """Where work happens: under which tokens, and whose children its actors become.

    In a `concurrent` scope other work of the same run may be going on. Failures recorded
    before event `forgiven` are void, so the calls that had them are made again.
    """

    run: RunState
    budget: Budget
    cancellation: Cancellation
    children: dict["Actor[Any, Any]", None]
    concurrent: bool
    forgiven: int

    def under(self, budget: Budget, cancellation: Cancellation) -> "Scope":
        return Scope(self.run, budget, cancellation, self.children, self.concurrent, self.forgiven)

    def sum_up(self, start: Event) -> None:
        """Lets recovery skip everything since `start`, where all of it was this scope's."""
        if not self.concurrent:
            journal = self.run.journal
            totals, since = journal.totals, start.seq
            spans_a_restart = self.forgiven > max(since, totals.forgiven)
            if spans_a_restart:
                # A restart from further out is not this scope's, and its count must survive.
                # So must the endings of the waits that it found open, which have all come by now.
                if totals.kept < self.forgiven:
                    totals.kept = journal.last_seq
                since = totals.kept
            journal.forget_since(since)
            self.budget.restate()


class Actor(Scope, Generic[Message, Reply]):
    """A task with a path, private state, a typed message, and tokens derived from its parent's.

    The parent awaits it, so it cannot outlive the parent, and its failure becomes the parent's.
    """

    __slots__ = ("_siblings", "message", "path", "task")

    kind: ClassVar[str]
    message: Message
    task: "asyncio.Task[Reply]"

    def __init__(self, parent: Scope, path: str) -> None:
        self.run = parent.run
        self.budget = parent.budget.child()
        self.cancellation = Cancellation(parent.cancellation)
        self.children = {}
        self.concurrent = parent.concurrent
        self.forgiven = parent.forgiven
        self.path = path
        self._siblings = parent.children

    def start(self, message: Message) -> "asyncio.Task[Reply]":
        self.message = message
        self._siblings[self] = None
        self.task = asyncio.get_running_loop().create_task(self.receive(message))
        return self.task

    async def ask(self, message: Message) -> Reply:
        try:
            return await self.start(message)
        finally:
            del self._siblings[self], self.task

    async def receive(self, message: Message) -> Reply:
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"<{self.kind} actor at {self.path!r} in run {self.run.id}>"
