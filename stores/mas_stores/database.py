"""What the store needs from a database. Statements mark their parameters with `?`."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from time import monotonic
from typing import Any, NamedTuple, Protocol, TypeAlias

from mas_stores.errors import Unavailable

Row: TypeAlias = Sequence[Any]
Statement: TypeAlias = tuple[str, Sequence[object]]
Dump: TypeAlias = AsyncGenerator[tuple[str, Sequence[Row]], None]

PATIENCE_WITH_READERS = 60.0


class Portion(NamedTuple):
    """The rows of a table that pass a test, and how many of them to hold in memory."""

    table: str
    where: str
    at_once: int


class Session(Protocol):
    async def query(self, sql: str, params: Sequence[object] = ()) -> Sequence[Row]: ...

    async def serialize(self) -> None:
        """Waits for every other transaction that has called this."""

    async def notify(self) -> None:
        """On commit, ends every other process's `changed`."""


class Presence(Protocol):
    """Proof of life that ends with its process, however that ends."""

    @property
    def id(self) -> str: ...

    def end(self) -> None:
        """May be called from any thread."""


class Database(Protocol):
    """Every method raises `StoreError` or one of its kinds."""

    lasts: bool
    """Whether it outlives the process."""

    blob: str
    """The name of the type for bytes."""

    for_update: str
    """Added to a `SELECT`, locks its rows until the transaction ends."""

    skip_locked: str
    """The same, passing over rows that another transaction has locked."""

    def now(self) -> float:
        """The database's clock, in seconds since the Unix epoch."""

    async def read(self, sql: str, params: Sequence[object] = ()) -> Sequence[Row]:
        """Sees only what is committed."""

    async def write(self, sql: str, params: Sequence[object] = ()) -> Sequence[Row]:
        """One statement as its own durable transaction."""

    async def write_all(self, statements: Sequence[Statement], *, notify: bool) -> None:
        """As one transaction, with as few round trips as the database allows."""

    def transaction(self) -> AbstractAsyncContextManager[Session]: ...

    def dump(self, portions: Sequence[Portion]) -> Dump:
        """Each table's name with its rows, some at a time, as they all were at one moment."""

    async def changed(self, timeout: float) -> None:
        """Returns when another process may have made work, or after `timeout` seconds."""

    async def announce(self) -> Presence: ...

    async def is_present(self, presence_id: str) -> bool:
        """A restart frees every lock, so their holders get one lease to take them again."""

    async def presences(self) -> list[str]:
        """The ids of all that are present, whether or not the tables know of them."""

    async def has_just_started(self) -> bool:
        """True for one lease, as nobody could renew theirs while the database was down."""

    async def scrub(self) -> None:
        """Removes what deleted rows have left behind, or raises."""

    async def close(self) -> None: ...


async def write_in_turn(database: Database, statements: Sequence[Statement], notify: bool) -> None:
    if len(statements) == 1 and not notify:
        await database.write(*statements[0])
        return
    async with database.transaction() as session:
        for sql, params in statements:
            await session.query(sql, params)
        if notify:
            await session.notify()


async def wait_for_readers(have_left: Callable[[], Awaitable[bool]]) -> None:
    """No database gives up deleted rows while an older transaction may still read them."""
    give_up_at = monotonic() + PATIENCE_WITH_READERS
    while not await have_left():
        if monotonic() > give_up_at:
            raise Unavailable(
                "the runs are erased, but a long transaction, such as a backup's, keeps their "
                "bytes in the database's files; repeat this when it has ended"
            )
        await asyncio.sleep(0.2)
