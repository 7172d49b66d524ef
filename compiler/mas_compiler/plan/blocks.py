"""Plans a workflow's body. State members are slots too, so a run has no state store."""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

from attrs import evolve

from mas_compiler import ir
from mas_compiler.ir.limits import Caps, seconds
from mas_compiler.ir.nodes import blocks_of, schema_of
from mas_compiler.plan import model
from mas_compiler.plan.expressions import OUTPUT_SLOT, Evaluate, Evaluators, Frame, Name
from mas_compiler.sizes import Tally
from mas_compiler.validator import Findings
from mas_compiler.validator.calls import called_by
from mas_compiler.validator.findings import CalleeKey, Schedule
from mas_compiler.values import Check, Checker, Value


def caps_of(limits: ir.Limits | None) -> Caps:
    return limits.caps() if limits else {}


def policy_of(*declaring: ir.Step | ir.Tool) -> model.Policy:
    """Of a step and its tool, the first to declare something has the say."""
    retry = next((part.retry for part in declaring if part.retry is not None), 0)
    timeout = next((seconds(part.timeout) for part in declaring if part.timeout), None)
    return model.Policy(retry, timeout)


class BodyPlanner:
    def __init__(
        self, findings: Findings, checker: Checker, callees: Mapping[CalleeKey | None, Any]
    ) -> None:
        self._findings = findings
        self._checker = checker
        self._callees = callees
        self._slots = count(OUTPUT_SLOT)

    def new_slot(self) -> int:
        return next(self._slots)

    def parameters(
        self, params: Sequence[ir.Parameter], scope: Evaluators
    ) -> tuple[tuple[model.Assignment, ...], Check]:
        """Their first values, and the check that restores a record of them."""
        first = (
            model.Assignment(p.name, self.new_slot(), scope.compile(p.initial)) for p in params
        )
        return tuple(first), self._checker.check_for(schema_of(params))

    def block(self, block: ir.Block, outer: Evaluators) -> model.BlockPlan:
        schedule = self._findings.schedules[id(block)]
        scope = outer.nested({ir.Result(node.id): self.new_slot() for node in schedule.order})
        nodes = tuple(self._node(node, scope) for node in schedule.order)
        edges = None if schedule.is_chain else _edges(schedule)
        return model.BlockPlan(nodes, edges, _ending(block.end, scope))

    def _node(self, node: ir.Node, scope: Evaluators) -> model.NodePlan:
        slot = scope.slots[ir.Result(node.id)]
        plan = self._work(node, scope)
        if not node.push:
            return model.NodePlan(node.id, slot, plan, ())
        seen: dict[Name, int] = {ir.Variable("output"): slot}
        if isinstance(plan, model.SubgraphPlan):
            seen[ir.Variable("child")] = plan.child_slot
        finished = scope.nested(seen)
        pushes = tuple(
            model.Assignment(
                push.name, scope.slots[ir.Pull(push.name)], finished.compile(push.value)
            )
            for push in node.push
        )
        return model.NodePlan(node.id, slot, plan, pushes)

    def _work(self, node: ir.Node, scope: Evaluators) -> model.Work:
        match node:
            case ir.Task() | ir.AgentCall() | ir.Subgraph():
                return self._step(node, scope)
            case ir.Interaction() | ir.Receive() | ir.Sleep():
                return self._wait(node, scope)
            case ir.Race():
                firsts = [branch.nodes[0] for branch in node.branches]
                waits = tuple(
                    (f.id, self._wait(f, scope)) for f in firsts if isinstance(f, ir.Wait)
                )
                return model.RacePlan(waits, tuple(self.block(b, scope) for b in node.branches))
            case ir.Let():
                return model.LetPlan(scope.compile(node.value))
            case ir.Fail():
                return model.FailPlan(scope.compile(node.message))
            case ir.Switch():
                guards = tuple(scope.compile(case.when) for case in node.cases)
                blocks = tuple(self.block(block, scope) for block in blocks_of(node))
                is_one = node.mode == "one-of"
                return (model.SwitchPlan if is_one else model.SelectPlan)(guards, blocks)
            case ir.Loop():
                return self._loop(node, scope)
            case ir.Each():
                return self._each(node, scope)
            case ir.Try():
                slot = self.new_slot()
                handler = self.block(node.handler, scope.nested({ir.Variable(node.variable): slot}))
                return model.TryPlan(self.block(node.body, scope), slot, handler)

    def _step(self, node: ir.Task | ir.AgentCall | ir.Subgraph, scope: Evaluators) -> model.Work:
        callee = self._callees[called_by(node)]
        caps = caps_of(node.limits)
        match node:
            case ir.Task():
                args = scope.fields(node.args, callee.declared.input)
                return model.TaskPlan(callee, args, policy_of(node, callee.declared), caps)
            case ir.AgentCall():
                given, context = scope.optional(node.input), scope.bounded_record(node.context)
                memory = scope.optional(node.memory)
                return model.AgentCallPlan(callee, given, context, memory, policy_of(node), caps)
            case ir.Subgraph():
                given, state = scope.compile(node.input), scope.record(node.state)
                slot = self.new_slot()
                return model.SubgraphPlan(callee, given, state, slot, policy_of(node), caps)

    def _wait(self, node: ir.Wait, scope: Evaluators) -> model.WaitPlan:
        answer = self._findings.types[id(node)]
        check = self._checker.check_for(answer)
        if isinstance(node, ir.Sleep):
            return model.WaitPlan("timer", lambda frame: {}, {}, check, seconds(node.duration))
        form = model.Shape(answer, self._findings.document.types).form
        expiry = seconds(node.expires) if node.expires else None
        if isinstance(node, ir.Receive):
            signal = node.signal
            return model.WaitPlan("signal", lambda frame: {"signal": signal}, form, check, expiry)
        shown = (ir.Member("prompt", node.prompt), ir.Member("context", ir.Record(node.context)))
        return model.WaitPlan("input", scope.record(shown), form, check, expiry)

    def _loop(self, node: ir.Loop, scope: Evaluators) -> model.LoopPlan:
        params, check_params = self.parameters(node.params, scope)
        inside = scope.nested({ir.Variable(param.name): param.slot for param in params})
        return model.LoopPlan(
            params=params,
            check_params=check_params,
            check_output=self._checker.check_for(node.output),
            max=node.max,
            body=self.block(node.body, inside),
            caps=caps_of(node.limits),
        )

    def _each(self, node: ir.Each, scope: Evaluators) -> model.EachPlan:
        slot, tally_slot = self.new_slot(), self.new_slot()
        items = scope.compile(node.over)
        body = self.block(node.body, scope.nested({ir.Variable(node.variable): slot}))

        # The results are a list like any other, so they are refused as they grow too large.
        def begin(frame: Frame) -> Value:
            frame[tally_slot] = Tally()
            return items(frame)

        def end(frame: Frame) -> Value:
            result = body.end(frame)
            if not isinstance(result, model.Skipped):
                frame[tally_slot].add(result)
            return result

        return model.EachPlan(
            over=begin,
            item_slot=slot,
            check_output=self._checker.check_for(self._findings.types[id(node)]),
            max=node.max,
            concurrency=node.concurrency,
            body=evolve(body, end=end),
            caps=caps_of(node.limits),
        )


def _ending(end: ir.End | None, scope: Evaluators) -> Evaluate:
    match end:
        case None:
            return lambda frame: None
        case ir.Continue(params):
            record = scope.record(params)
            return lambda frame: model.Continued(record(frame))
        case ir.Break():
            output = scope.compile(end.value)
            return lambda frame: model.Broke(output(frame))
        case ir.Yield():
            value, keeps = scope.compile(end.value), scope.optional(end.when)
            if keeps is None:
                return value
            return lambda frame: value(frame) if keeps(frame) else model.Skipped()


def _edges(schedule: Schedule) -> model.Edges:
    followers: dict[str, list[int]] = {node.id: [] for node in schedule.order}
    for position, node in enumerate(schedule.order):
        for need in schedule.needs[node.id]:
            followers[need].append(position)
    needs = tuple(len(schedule.needs[node.id]) for node in schedule.order)
    return model.Edges(needs, tuple(tuple(positions) for positions in followers.values()))
