"""Plans tools, agents and workflows, callees first."""

from collections import ChainMap
from typing import Any

from attrs import evolve

from mas_compiler import ir
from mas_compiler.ir.declarations import SOURCE_CONTRACT, parameters_of, simple_name, takes_fields
from mas_compiler.ir.expressions import spell
from mas_compiler.ir.limits import AGENT_DEFAULTS, RUN_DEFAULTS, Caps, seconds
from mas_compiler.plan import model
from mas_compiler.plan.blocks import BodyPlanner, caps_of, policy_of
from mas_compiler.plan.expressions import INPUT_SLOT, OUTPUT_SLOT, Evaluators, Name
from mas_compiler.validator import Findings
from mas_compiler.validator.calls import reachable
from mas_compiler.validator.findings import CalleeKey
from mas_compiler.values import Checker


def make_plan(findings: Findings) -> model.Plan:
    """The findings must be free of issues."""
    return _Planner(findings).plan()


class _Planner:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._document = findings.document
        self._checker = Checker(self._document.types)
        self._callees: dict[CalleeKey | None, Any] = {}
        slots: dict[Name, int] = {ir.Variable("input"): INPUT_SLOT}
        self._scope = Evaluators(findings, self._checker, ChainMap(slots))

    def plan(self) -> model.Plan:
        document = self._document
        sources = {s.id: SOURCE_CONTRACT for a in document.agents.values() for s in a.sources}
        tools = {
            name: model.ToolPlan(name, tool, self._contract(tool), policy_of(tool))
            for name, tool in {**document.tools, **sources}.items()
        }
        self._callees |= {("tool", name): tool for name, tool in tools.items()}
        for kind, name in reachable(self._findings):
            self._callees[kind, name] = self._agent(name) if kind == "agent" else self._graph(name)
        entry = self._callees["workflow", document.entry]
        closed = Checker(document.types, closed=True)
        return model.Plan(
            entry=entry,
            closed=closed,
            check_input=closed.check_for(entry.declared.input),
            exclusive=self._scope.optional(entry.declared.exclusive),
            signals=self._findings.signals,
            tools=tools,
            agents=tuple(c for c in self._callees.values() if isinstance(c, model.AgentPlan)),
            default_caps=self._risen(RUN_DEFAULTS, ("workflow", document.entry)),
        )

    def _risen(self, defaults: Caps, key: CalleeKey) -> Caps:
        """A default rises to fit a larger cap declared inside its scope."""
        largest = self._findings.largest_caps[key]
        return {cap: max(default, largest.get(cap, 0)) for cap, default in defaults.items()}

    def _contract(self, callee: ir.Callee) -> model.Contract:
        scope = self._scope.nested({ir.Variable("output"): OUTPUT_SLOT})

        def predicate(side: str, test: ir.Expression | None) -> model.Predicate | None:
            if test is None:
                return None
            return model.Predicate(scope.compile(test), f"require {side} {{ {spell(test)} }}")

        return model.Contract(
            # An agent that declares no input is given text when another delegates to it.
            check_input=self._checker.check_for(callee.input or ir.STRING),
            check_output=self._checker.check_for(callee.output),
            require_input=predicate("input", callee.require_input),
            require_output=predicate("output", callee.require_output),
        )

    def _agent(self, name: str) -> model.AgentPlan:
        agent = self._document.agents[name]
        return model.AgentPlan(
            name=name,
            declared=agent,
            contract=self._contract(agent),
            output=model.Shape(agent.output, self._document.types),
            offers=tuple(map(self._offer, agent.tools)),
            sources=tuple((self._callees["tool", s.id], s.max_chars) for s in agent.sources),
            caps=caps_of(agent.limits),
            default_caps=self._risen(AGENT_DEFAULTS, ("agent", name)),
        )

    def _offer(self, allow: ir.Allow) -> model.Offer:
        types = self._document.types
        callee = self._callees[allow.calls, allow.name]
        parameters = parameters_of(callee.declared, types)
        bound = {member.name for member in allow.bind}
        free = tuple(field for field in parameters.fields if field.name not in bound)
        is_record = takes_fields(callee.declared, types)

        def assemble(chosen: dict[str, Any], fixed: dict[str, Any]) -> Any:
            # A bound argument that is absent stays absent, whatever the model sent for it.
            arguments = {f.name: chosen[f.name] for f in free if f.name in chosen} | fixed
            return arguments if is_record else arguments.get("input")

        return model.Offer(
            name=simple_name(allow.name),
            callee=callee,
            guard=self._scope.optional(allow.when),
            approval=self._approval(allow.approve, takes_fields=is_record),
            bound=self._scope.fields(allow.bind, parameters),
            parameters=model.Shape(evolve(parameters, fields=free), types),
            result=model.Shape(callee.declared.output, types),
            assemble=assemble,
        )

    def _approval(self, approve: ir.Approve | None, *, takes_fields: bool) -> model.Approval | None:
        if approve is None:
            return None
        guard = self._scope.nested({ir.Variable("args"): OUTPUT_SLOT}).optional(approve.when)
        expiry = seconds(approve.expires) if approve.expires else None
        return model.Approval(guard, expiry, takes_fields)

    def _graph(self, name: str) -> model.GraphPlan:
        graph = self._document.workflows[name]
        planner = BodyPlanner(self._findings, self._checker, self._callees)
        state, check_state = planner.parameters(graph.state, self._scope)
        scope = self._scope.nested({ir.Pull(member.name): member.slot for member in state})
        body = planner.block(graph.body, scope)
        return model.GraphPlan(
            name=name,
            declared=graph,
            contract=self._contract(graph),
            frame_size=planner.new_slot(),
            state=state,
            check_state=check_state,
            body=body,
            caps=caps_of(graph.limits),
        )
