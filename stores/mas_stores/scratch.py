"""SQLite in memory, for runs that nobody wants kept. However the process ends, nothing is left."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from itertools import count
from time import time

from mas_stores.database import Dump, Portion, Presence, Row, Session, Statement, write_in_turn
from mas_stores.errors import Conflict, StoreError
from mas_stores.schema import schema_statements


class _Connection:
    """With no disk to wait for, a statement costs less than handing it to a thread would."""

    def __init__(self) -> None:
        self.sqlite = sqlite3.connect(":memory:", isolation_level=None)
        self.sqlite.execute("PRAGMA temp_store=MEMORY")
        for statement in schema_statements():
            self.sqlite.execute(statement)

    async def query(self, sql: str, params: Sequence[object] = ()) -> Sequence[Row]:
        try:
            return self.sqlite.execute(sql, params).fetchall()
        except sqlite3.IntegrityError as error:
            raise Conflict(str(error)) from error
        except sqlite3.Error as error:
            raise StoreError(f"cannot use the database in memory: {error}") from error

    async def serialize(self) -> None:
        """Every transaction is the only one."""

    async def notify(self) -> None:
        """No other process can see it."""


class _Presence:
    def __init__(self, number: int, present: set[str]) -> None:
        self.id = f"{number:016x}"
        self._present = present
        present.add(self.id)

    def end(self) -> None:
        self._present.discard(self.id)


class ScratchDatabase:
    lasts = False
    blob = "BLOB"
    for_update = skip_locked = ""

    def __init__(self, clock: Callable[[], float] = time) -> None:
        self._clock = clock
        self._numbers = count(1)
        self._connection = _Connection()
        self._in_use = asyncio.Lock()
        self._present: set[str] = set()

    def now(self) -> float:
        return self._clock()

    async def write(self, sql: str, params: Sequence[object] = ()) -> Sequence[Row]:
        await asyncio.sleep(0)  # Callers count on others getting a turn.
        async with self._in_use:
            return await self._connection.query(sql, params)

    read = write

    async def write_all(self, statements: Sequence[Statement], *, notify: bool) -> None:
        await write_in_turn(self, statements, notify)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Session]:
        async with self._in_use:
            with self._connection.sqlite:
                await self._connection.query("BEGIN")
                yield self._connection

    async def dump(self, portions: Sequence[Portion]) -> Dump:
        async with self.transaction() as session:
            for table, where, _ in portions:
                yield table, await session.query(f"SELECT * FROM {table} WHERE {where}")

    async def changed(self, timeout: float) -> None:
        await asyncio.sleep(timeout)

    async def announce(self) -> Presence:
        return _Presence(next(self._numbers), self._present)

    async def is_present(self, presence_id: str) -> bool:
        return presence_id in self._present

    async def presences(self) -> list[str]:
        return list(self._present)

    async def has_just_started(self) -> bool:
        return False

    async def scrub(self) -> None:
        """It has no files."""

    async def close(self) -> None:
        self.discard()

    def discard(self) -> None:
        self._connection.sqlite.close()
