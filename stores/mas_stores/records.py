"""What a store keeps. Bodies are JSON that only the engine reads. Times are the database's."""

from collections.abc import Mapping
from typing import Final, Literal, TypeAlias

from attrs import Factory, define, frozen

Status: TypeAlias = Literal[
    "queued",
    "running",
    "waiting_for_input",
    "sleeping",
    "needs_resolution",
    "cancelling",
    "completed",
    "failed",
    "cancelled",
]
Outcome: TypeAlias = Literal["answered", "expired", "withdrawn"]

WAITING: tuple[Status, ...] = ("waiting_for_input", "sleeping", "needs_resolution")
ENDED: tuple[Status, ...] = ("completed", "failed", "cancelled")

# The one kind of wait that outlasts its run, and that keeps the run from being pruned.
RESOLUTION: Final = "resolution"


@define
class Run:
    """A run's row.

    key:       grows with time
    owner:     the engine that has claimed it
    home:      an engine that takes it up though it serves no workflows, because it started it
    due_at:    when it can next make progress unowned; `None` if only an outsider can say
    notices:   how often outsiders have told it something
    exclusive: runs that share it go one at a time
    top_up:    caps that its next owner is to raise
    note:      why a worker left it queued, or why it is held
    """

    key: int
    id: str
    workflow: str
    version: str
    status: Status
    created_at: float
    updated_at: float
    owner: str | None = None
    home: str | None = None
    due_at: float | None = None
    notices: int = 0
    exclusive: str | None = None
    top_up: bytes | None = None
    note: str | None = None
    pruned_at: float | None = None

    @property
    def is_held(self) -> bool:
        """It is from a backup, and counts as failed until someone resumes or cancels it.

        Its journal and its place in the queue for its exclusive key are as they were.
        """
        return self.status == "failed" and self.note is not None


@define
class Page:
    """One run's share of one commit: its events from `seq` on.

    A run's next page always starts at the next `seq`, and a claim writes a page. So the `seq`
    of a claim is its epoch: a writer that has lost the run collides with the claim itself.

    `back` is the last earlier event that recovery needs; it skips what has been summed up.
    """

    run: int
    seq: int
    back: int
    body: bytes


@frozen
class Wait:
    """A question, approval, signal, timer or resolution. `seq` is the event that opened it.

    Waits with the same `race` end together: the first to be settled withdraws the rest.
    """

    run: int
    seq: int
    path: str
    kind: str
    request: bytes
    deadline: float | None = None
    signal: str | None = None
    race: int | None = None
    outcome: Outcome | None = None
    answer: bytes | None = None
    answer_key: str | None = None
    answered_by: str | None = None


@frozen(eq=False)
class Answer:
    """`key` is unique in its run, so that sending the same answer twice can be told."""

    value: bytes
    key: str | None = None
    by: str | None = None


@frozen(eq=False)
class Transition:
    """`notices` is how many the owner has read: a run does not go to wait past an unread one."""

    status: Status
    owner: str | None
    notices: int
    at: float
    due_at: float | None = None


@frozen(eq=False)
class Program:
    version: str
    document: bytes


@frozen(eq=False)
class Creation:
    run: Run
    program: Program
    labels: Mapping[str, str] = Factory(dict)


@frozen(eq=False)
class Exchange:
    """One activation's turns. They are dropped if the key has been erased more than `erasures`."""

    key: str
    agent: str
    erasures: int
    body: bytes


@frozen(eq=False)
class Recollection:
    """The `count` exchanges numbered from `first` to `last`, which are 0 if there are none."""

    erasures: int
    first: int
    last: int
    count: int


@define(eq=False)
class Extras:
    """What a commit may hold beside its page. `withdrawn` names waits by `seq`."""

    created: Creation | None = None
    transition: Transition | None = None
    waits: list[Wait] = Factory(list)
    withdrawn: list[int] = Factory(list)
    exchanges: list[Exchange] = Factory(list)
    is_exclusive: bool = False


@define(eq=False)
class Commit:
    """What one run writes at once: all of it, or none."""

    page: Page
    extras: Extras | None = None


@frozen(eq=False)
class Filter:
    """`before` is a run's key: only older runs match."""

    status: Status | None = None
    workflow: str | None = None
    labels: Mapping[str, str] = Factory(dict)
    before: int | None = None
