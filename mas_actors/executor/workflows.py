"""One workflow from its input to its output, whether it is a run's own or a child."""

from collections.abc import Mapping
from typing import Any

from attrs import frozen

from mas_actors import errors
from mas_actors.actors.outcomes import Failure
from mas_actors.actors.scope import Actor, Scope
from mas_actors.executor.blocks import run_block
from mas_compiler.plan.expressions import INPUT_SLOT, RUN_ID_SLOT, Frame
from mas_compiler.plan.model import GraphPlan
from mas_compiler.values import Invalid, Value

NO_STATE: Mapping[str, Value] = {}


@frozen
class RunWorkflow:
    """`state` overrides the first values of the workflow's state."""

    graph: GraphPlan
    input: Value
    state: Mapping[str, Value]


class WorkflowActor(Actor[RunWorkflow, dict[str, Value]]):
    __slots__ = ()
    kind = "workflow"

    async def receive(self, message: RunWorkflow) -> dict[str, Value]:
        return await run_workflow(message, self, self.path)


async def run_workflow(call: RunWorkflow, scope: Scope, path: str) -> dict[str, Any]:
    """The output and, if the workflow has any, its final state."""
    frame = _first_frame(call, scope, path)
    return _outcome(call, await run_block(call.graph.body, scope, frame, path), scope, frame, path)


def _first_frame(call: RunWorkflow, scope: Scope, path: str) -> Frame:
    frame: Frame = [None] * call.graph.frame_size
    frame[RUN_ID_SLOT], frame[INPUT_SLOT] = scope.run.id, call.input
    try:
        for member in call.graph.state:
            is_given = member.name in call.state
            frame[member.slot] = call.state[member.name] if is_given else member.value(frame)
    except Invalid as invalid:
        raise Failure(errors.INVALID, str(invalid), path) from None
    return frame


def _outcome(
    call: RunWorkflow, result: Value, scope: Scope, frame: Frame, path: str
) -> dict[str, Any]:
    graph = call.graph
    try:
        outcome = {"output": graph.contract.accept(scope.run.id, call.input, result)}
    except Invalid as invalid:
        scope.run.journal.note("contract.rejected", path, str(invalid))
        message = f"the result of workflow `{graph.name}` is invalid: {invalid}"
        raise Failure(errors.INVALID, message, path) from None
    if graph.state:
        outcome["state"] = {member.name: frame[member.slot] for member in graph.state}
    scope.budget.keep(outcome)
    scope.budget.check_trace(path)
    return outcome
