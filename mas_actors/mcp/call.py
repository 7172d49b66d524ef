"""One call of a server's tool.

The engine takes `ToolError` to mean that nothing happened. Of an effectful tool, that is known
only until the call is sent: servers report a crash halfway just as they report a refusal.
"""

import asyncio
from typing import Any

from attrs import frozen

from mas_actors.errors import ToolError
from mas_actors.logs import logger
from mas_actors.mcp.results import text_of, value_of
from mas_actors.mcp.server import Server
from mas_actors.mcp.session import ServerError, Session
from mas_compiler import ir
from mas_compiler.builder.tools import ToolContext
from mas_compiler.diagnostics import suggest
from mas_compiler.text import shorten
from mas_compiler.values import Invalid

FRESH_FOR = 1.0
LONGEST_ERROR = 2000


def disagreements(session: Session, name: str, declared: ir.Tool, types: ir.Types) -> list[str]:
    server = f"MCP server `{session.config.name}`"
    if name not in session.tools:
        hint = suggest(name, session.tools, "see its tools with `mas-actors mcp import`")
        return [f"tool `{name}` is not on {server}; {hint}"]
    found = session.listed(name).disagreements(declared, types)
    return [f"tool `{name}` on {server} {problem}" for problem in found]


@frozen
class RemoteTool:
    _server: Server
    _name: str
    _declared: ir.Tool
    _types: ir.Types

    async def call(self, /, ctx: ToolContext, **arguments: Any) -> Any:
        is_effectful = self._declared.effect == "effectful"
        session = await (self._proven_session() if is_effectful else self._server.ready(FRESH_FOR))
        encoded = self._encode(session, arguments)
        if ctx.cancelled:
            raise ToolError("the call was cancelled before it was sent")
        result = await session.call(self._name, encoded)
        masker = session.config.masker
        if result.is_error:
            reason = shorten(masker.message(text_of(result)), LONGEST_ERROR) or "the tool failed"
        else:
            try:
                return value_of(result, self._declared.output, masker)
            except OverflowError as error:
                reason = str(error)
        raise ServerError(reason) if is_effectful else ToolError(reason)

    async def _proven_session(self) -> Session:
        """It has just answered. Found dead only by the call, it would leave the effect in doubt."""
        unsent = f"MCP server `{self._server.config.name}` is not answering, so nothing was sent"
        try:
            return await self._server.ready(fresh_for=0)
        except ServerError as error:
            logger.warning("%s", error)  # Its stderr is for the operator, not for a model.
            raise ToolError(unsent) from None
        except asyncio.CancelledError:
            # A timeout or a stop, which the engine would take for a call cut off halfway.
            raise ToolError(unsent) from None

    def _encode(self, session: Session, arguments: dict[str, Any]) -> dict[str, Any]:
        if changes := disagreements(session, self._name, self._declared, self._types):
            raise ToolError(f"nothing was sent: {changes[0]}")
        try:
            return session.listed(self._name).encode(arguments)
        except Invalid as invalid:
            reason = shorten(session.config.masker.message(str(invalid)), LONGEST_ERROR)
            raise ToolError(f"invalid arguments: {reason}") from None
