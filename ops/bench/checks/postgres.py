"""A PostgreSQL server, on which each measurement gets a database of its own."""

import asyncio
import runpy
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

PRIVATE_CLUSTER = Path(__file__).resolve().parents[3] / "tests/support/postgres.py"


class NoServer(Exception):
    pass


class Server(ExitStack):
    """Without a URL, the first use starts a private cluster, and leaving stops it."""

    def __init__(self, url: str | None) -> None:
        super().__init__()
        self._given_url = url

    @contextmanager
    def scratch_database(self) -> Iterator[str]:
        name = f"mas_bench_{secrets.token_hex(6)}"
        asyncio.run(_execute(self._url, f"CREATE DATABASE {name}"))
        try:
            yield urlsplit(self._url)._replace(path=f"/{name}").geturl()
        finally:
            asyncio.run(_execute(self._url, f"DROP DATABASE {name} WITH (FORCE)"))

    @cached_property
    def _url(self) -> str:
        if self._given_url:
            return self._given_url
        support = runpy.run_path(str(PRIVATE_CLUSTER))
        if not (programs := support["find_programs"]()):
            raise NoServer("PostgreSQL is not installed; install it, or give --postgres")
        return self.enter_context(support["Cluster"](programs)).url


async def _execute(url: str, statement: str) -> None:
    import asyncpg

    try:
        connection = await asyncpg.connect(url)
        try:
            await connection.execute(statement)
        finally:
            await connection.close()
    except (OSError, ValueError, asyncpg.PostgresError) as error:
        raise NoServer(f"PostgreSQL cannot be used: {error}") from None
