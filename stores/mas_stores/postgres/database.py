"""PostgreSQL, for workers on many machines. Everything lives in the schema `mas_actors`."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from functools import lru_cache
from itertools import count
from typing import Any, Self, cast

import asyncpg

from mas_stores.database import Dump, Portion, Presence, Row, Session, Statement, write_in_turn
from mas_stores.postgres import tables
from mas_stores.postgres.connections import PATIENCE, Connector
from mas_stores.postgres.faults import translated
from mas_stores.postgres.scrubbing import rewrite
from mas_stores.postgres.watch import CHANNEL, Lock, Watch
from mas_stores.presence_ids import made_at

_ONE_AT_A_TIME = int.from_bytes(b"mas-act")
_LOCKS = """
    SELECT CAST(classid AS BIGINT) << 32 | CAST(objid AS BIGINT)
    FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND mode = 'ExclusiveLock' AND datname = current_database()
        AND application_name = current_setting('application_name')"""
_CLOCKS = """
    SELECT CAST(extract(epoch FROM clock_timestamp()) AS FLOAT),
           CAST(extract(epoch FROM pg_postmaster_start_time()) AS FLOAT)"""


@lru_cache(maxsize=256)
def _numbered(sql: str) -> str:
    numbers = count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", sql)


class _Session:
    def __init__(self, connection: Any) -> None:
        self._connection = connection

    async def query(self, sql: str, params: Sequence[object] = ()) -> Sequence[Row]:
        return cast(Sequence[Row], await self._connection.fetch(_numbered(sql), *params))

    async def serialize(self) -> None:
        await self.query("SELECT pg_advisory_xact_lock(?)", (_ONE_AT_A_TIME,))

    async def notify(self) -> None:
        await self.query(f"NOTIFY {CHANNEL}")


class PostgresDatabase:
    lasts = True
    blob = tables.WIDER_TYPES["BLOB"]
    for_update = "FOR UPDATE"
    skip_locked = "FOR UPDATE SKIP LOCKED"

    def __init__(self, pool: Any, watch: Watch, lease: float) -> None:
        self._pool = pool
        self._watch = watch
        self._lease = lease
        self._offset = self._set_clock_at = 0.0

    @classmethod
    async def open(cls, url: str, lease: float) -> Self:
        connector = Connector(url, lease)
        database = cls(await connector.pool(), Watch(connector, lease), lease)
        try:
            async with database.transaction() as session:
                await tables.prepare(session)
            await database._uptime()
        except BaseException:
            await database.close()
            raise
        return database

    def now(self) -> float:
        return time.monotonic() + self._offset

    async def read(self, sql: str, params: Sequence[object] = ()) -> Sequence[Row]:
        with translated():
            return await _Session(self._pool).query(sql, params)

    write = read

    async def write_all(self, statements: Sequence[Statement], *, notify: bool) -> None:
        await write_in_turn(self, statements, notify)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Session]:
        with translated():
            async with self._pool.acquire() as connection, connection.transaction():
                yield _Session(connection)

    async def dump(self, portions: Sequence[Portion]) -> Dump:
        with translated():
            async with (
                self._pool.acquire() as connection,
                connection.transaction(isolation="repeatable_read", readonly=True),
            ):
                # It locks no rows, and so may wait for a slow disk.
                await connection.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
                for table, where, at_once in portions:
                    cursor = await connection.cursor(f"SELECT * FROM {table} WHERE {where}")
                    while rows := await cursor.fetch(at_once):
                        yield table, rows

    async def changed(self, timeout: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await self._watch.news.wait()
        self._watch.news.clear()
        if time.monotonic() > self._set_clock_at:
            await self._uptime()

    async def announce(self) -> Presence:
        lock = Lock(self._watch, self.now())
        with translated():
            async with asyncio.timeout(PATIENCE):
                await self._watch.hold(lock.id)
        return lock

    async def is_present(self, presence_id: str) -> bool:
        sql = "SELECT pg_try_advisory_xact_lock_shared(?)"
        [(was_free,)] = await self.read(sql, (int(presence_id, 16),))
        if not was_free:
            return True
        uptime = await self._uptime()
        return uptime < min(self._lease, self.now() - made_at(presence_id))

    async def presences(self) -> list[str]:
        return [f"{lock:016x}" for (lock,) in await self.read(_LOCKS) if lock != _ONE_AT_A_TIME]

    async def has_just_started(self) -> bool:
        return await self._uptime() < self._lease

    async def _uptime(self) -> float:
        """Seconds since owners could last have been cut off. It also sets our clock.

        The server's own start says nothing of a long recovery, a crashed backend or a failover.
        """
        asked = time.monotonic()
        [(now, started)] = await self.read(_CLOCKS)
        answered = time.monotonic()
        # A slow answer, or one that a frozen process reads late, says little about the time.
        if answered - asked < 0.1 or not self._offset:
            self._offset = now - (asked + answered) / 2
        self._set_clock_at = answered + self._lease
        return min(float(now - started), self._watch.steady_for())

    async def scrub(self) -> None:
        with translated():
            await rewrite(self._pool)

    async def close(self) -> None:
        await self._watch.close()
        try:
            await asyncio.wait_for(self._pool.close(), 2)
        except (TimeoutError, OSError, asyncpg.PostgresError, asyncpg.InterfaceError):
            self._pool.terminate()
