"""Supervises one server, for all runs: when it dies, the next call starts it again."""

import asyncio
from time import monotonic

from mas_actors.mcp.config import ServerConfig
from mas_actors.mcp.session import ServerError, Session

FIRST_BACKOFF = 0.1
LONGEST_BACKOFF = 10.0
STEADY_AFTER = 30.0


class Server:
    """`session` is its latest life, and `trouble` why it is down, if its last start failed."""

    def __init__(self, config: ServerConfig) -> None:
        self.config = config
        self.session: Session | None = None
        self.trouble = ""
        self._sessions: set[Session] = set()
        self._reviving: asyncio.Task[None] | None = None
        self._backoff = 0.0
        self._tried_at = monotonic()

    async def ready(self, fresh_for: float) -> Session:
        """A session that listed its tools in the last `fresh_for` seconds. Raises `ServerError`."""
        session = self.session
        if not (session and session.is_open and monotonic() - session.listed_at < fresh_for):
            await asyncio.shield(self.revive())
        if not (self.session and self.session.is_open):
            raise ServerError(self.trouble or f"MCP server `{self.config.name}` hung up")
        return self.session

    def revive(self) -> "asyncio.Task[None]":
        """All who ask meanwhile share one attempt."""
        if self._reviving is None or self._reviving.done():
            self._reviving = asyncio.create_task(self._revive())
        return self._reviving

    async def close(self) -> None:
        tasks = [session.task for session in self._sessions]
        if self._reviving:
            self._reviving.cancel()
            tasks.append(self._reviving)
        for session in self._sessions:
            session.end()
        if tasks:
            await asyncio.wait(tasks)

    async def _revive(self) -> None:
        if self.session:
            await self.session.check()
            if self.session.is_open:
                return
        await self._back_off()
        session = Session(self.config)
        self._sessions.add(session)
        session.task.add_done_callback(lambda _: self._sessions.discard(session))
        try:
            await session.started()
            self.session, self.trouble = session, ""
        except ServerError as error:
            self.session, self.trouble = None, str(error)
        self._tried_at = monotonic()

    async def _back_off(self) -> None:
        since = monotonic() - self._tried_at
        if since > STEADY_AFTER:
            self._backoff = 0
        await asyncio.sleep(self._backoff - since)
        self._backoff = min(max(2 * self._backoff, FIRST_BACKOFF), LONGEST_BACKOFF)
