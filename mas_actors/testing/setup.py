"""What all the trials of one simulation share."""

from collections.abc import Callable, Mapping
from typing import Any

from attrs import frozen

from mas_actors.testing.outside import Outside
from mas_compiler.workflow import Workflow


@frozen
class Setup:
    """`options` are the workers' engines'. Each trial makes its own `outside` and `world`."""

    workflow: Workflow[Any, Any]
    input: Any
    options: Mapping[str, Any]
    outside: Callable[[], Outside]
    world: Callable[[], object] | None = None
    effects: Callable[[Any], object] | None = None
    is_sealed: bool = True
    run_id: str = "simulated"
