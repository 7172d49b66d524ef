"""SQLite, in WAL mode with `synchronous=FULL`. Any number of processes may share the file."""

import asyncio
import logging
import math
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import aiosqlite

from mas_stores import disks, lock_files, sqlite_file
from mas_stores.database import Dump, Portion, Presence, Row, Session, Statement, wait_for_readers
from mas_stores.errors import Conflict, StoreError, Unavailable

logger = logging.getLogger("mas_actors")

# Short enough to act on an answer within 100 ms, long enough to idle under 1% of a core.
POLL_INTERVAL = 0.065
QUIET_AFTER = 1.0
BUSY_TIMEOUT = 1.0
WARN_AFTER = 10.0

_SETTINGS = (
    "synchronous=FULL",
    "journal_mode=WAL",
    # The writer mostly appends, and so needs few of the pages that it has written.
    "cache_size=-512",
    # A log that is written over syncs a quarter faster than one that grows.
    "wal_autocheckpoint=256",
)
_BUSY = {sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL}
_OUTAGES = {sqlite3.SQLITE_IOERR, sqlite3.SQLITE_FULL, sqlite3.SQLITE_NOMEM}

T = TypeVar("T")


def _fetch(connection: sqlite3.Connection, sql: str, params: Sequence[object]) -> Sequence[Row]:
    return connection.execute(sql, params).fetchall()


def _set_up(connection: sqlite3.Connection, path: Path, is_ours: bool) -> None:
    is_new = not is_ours and sqlite_file.is_new(connection, path)
    if not is_ours:
        sqlite_file.put_to_use(connection)
    for setting in _SETTINGS:
        connection.execute(f"PRAGMA {setting}")
    # Only a connection that has read the log, and may write, clears it away when it closes.
    connection.execute("PRAGMA schema_version").fetchall()
    if is_new:
        sqlite_file.create_tables(connection, path)


def _transact(connection: sqlite3.Connection, statements: Sequence[Statement]) -> None:
    with connection:
        if len(statements) > 1:
            connection.execute("BEGIN IMMEDIATE")
        for sql, params in statements:
            connection.execute(sql, params)


class _Connection:
    def __init__(self, path: Path, connection: aiosqlite.Connection) -> None:
        self._path = path
        self._connection = connection

    @classmethod
    async def open(cls, path: Path, mode: str) -> Self:
        try:
            connection = await aiosqlite.connect(
                f"{path.as_uri()}?mode={mode}", uri=True, isolation_level=None, timeout=BUSY_TIMEOUT
            )
        except sqlite3.Error as error:
            raise StoreError(f"cannot open {path}: {error}") from error
        return cls(path, connection)

    async def query(self, sql: str, params: Sequence[object] = ()) -> Sequence[Row]:
        return await self.in_thread(_fetch, sql, params)

    async def in_thread(self, work: Callable[..., T], *arguments: object) -> T:
        """Waits for as long as another process holds the file: contention is not a fault."""
        # aiosqlite has no public way to run several statements in one visit to its thread.
        connection: Any = self._connection
        warn_at = time.monotonic() + WARN_AFTER
        while True:
            try:
                return cast(T, await connection._execute(work, connection._conn, *arguments))
            except sqlite3.IntegrityError as error:
                raise Conflict(str(error)) from error
            except sqlite3.Error as error:
                code = getattr(error, "sqlite_errorcode", 0) & 0xFF
                if code not in _BUSY:
                    kind = Unavailable if code in _OUTAGES else StoreError
                    raise kind(f"cannot use {self._path}: {error}") from error
            if time.monotonic() > warn_at:
                warn_at = math.inf
                logger.warning("another process holds %s; runs wait until it lets go", self._path)
            await asyncio.sleep(0.01)

    async def serialize(self) -> None:
        """Every SQLite transaction that writes is the only one."""

    async def notify(self) -> None:
        """Other processes see for themselves that the file has changed."""

    async def roll_back(self) -> None:
        with suppress(sqlite3.Error):
            await self._connection.rollback()

    async def close(self) -> None:
        await self._connection.close()


async def dump_file(path: Path, portions: Sequence[Portion]) -> Dump:
    """It only reads, on a connection of its own."""
    sqlite_file.check_is_file(path)
    sqlite_file.check_log_is_own(path)
    connection = await _Connection.open(path, "ro")
    try:
        await connection.query("BEGIN")
        if await connection.in_thread(sqlite_file.is_new, path):
            raise StoreError(f"{path} is empty")
        for table, where, at_once in portions:
            after = -math.inf
            sql = f"SELECT rowid, * FROM {table} WHERE rowid > ? AND {where} ORDER BY rowid LIMIT ?"
            while rows := await connection.query(sql, (after, at_once)):
                after = rows[-1][0]
                yield table, [row[1:] for row in rows]
    finally:
        await connection.close()


@asynccontextmanager
async def filling(empty: Path) -> AsyncIterator[Session]:
    """One transaction on new tables. With no log, the file is whole by itself, on any disk."""
    connection = await _Connection.open(empty, "rw")
    try:
        await connection.in_thread(sqlite_file.create_tables, empty)
        await connection.query("BEGIN")
        await connection.query(f"PRAGMA application_id={sqlite_file.BACKUP_ID}")
        yield connection
        await connection.query("COMMIT")
    finally:
        await connection.close()


class SqliteDatabase:
    lasts = True
    blob = "BLOB"
    for_update = skip_locked = ""

    def __init__(self, path: Path, writer: _Connection, reader: _Connection) -> None:
        self._path = path
        self._locks = Path(f"{path.resolve()}-locks")
        self._log = Path(f"{path.resolve()}-wal")
        self._writer = writer
        self._reader = reader
        self._writing = asyncio.Lock()
        self._data_version: Sequence[Row] = ()

    @classmethod
    async def open(cls, path: Path) -> Self:
        """Makes the file if there is none. One that is not ours is refused untouched."""
        disks.check_is_local(path)
        has_log = sqlite_file.make_ready(path)
        async with AsyncExitStack() as on_failure:
            reader = await _Connection.open(path, "ro" if has_log else "rw")
            on_failure.push_async_callback(reader.close)
            is_ours = has_log and await reader.in_thread(sqlite_file.is_ours_before_recovery, path)
            writer = await _Connection.open(path, "rw")
            on_failure.push_async_callback(writer.close)
            await writer.in_thread(_set_up, path, is_ours)
            on_failure.pop_all()
        return cls(path, writer, reader)

    def now(self) -> float:
        return time.time()

    async def read(self, sql: str, params: Sequence[object] = ()) -> Sequence[Row]:
        return await self._reader.query(sql, params)

    async def write(self, sql: str, params: Sequence[object] = ()) -> Sequence[Row]:
        async with self._writing:
            return await self._writer.query(sql, params)

    async def write_all(self, statements: Sequence[Statement], *, notify: bool) -> None:
        async with self._writing:
            await self._writer.in_thread(_transact, statements)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Session]:
        async with self._writing:
            try:
                await self._writer.query("BEGIN IMMEDIATE")
                yield self._writer
                await self._writer.query("COMMIT")
            except BaseException:
                await self._writer.roll_back()
                raise

    def dump(self, portions: Sequence[Portion]) -> Dump:
        return dump_file(self._path, portions)

    async def changed(self, timeout: float) -> None:
        """Looking at the log file's time costs a fraction of asking SQLite in its thread."""
        due = time.monotonic() + timeout
        while (left := due - time.monotonic()) > 0:
            await asyncio.sleep(min(left, POLL_INTERVAL))
            with suppress(OSError):
                # A commit shows a little after it is written, so recent writes are asked about.
                if time.time() - self._log.stat().st_mtime > QUIET_AFTER:
                    continue
            seen, self._data_version = self._data_version, await self.read("PRAGMA data_version")
            if seen != self._data_version:
                return

    async def announce(self) -> Presence:
        presence = lock_files.LockFile(self._locks, self._path)
        lock_files.sweep(self._locks)
        return presence

    async def is_present(self, presence_id: str) -> bool:
        # An id is a file's name, so one from a tampered row must not lead out of the folder.
        return presence_id.isalnum() and lock_files.is_locked(self._locks / presence_id)

    async def presences(self) -> list[str]:
        return lock_files.locked_in(self._locks)

    async def has_just_started(self) -> bool:
        return False

    async def scrub(self) -> None:
        """Rows that SQLite has moved leave copies behind, and so does the log until emptied."""
        await self.write("VACUUM")
        await wait_for_readers(self._empty_log)

    async def _empty_log(self) -> bool:
        [(is_blocked, _, _)] = await self.write("PRAGMA wal_checkpoint(TRUNCATE)")
        return not is_blocked

    async def close(self) -> None:
        await self._reader.close()
        await self._writer.close()
