"""Making connections, each with a session of its own and our settings."""

from contextlib import AsyncExitStack, suppress
from typing import Any
from urllib.parse import urlsplit

import asyncpg

from mas_stores.errors import StoreError
from mas_stores.postgres.faults import translated

POOL_SIZE = 8
PATIENCE = 60

_OPTIONS: dict[str, Any] = {
    "server_settings": {"application_name": "mas-actors"},
    "command_timeout": PATIENCE,
    "timeout": 10,
}
_LOOKS_AT_A_POOLER = 8


class Connector:
    def __init__(self, url: str, lease: float) -> None:
        self._url = url
        # A pooler refuses or drops settings that come with the greeting, so they follow it.
        self._set_up = ";".join(f"SET {name} = '{to}'" for name, to in _settings(lease).items())

    async def pool(self) -> Any:
        """A URL that is misread has its password taken for a host or a name, which errors quote."""
        with translated(), suppress(ValueError):
            parts = urlsplit(self._url)
            if parts.netloc.count("@") <= 1 and "@" not in parts.path + parts.fragment:
                await self._check_sessions()
                # With a least size, it logs a traceback each time it tries to refill in an outage.
                return await asyncpg.create_pool(
                    self._url,
                    min_size=0,
                    max_size=POOL_SIZE,
                    init=self._prepare,
                    reset=_no_reset,
                    **_OPTIONS,
                )
        raise StoreError(
            "the PostgreSQL URL cannot be read; check its options and percent-encoding"
        )

    async def connection(self) -> Any:
        connection = await asyncpg.connect(self._url, **_OPTIONS)
        try:
            await self._prepare(connection)
        except BaseException:
            connection.terminate()
            raise
        return connection

    async def _prepare(self, connection: Any) -> None:
        await connection.execute(self._set_up)

    async def _check_sessions(self) -> None:
        """In a shared session, a dead worker's lock would stay, and a live one's would go."""
        async with AsyncExitStack() as stack:

            async def connect() -> Any:
                connection = await asyncpg.connect(self._url, statement_cache_size=0, **_OPTIONS)
                stack.callback(connection.terminate)
                return connection

            one = await connect()
            if await _backends(one, 1) == {one.get_server_pid()}:
                return  # A pooler makes up the id in its greeting.
            other = await connect()
            ours, theirs = [await _backends(each, _LOOKS_AT_A_POOLER) for each in (one, other)]
        if len(ours) > 1 or len(theirs) > 1 or ours == theirs:
            raise StoreError(
                "this PostgreSQL URL leads to a pooler in transaction or statement mode, where "
                "workers cannot hold their locks; connect directly, or use session mode"
            )


async def _backends(connection: Any, looks: int) -> set[int]:
    return {await connection.fetchval("SELECT pg_backend_pid()") for _ in range(looks)}


def _settings(lease: float) -> dict[str, str]:
    probe_every = str(max(1, int(lease / 3)))
    return {
        "search_path": "mas_actors",
        "synchronous_commit": "on",
        "default_transaction_isolation": "read committed",
        # Every statement has its index, but a plan made while a table was small would not use it.
        "enable_seqscan": "off",
        "jit": "off",
        # A frozen worker must not hold rows for longer than it holds its runs.
        "idle_in_transaction_session_timeout": str(int(lease * 500)),
        # Nor may a lost machine hold its locks for the hours that TCP would take to notice.
        "tcp_keepalives_idle": probe_every,
        "tcp_keepalives_interval": probe_every,
        "tcp_keepalives_count": "3",
    }


async def _no_reset(connection: object) -> None:
    """We leave nothing on a pooled connection, so the round trip that clears it is spared."""
