"""Finds the function for each tool that a workflow declares."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Any, TypeAlias

from mas_actors import errors
from mas_actors.tools.bound import BoundTool
from mas_actors.tools.signature import disagreements
from mas_actors.tools.threads import Threads
from mas_compiler.builder.tools import Tool
from mas_compiler.diagnostics import suggest
from mas_compiler.workflow import Workflow

if TYPE_CHECKING:
    from mas_actors.mcp.servers import Servers

# The path of a standard `mcpServers` file, or its content.
McpServers: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]


class ToolBinder:
    def __init__(self, functions: Iterable[Callable[..., Any]], mcp: McpServers | None) -> None:
        self._tools = _by_name(functions)
        self._threads = Threads()
        self._mcp = mcp
        self._servers: Servers | None = None

    async def open(self, resources: AsyncExitStack) -> None:
        """Before any run. `resources` closes after the last one has been released."""
        if self._mcp is not None:
            from mas_actors.mcp.servers import Servers

            self._servers = Servers(self._mcp)
            await self._servers.open(resources)

    def bind(
        self, workflow: Workflow[Any, Any], lent: Mapping[str, Tool[..., Any]]
    ) -> dict[str, BoundTool]:
        """Raises `Refused`. A function comes before a server's tool of the same name."""
        tools = {**lent, **self._tools}
        plans, types = workflow.plan.tools, workflow.document.types
        problems = []
        for name, plan in plans.items():
            if tool := tools.get(name):
                found = disagreements(tool, plan.declared, types)
                problems += [f"tool `{name}` {problem}" for problem in found]
            elif self._servers and self._servers.serves(name):
                problems += self._servers.disagreements(name, plan.declared, types)
                tools[name] = self._servers.tool(name, plan.declared, types)
            else:
                spare = [known for known in tools if known not in plans]
                problems.append(self._unbound(name, spare))
        if problems:
            # A server that is down says the same for each of its tools.
            raise errors.Refused(errors.NOT_GRANTED, "\n".join(dict.fromkeys(problems)))
        return {name: BoundTool(tools[name], plans[name], self._threads) for name in plans}

    def _unbound(self, name: str, spare: list[str]) -> str:
        advice = f'pass a function marked @tool(name="{name}") in `tools`, or with --tools'
        server, separator, _ = name.partition("__")
        if server and separator:
            advice = f"give its MCP server, `{server}`, in `mcp`, or with --mcp"
        served = self._servers.names() if self._servers else []
        near = suggest(name, spare + served, "").replace("did you mean", "is it")
        return f"tool `{name}` is not bound; {advice}" + (near and f" ({near})")


def _by_name(functions: Iterable[Callable[..., Any]]) -> dict[str, Tool[..., Any]]:
    tools: dict[str, Tool[..., Any]] = {}
    for function in functions:
        if not (
            callable(function) and (isinstance(function, Tool) or hasattr(function, "__name__"))
        ):
            message = (
                f"`tools` takes functions with names, such as tool(name=…)(f), not {function!r}"
            )
            raise errors.Refused(errors.NOT_GRANTED, message)
        tool = function if isinstance(function, Tool) else Tool(function)
        if tools.setdefault(tool.name, tool).function != tool.function:
            raise errors.Refused(errors.NOT_GRANTED, f"two tools are named `{tool.name}`")
    return tools
