"""Scopes and actors."""

import asyncio
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar, cast

from attrs import Factory, define

from mas_actors.actors.budget import Budget
from mas_actors.actors.cancellation import Cancellation
from mas_actors.actors.inbox import Inbox
from mas_actors.binding import Bindings
from mas_actors.journal.events import Event
from mas_actors.journal.journal import Journal
from mas_actors.journal.watching import Watches
from mas_actors.surroundings import SURROUNDINGS, Intercept
from mas_stores import Store

if TYPE_CHECKING:
    from mas_actors.fork.fork import Fork

Message = TypeVar("Message")
Reply = TypeVar("Reply")


@define(eq=False)
class Host:
    """What the engine lends to all of its runs. `actors` has each one at work, with its parent."""

    store: Store
    grace: float
    deps: object
    watches: Watches
    actors: dict["Actor[Any, Any]", "Actor[Any, Any]"] = Factory(dict)
    intercept: Intercept | None = Factory(lambda: SURROUNDINGS.get().intercept)


@define(eq=False)
class RunState:
    """What all of a run's actors share."""

    id: str
    nonce: str
    journal: Journal
    host: Host
    bindings: Bindings
    inbox: Inbox
    fork: "Fork | None" = None


@define(eq=False)
class Scope:
    """Where work happens: under which tokens, and in which actor, if it is not one itself.

    In a `concurrent` scope other work of the same run may be going on. Failures recorded
    before event `forgiven` are void, so the calls that had them are made again.
    """

    run: RunState
    budget: Budget
    cancellation: Cancellation
    owner: "Actor[Any, Any] | None"
    concurrent: bool
    forgiven: int

    def under(self, budget: Budget, cancellation: Cancellation) -> "Scope":
        return Scope(self.run, budget, cancellation, self.actor, self.concurrent, self.forgiven)

    @property
    def actor(self) -> "Actor[Any, Any]":
        return self.owner or cast("Actor[Any, Any]", self)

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

    __slots__ = ("message", "path", "task")

    kind: ClassVar[str]
    message: Message
    task: "asyncio.Task[Reply]"

    def __init__(self, parent: Scope, path: str) -> None:
        self.run = parent.run
        self.budget = parent.budget.child()
        self.cancellation = Cancellation(parent.cancellation)
        self.owner = None
        self.concurrent = parent.concurrent
        self.forgiven = parent.forgiven
        self.path = path
        self.run.host.actors[self] = parent.actor

    @property
    def children(self) -> list["Actor[Any, Any]"]:
        return [actor for actor, parent in self.run.host.actors.items() if parent is self]

    def start(self, message: Message) -> "asyncio.Task[Reply]":
        self.message = message
        self.task = asyncio.get_running_loop().create_task(self.receive(message), name=self.kind)
        return self.task

    async def ask(self, message: Message) -> Reply:
        try:
            return await self.start(message)
        finally:
            del self.run.host.actors[self], self.task

    async def receive(self, message: Message) -> Reply:
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"<{self.kind} actor at {self.path!r} in run {self.run.id}>"
