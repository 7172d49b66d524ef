"""The most that a workflow can spend, worked out before it runs."""

from collections import Counter
from collections.abc import Iterable
from functools import reduce
from operator import or_
from typing import Any, TypeAlias

from attrs import frozen

from mas_compiler import ir
from mas_compiler.ir.limits import LARGEST_COUNT, Caps
from mas_compiler.ir.nodes import blocks_of
from mas_compiler.plan.blocks import caps_of, policy_of
from mas_compiler.validator.calls import reachable
from mas_compiler.workflow import Workflow

COUNTED = ("model_calls", "tool_calls", "activations")

_Spend: TypeAlias = Counter[str]


@frozen
class Bounds:
    """The worst case if no crash makes it repeat a call, and the caps of the run as a whole."""

    model_calls: int
    tool_calls: int
    activations: int
    caps: dict[str, int]


def bounds(workflow: Workflow[Any, Any]) -> Bounds:
    """Inner caps count; the run's own do not, so that the two can be compared."""
    spend = _Worst(workflow).bodies[workflow.name]
    caps = {**workflow.plan.default_caps, **workflow.plan.entry.caps}
    counted_caps = {cap: int(caps[cap]) for cap in COUNTED}
    return Bounds(spend["model_calls"], spend["tool_calls"], spend["activations"], counted_caps)


def limits_to_declare(workflow: Workflow[Any, Any]) -> str | None:
    """As `.mail` writes them, for the default caps that the worst case would pass."""
    worst, declared = bounds(workflow), workflow.plan.entry.caps
    needed = {cap: getattr(worst, cap) for cap in COUNTED if cap not in declared}
    short = [f"{cap} {min(n, LARGEST_COUNT)}" for cap, n in needed.items() if n > worst.caps[cap]]
    return f"limits {{ {'  '.join(short)} }}" if short else None


class _Worst:
    def __init__(self, workflow: Workflow[Any, Any]) -> None:
        self.bodies: dict[str, _Spend] = {}
        self._document = workflow.document
        self._agents = {agent.name: agent for agent in workflow.plan.agents}
        self._activations_per_call: dict[str, int] = {}
        for kind, name in reachable(workflow.findings):
            if kind == "agent":
                delegated = map(self._delegated, self._document.agents[name].tools)
                self._activations_per_call[name] = max(delegated, default=0)
            else:
                self.bodies[name] = self._block(self._document.workflows[name].body)

    def _delegated(self, allow: ir.Allow) -> int:
        if allow.calls == "tool":
            return 0
        inside = self._agent(allow.name, {}) if allow.calls == "agent" else self._child(allow.name)
        return 1 + inside["activations"]

    def _agent(self, name: str, step_caps: Caps) -> _Spend:
        """A model can ask for any number of calls, so only the activation's caps bound them."""
        agent = self._agents[name]
        caps = {**agent.default_caps, **step_caps, **agent.caps}
        model_calls = int(caps["model_calls"])
        tool_calls = int(caps["tool_calls"]) if agent.offers and model_calls else 0
        activations = tool_calls * self._activations_per_call[name]
        tool_calls += len(agent.sources)
        spend = Counter(model_calls=model_calls, tool_calls=tool_calls, activations=activations)
        return _capped(spend, caps)

    def _child(self, name: str) -> _Spend:
        return _capped(self.bodies[name], caps_of(self._document.workflows[name].limits))

    def _block(self, block: ir.Block) -> _Spend:
        return _total(map(self._node, block.nodes))

    def _node(self, node: ir.Node) -> _Spend:
        if isinstance(node, ir.Task | ir.AgentCall | ir.Subgraph):
            return Counter(activations=1) + _capped(self._step(node), caps_of(node.limits))
        inside = [self._block(block) for block in blocks_of(node)]
        match node:
            case ir.Loop() | ir.Each():
                caps = caps_of(node.limits)
                times = min(node.max, int(caps.get("iterations", node.max)))
                return _capped(_times(inside[0], times), caps)
            case ir.Switch(mode="multi-select"):
                cases = len(node.cases)
                return _total(inside[:cases]) | _total(inside[cases:])
            case ir.Try():
                return _total(inside)
        return reduce(or_, inside, Counter())

    def _step(self, step: ir.Task | ir.AgentCall | ir.Subgraph) -> _Spend:
        match step:
            case ir.Task():
                policy = policy_of(step, self._document.tools[step.tool])
                return Counter(tool_calls=1 + policy.restarts)
            case ir.AgentCall():
                return self._agent(step.agent, caps_of(step.limits))
            case ir.Subgraph():
                # A retry makes failed calls again, but starts no step a second time.
                once, tries = self.bodies[step.workflow], 1 + policy_of(step).restarts
                spend = _times(once, tries)
                spend["activations"] = once["activations"]
                return _capped(spend, caps_of(self._document.workflows[step.workflow].limits))


def _total(spends: Iterable[_Spend]) -> _Spend:
    return sum(spends, Counter())


def _times(spend: _Spend, times: int) -> _Spend:
    return Counter({cap: times * count for cap, count in spend.items()})


def _capped(spend: _Spend, caps: Caps) -> _Spend:
    return Counter({cap: int(min(count, caps.get(cap, count))) for cap, count in spend.items()})
