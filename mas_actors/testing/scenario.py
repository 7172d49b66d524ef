"""What all the trials of one simulation share."""

from collections.abc import Callable, Mapping
from typing import Any

from attrs import frozen

from mas_actors.testing.outside import Outside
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


def check_workflow(given: object) -> None:
    if not isinstance(given, Workflow):
        raise TypeError(f"expected a workflow, got {given!r}; for a file, pass load(path)")
