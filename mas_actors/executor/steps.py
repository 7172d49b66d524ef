"""Steps: the activation of a tool, an agent or a child workflow."""

from collections.abc import Awaitable, Callable
from functools import lru_cache, partial
from typing import Any

from mas_actors import errors
from mas_actors.actors.agent import Activate, AgentActor
from mas_actors.actors.memory import Memory
from mas_actors.actors.outcomes import Aborted, Failure
from mas_actors.actors.reservation import Reservation
from mas_actors.actors.scope import Scope
from mas_actors.actors.supervision import Limited, supervise, timed
from mas_actors.actors.tool_call import call_tool
from mas_actors.executor.blocks import performs
from mas_actors.executor.workflows import NO_STATE, RunWorkflow, WorkflowActor
from mas_actors.journal.events import Event
from mas_compiler.ir.limits import Caps
from mas_compiler.plan.expressions import Frame
from mas_compiler.plan.model import (
    AgentCallPlan,
    AgentPlan,
    CalleePlan,
    GraphPlan,
    Policy,
    SubgraphPlan,
    TaskPlan,
)
from mas_compiler.values import Invalid, Value

_ONCE = Policy()


@performs(TaskPlan)
async def task(plan: TaskPlan, scope: Scope, frame: Frame, path: str) -> Value:
    """The tool's own events hold its result, so the step's hold none."""
    journal, tool = scope.run.journal, plan.tool
    start = journal.latest("activation", path) or _begin(scope, path, "tool", tool.name)
    try:
        args = tool.contract.admit(scope.run.id, plan.args(frame))
        if plan.caps and start.kind == "activation.started":
            with Limited(scope, path, plan.caps) as inner:
                output = await call_tool(inner, path, tool, args, plan.policy)
        else:
            output = await call_tool(scope, path, tool, args, plan.policy)
    except (Failure, Aborted, Invalid) as error:
        raise _ended_by(error, scope, path, tool) from None
    if start.kind == "activation.started":
        journal.add("activation.confirmed", path, {})
    return output


@performs(AgentCallPlan)
async def agent_step(plan: AgentCallPlan, scope: Scope, frame: Frame, path: str) -> Value:
    async def activate(scope: Scope) -> dict[str, Value]:
        given = agent.contract.admit(scope.run.id, plan.input(frame)) if plan.input else None
        return await _converse(
            scope, path, Activate(agent, given, plan.context(frame), memory, delegate)
        )

    agent = plan.agent
    memory = Memory(agent, plan.memory(frame)) if plan.memory else None
    caps = {**agent.default_caps, **plan.caps, **agent.caps}
    outcome = await _activation(scope, path, agent, caps, plan.policy, activate)
    fork = scope.run.fork
    if memory and memory.addition and not (fork and fork.is_remembered(path)):
        # Nothing was awaited since the step was confirmed, so both share a commit.
        scope.run.journal.extras.exchanges.append(memory.addition)
    return outcome["output"]


@performs(SubgraphPlan)
async def workflow_step(plan: SubgraphPlan, scope: Scope, frame: Frame, path: str) -> Value:
    async def activate(scope: Scope) -> dict[str, Value]:
        given = graph.contract.admit(scope.run.id, plan.input(frame))
        return await WorkflowActor(scope, path).ask(RunWorkflow(graph, given, plan.state(frame)))

    graph = plan.graph
    caps = {**plan.caps, **graph.caps}
    outcome = await _activation(scope, path, graph, caps, plan.policy, activate)
    frame[plan.child_slot] = graph.check_state(outcome.get("state", {}))
    return outcome["output"]


async def delegate(scope: Scope, path: str, callee: AgentPlan | GraphPlan, given: Value) -> Value:
    """An agent's call of another agent or a workflow. It counts as a tool call too."""

    async def activate(scope: Scope) -> dict[str, Value]:
        if isinstance(callee, AgentPlan):
            return await _converse(
                scope, path, Activate(callee, given, {"input": given}, None, delegate)
            )
        return await WorkflowActor(scope, path).ask(RunWorkflow(callee, given, NO_STATE))

    if not scope.run.journal.latest("activation", path):
        # A parent that waits on its child holds no slot, so this is settled at once.
        reservation = Reservation(scope, "tool_calls")
        try:
            await reservation.take(path)
        finally:
            reservation.settle()
    caps = {**callee.default_caps, **callee.caps} if isinstance(callee, AgentPlan) else callee.caps
    return (await _activation(scope, path, callee, caps, _ONCE, activate))["output"]


async def _converse(scope: Scope, path: str, activation: Activate) -> dict[str, Value]:
    return {"output": await AgentActor(scope, path).ask(activation)}


async def _activation(
    scope: Scope,
    path: str,
    callee: AgentPlan | GraphPlan,
    caps: Caps,
    policy: Policy,
    activate: Callable[[Scope], Awaitable[dict[str, Value]]],
) -> dict[str, Value]:
    """What the child gave. Once that is recorded, recovery skips all that the child did."""
    journal = scope.run.journal
    start = journal.latest("activation", path)
    if start and start.kind == "activation.confirmed":
        return start.data | {"output": callee.contract.check_output(start.data["output"])}
    if start is None:
        start = _begin(scope, path, _kind_of(callee), callee.name)
        if isinstance(callee, GraphPlan):
            journal.add("subworkflow.started", path, {"workflow": callee.name})
    if policy.timeout:
        activate = partial(timed, path=path, seconds=policy.timeout, work=activate)
    try:
        with Limited(scope, path, caps) as inner:
            outcome = await supervise(inner, path, policy, activate)
    except (Failure, Aborted, Invalid) as error:
        raise _ended_by(error, scope, path, callee) from None
    scope.sum_up(start)
    journal.add("activation.confirmed", path, outcome)
    return outcome


def _begin(scope: Scope, path: str, kind: str, name: str) -> Event:
    scope.cancellation.check()
    scope.budget.spend("activations", path)
    return scope.run.journal.add("activation.started", path, _callee(kind, name))


@lru_cache(maxsize=4096)
def _callee(kind: str, name: str) -> dict[str, Any]:
    """Shared by all the events that say the same, as a run keeps those at hand."""
    return {"kind": kind, "name": name}


def _ended_by(
    error: Failure | Aborted | Invalid, scope: Scope, path: str, callee: CalleePlan
) -> Failure | Aborted:
    journal = scope.run.journal
    if isinstance(error, Aborted):
        journal.add("activation.aborted", path, {})
        return error
    if isinstance(error, Invalid):
        journal.note("contract.rejected", path, str(error))
        message = f"the input of {_kind_of(callee)} `{callee.name}` is invalid: {error}"
        error = Failure(errors.INVALID, message, path)
    journal.add("activation.failed", path, {"error": error.to_json()})
    return error


def _kind_of(callee: CalleePlan) -> str:
    if isinstance(callee, AgentPlan):
        return "agent"
    return "workflow" if isinstance(callee, GraphPlan) else "tool"
