"""One life of a server. Its own task owns the client, so no caller's cancellation can end it."""

import asyncio
from contextlib import AsyncExitStack
from contextvars import Context
from math import inf
from time import monotonic
from typing import Any

import anyio
from mcp import Client, MCPError
from mcp.types import INVALID_PARAMS, CallToolResult, TextContent, Tool

from mas_actors.mcp.config import Endpoint, Program, ServerConfig
from mas_actors.mcp.listed import ListedTool
from mas_actors.mcp.names import identifiers, prefix_of
from mas_actors.mcp.transports import Clues, connect
from mas_compiler.text import shorten

MAX_TOOLS = MAX_PAGES = 10_000
GOODBYE_TIMEOUT = 3.0
SHOWN_LINES, SHOWN_CHARS = 10, 300


class ServerError(Exception):
    """A server failed. The message holds none of its secrets."""


class Session:
    def __init__(self, config: ServerConfig) -> None:
        self.config = config
        self.tools: dict[str, Tool] = {}
        self.listed_at = -inf
        self._listed: dict[str, ListedTool] = {}
        self._calls = 0
        self._is_retired = False
        self._clues = Clues()
        self._failure: Exception | None = None
        self._started, self._ending = asyncio.Event(), asyncio.Event()
        self._lifetime = anyio.CancelScope(deadline=anyio.current_time() + config.startup_timeout)
        # A fresh context, or it would live on in that of the run which happened to need it.
        self.task = asyncio.create_task(self._live(), context=Context())

    @property
    def is_open(self) -> bool:
        return self._started.is_set() and not (self._is_retired or self._ending.is_set())

    async def started(self) -> None:
        """Raises `ServerError`."""
        await self._started.wait()
        if not self.is_open:
            raise await self._explain(self._failure, "could not be started")

    def listed(self, name: str) -> ListedTool:
        if name not in self._listed:
            self._listed[name] = ListedTool(name, self.tools[name])
        return self._listed[name]

    async def call(self, name: str, arguments: dict[str, Any]) -> CallToolResult:
        """Raises `ServerError`."""
        self._calls += 1
        try:
            return await self._client.call_tool(self.tools[name].name, arguments)
        except BaseException as error:
            if isinstance(error, MCPError) and error.code == INVALID_PARAMS:
                # What other servers say in a result.
                return CallToolResult(content=[TextContent(text=error.message)], is_error=True)
            self.listed_at = -inf  # The next call first finds out whether it still answers.
            if not isinstance(error, Exception):
                raise
            raise await self._explain(error, "failed") from None
        finally:
            self._calls -= 1
            if self._is_retired:
                self.retire()

    async def check(self) -> None:
        """Lists its tools again, and retires if it cannot."""
        while self.is_open:
            try:
                with anyio.fail_after(self.config.startup_timeout):
                    await self._list()
                return
            except Exception as error:
                # Many servers do one thing at a time: with a call at work, silence proves nothing.
                if not (isinstance(error, TimeoutError) and self._calls):
                    self.retire()

    def retire(self) -> None:
        """Ends once the calls in flight have."""
        self._is_retired = True
        if not self._calls:
            self.end()

    def end(self) -> None:
        self._ending.set()
        goodbye = GOODBYE_TIMEOUT if self._started.is_set() else 0
        self._lifetime.deadline = min(self._lifetime.deadline, anyio.current_time() + goodbye)

    async def _live(self) -> None:
        try:
            with self.config.masker.over_client_logs(), self._lifetime:
                async with AsyncExitStack() as stack:
                    self._client = await self._connect(stack)
                    await self._list()
                    self._lifetime.deadline = inf
                    self._started.set()
                    await self._ending.wait()
            if not self._started.is_set():
                self._failure = TimeoutError(f"no answer in {self.config.startup_timeout:g}s")
        except Exception as error:
            self._failure = error
        finally:
            self._ending.set()
            await self._clues.complete()
            self._started.set()

    async def _connect(self, stack: AsyncExitStack) -> Client:
        target = self.config.target
        if isinstance(target, Program) or (isinstance(target, Endpoint) and target.is_sse):
            # Older servers crash when asked which versions they speak, so try the handshake first.
            try:
                return await stack.enter_async_context(self._new_client("legacy"))
            except Exception as error:
                if type(_first(error)) is not MCPError:
                    raise
        return await stack.enter_async_context(self._new_client("auto"))

    def _new_client(self, mode: str) -> Client:
        server: Any = self.config.target
        if isinstance(server, Program | Endpoint):
            server = connect(server, self._clues, self._ending.set)
        # The declaration, not the server's schema, says what a result must be.
        return Client(server, mode=mode, cache=None, validate_tool_results=False)

    async def _list(self) -> None:
        listed: dict[str, Tool] = {}
        cursor = None
        for _ in range(MAX_PAGES):
            page = await self._client.list_tools(cursor=cursor)
            listed |= {tool.name: tool for tool in page.tools}
            if not (cursor := page.next_cursor) or len(listed) > MAX_TOOLS:
                break
        if cursor or len(listed) > MAX_TOOLS:
            raise ValueError(f"its list of tools goes on past {MAX_TOOLS:,}")
        names = identifiers(listed, prefix_of(self.config.name))
        tools = {names[name]: tool for name, tool in listed.items()}
        if tools != self.tools:
            self.tools, self._listed = tools, {}
        self.listed_at = monotonic()

    async def _explain(self, error: BaseException | None, what: str) -> ServerError:
        if self._ending.is_set():
            await asyncio.wait([self.task])  # For its last words.
        masker, target = self.config.masker, self.config.target
        cause = shorten(masker.message(_describe(error)), 2 * SHOWN_CHARS)
        message = f"MCP server `{self.config.name}` {what}: {cause}"
        if lines := masker.message(self._clues.text).strip().splitlines()[-SHOWN_LINES:]:
            tail = "\n  ".join(shorten(line, SHOWN_CHARS) for line in lines)
            is_stderr = isinstance(target, Program)
            message += f"; its stderr ends:\n  {tail}" if is_stderr else f" ({tail})"
        return ServerError(message)


def _describe(failure: BaseException | None) -> str:
    if failure is None:
        return "it hung up"
    error = _first(failure)
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {str(error.strerror).lower()}"
    cause = f" ({error.__cause__})" if error.__cause__ and str(error.__cause__) else ""
    return (str(error) or type(error).__name__) + cause


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
