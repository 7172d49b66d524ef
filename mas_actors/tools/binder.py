"""Finds the function for each tool that a workflow declares."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import AsyncExitStack
from typing import Any

from mas_actors import errors
from mas_actors.tools.bound import BoundTool, Threads
from mas_actors.tools.signature import disagreements
from mas_compiler.builder.tools import Tool
from mas_compiler.diagnostics import suggest
from mas_compiler.workflow import Workflow


class ToolBinder:
    def __init__(self, functions: Iterable[Callable[..., Any]], mcp: Any) -> None:
        self._tools = _by_name(functions)
        self._threads = Threads()

    async def open(self, resources: AsyncExitStack) -> None:
        """Before any run. `resources` closes after the last one has been released."""

    def bind(
        self, workflow: Workflow[Any, Any], lent: Mapping[str, Tool[..., Any]]
    ) -> dict[str, BoundTool]:
        """Raises `Refused`."""
        tools = {**lent, **self._tools}
        plans, types = workflow.plan.tools, workflow.document.types
        problems = []
        for name, plan in plans.items():
            if tool := tools.get(name):
                found = disagreements(tool, plan.declared, types)
                problems += [f"tool `{name}` {problem}" for problem in found]
            else:
                spare = [known for known in tools if known not in plans]
                advice = f'pass a function marked @tool(name="{name}") in `tools`, or with --tools'
                near = suggest(name, spare, "").replace("did you mean", "is it")
                problems.append(f"tool `{name}` is not bound; {advice}" + (near and f" ({near})"))
        if problems:
            raise errors.Refused(errors.NOT_GRANTED, "\n".join(problems))
        return {name: BoundTool(tools[name], plans[name], self._threads) for name in plans}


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
