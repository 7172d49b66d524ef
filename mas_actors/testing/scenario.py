"""What all the trials of one simulation share."""

from collections.abc import Callable, Iterable, Mapping
from inspect import signature
from typing import Any

from attrs import frozen

from mas_actors.engine import Engine
from mas_actors.testing.outside import Outside
from mas_compiler.diagnostics import suggest
from mas_compiler.workflow import Workflow


@frozen
class Scenario:
    """`options` are the workers' engines'. Each trial makes its own `outside` and `world`."""

    workflow: Workflow[Any, Any]
    input: Any
    options: Mapping[str, Any]
    outside: Callable[[], Outside]
    run_id: str
    world: Callable[[], object] | None = None
    effects: Callable[[Any], object] | None = None
    is_sealed: bool = True
    has_delays: bool = True


def check_arguments(given: object, options: Mapping[str, Any], own: Iterable[str]) -> None:
    """`options` are for the engine. The caller has options of its `own` too."""
    if not isinstance(given, Workflow):
        raise TypeError(f"expected a workflow, got {given!r}; for a file, pass load(path)")
    if options.get("mcp") is not None:
        raise TypeError("a simulation reaches no MCP server; give stand-ins in `tools`")
    known = signature(Engine).parameters.keys() - {"database", "workflows"}
    for name in sorted(options.keys() - known):
        hint = suggest(name, [*known, *own], "it is no option of this call, or of an `Engine`")
        raise TypeError(f"`{name}` is unknown; {hint}")
