"""What a store keeps. Bodies are JSON that only the engine reads."""

from typing import Literal, TypeAlias

from attrs import define, frozen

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

WAITING: tuple[Status, ...] = ("waiting_for_input", "sleeping", "needs_resolution")
ENDED: tuple[Status, ...] = ("completed", "failed", "cancelled")


@frozen
class Run:
    """`key` grows with time. `notices` counts what outsiders have told the run."""

    key: int
    id: str
    workflow: str
    version: str
    status: Status
    owner: str | None
    notices: int
    created_at: float
    updated_at: float


@frozen
class Page:
    """One run's share of one commit: its events from `seq` on.

    A run's next page always starts at the next `seq`, and a claim writes a page. So a writer
    that has lost its claim collides with the claim itself, in the same transaction.

    `back` is the last earlier event that recovery needs; it skips what has been summed up.
    """

    run: int
    seq: int
    back: int
    body: bytes


@frozen
class Wait:
    """Something that only an outsider can settle. `seq` is the event that opened it."""

    run: int
    seq: int
    path: str
    kind: str
    request: bytes
    answer: bytes | None = None


@frozen
class Transition:
    """`notices` is how many the owner has read: a run does not go to wait past an unread one."""

    status: Status
    owner: str | None
    notices: int
    at: float


@frozen
class Program:
    version: str
    document: bytes


@define
class Commit:
    """What one run writes at once: all of it, or none."""

    page: Page
    created: tuple[Run, Program] | None = None
    transition: Transition | None = None
    waits: tuple[Wait, ...] = ()
