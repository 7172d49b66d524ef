"""Presence and notifications, which both need a connection that lasts."""

import asyncio
from contextlib import suppress
from math import inf
from time import monotonic
from typing import Any

import asyncpg

from mas_stores.errors import StoreError
from mas_stores.postgres.connections import Connector
from mas_stores.postgres.faults import translated
from mas_stores.presence_ids import new_id

CHANNEL = "mas_actors"
RECONNECT_EVERY = 0.2

_LINGERING: set["asyncio.Task[None]"] = set()

# The server times out a transaction that is idle. One whose process froze between preparing a
# statement and running it counts as active, and would hold its rows for ever.
_END_STALLED = """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE application_name = current_setting('application_name')
        AND datname = current_database() AND usename = current_user
        AND state = 'active' AND wait_event IN ('ClientRead', 'ClientWrite')
        AND state_change < now() - make_interval(secs => $1)"""


class Lock:
    def __init__(self, watch: "Watch", now: float) -> None:
        self.id = new_id(now)
        self._watch = watch
        self._loop = asyncio.get_running_loop()

    def end(self) -> None:
        with suppress(RuntimeError):  # With the loop has gone the connection, and so the lock.
            self._loop.call_soon_threadsafe(self._watch.let_go, self.id)


class Watch:
    """One connection that listens, holds this process's locks, and is made again when lost."""

    def __init__(self, connector: Connector, lease: float) -> None:
        self.news = asyncio.Event()
        self._connector = connector
        self._lease = lease
        self._back_at = -inf
        self._wanted: dict[str, asyncio.Event] = {}
        self._work = asyncio.Event()
        self._is_closed = False
        self._task = asyncio.create_task(self._keep())

    def steady_for(self) -> float:
        """Seconds since the connection was last made again; none while it is lost."""
        return max(0, monotonic() - self._back_at)

    async def hold(self, lock_id: str) -> None:
        self._wanted[lock_id] = held = asyncio.Event()
        self._work.set()
        try:
            await held.wait()
        except BaseException:
            self.let_go(lock_id)
            raise

    def let_go(self, lock_id: str) -> None:
        self._wanted.pop(lock_id, None)
        if self._is_closed and not self._wanted:
            self._task.cancel()
        self._work.set()

    async def close(self) -> None:
        """A lock that is still held stands for a live thread, so the watch outstays us for it."""
        self._is_closed = True
        await asyncio.sleep(0)  # For the locks that have just been ended.
        if self._wanted:
            _LINGERING.add(self._task)
            self._task.add_done_callback(_LINGERING.discard)
        else:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _keep(self) -> None:
        while True:
            with suppress(StoreError), translated():
                connection = await self._connector.connection()
                try:
                    await self._serve(connection)
                finally:
                    self._back_at = inf
                    connection.terminate()
            await asyncio.sleep(RECONNECT_EVERY)

    async def _serve(self, connection: Any) -> None:
        self._back_at = min(self._back_at, monotonic())
        connection.add_termination_listener(lambda _: self._work.set())
        await connection.add_listener(CHANNEL, lambda *_: self.news.set())
        self.news.set()  # Whatever was said while nobody listened.
        held: set[str] = set()
        while True:
            self._work.clear()
            with suppress(asyncpg.InsufficientPrivilegeError):
                await connection.execute(_END_STALLED, self._lease / 2)
            for lock_id in held - self._wanted.keys():
                await connection.execute("SELECT pg_advisory_unlock($1)", int(lock_id, 16))
                held.remove(lock_id)
            for lock_id, is_held in list(self._wanted.items()):
                if lock_id not in held:
                    await connection.execute("SELECT pg_advisory_lock($1)", int(lock_id, 16))
                    held.add(lock_id)
                    is_held.set()
            with suppress(TimeoutError):
                async with asyncio.timeout(self._lease / 3):
                    await self._work.wait()
