"""An engine's servers, and which of them has a declared tool."""

import asyncio
from contextlib import AsyncExitStack
from typing import Any

from mas_actors import errors
from mas_actors.mcp.call import RemoteTool, disagreements
from mas_actors.mcp.config import read_config
from mas_actors.mcp.declarations import declare
from mas_actors.mcp.names import SEPARATOR
from mas_actors.mcp.server import Server
from mas_compiler import ir
from mas_compiler.builder.tools import Tool


class Servers:
    def __init__(self, given: object) -> None:
        self._servers = {prefix: Server(config) for prefix, config in read_config(given).items()}

    async def open(self, resources: AsyncExitStack) -> None:
        """One that cannot start is trouble only for the workflows that need it."""
        resources.push_async_callback(self._close)
        await asyncio.gather(*(server.revive() for server in self._servers.values()))

    def serves(self, name: str) -> bool:
        return _prefix(name) in self._servers

    def disagreements(self, name: str, declared: ir.Tool, types: ir.Types) -> list[str]:
        server = self._servers[_prefix(name)]
        if server.session:
            found = disagreements(server.session, name, declared, types)
        else:
            found = [server.trouble]
        if found:
            server.revive()  # So that a later run finds it as it is then.
        return found

    def tool(self, name: str, declared: ir.Tool, types: ir.Types) -> Tool[..., Any]:
        return Tool(RemoteTool(self._servers[_prefix(name)], name, declared, types).call, name=name)

    def names(self) -> list[str]:
        sessions = (server.session for server in self._servers.values())
        return [name for session in sessions if session for name in session.tools]

    def declarations(self) -> str:
        """Raises `Refused`, since a file that lacks a server's tools would look complete."""
        servers = self._servers.values()
        if troubles := [server.trouble for server in servers if server.trouble]:
            raise errors.Refused(errors.NOT_GRANTED, "\n".join(troubles))
        if not servers:
            raise errors.Refused(errors.NOT_GRANTED, "there is no enabled MCP server to import")
        return declare([server.session for server in servers if server.session])

    async def _close(self) -> None:
        await asyncio.gather(*(server.close() for server in self._servers.values()))


async def declarations_of(given: object) -> str:
    """Starts the servers for as long as it takes to list their tools. Raises `Refused`."""
    servers = Servers(given)
    async with AsyncExitStack() as resources:
        await servers.open(resources)
        return servers.declarations()


def _prefix(tool: str) -> str:
    server, separator, _ = tool.partition(SEPARATOR)
    return server + separator
