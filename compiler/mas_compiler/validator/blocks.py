"""The rules for a workflow's body: every node, and how each block ends."""

from collections.abc import Sequence
from typing import NamedTuple

from attrs import define

from mas_compiler import ir
from mas_compiler.diagnostics import listing
from mas_compiler.ir.nodes import schema_of
from mas_compiler.ir.part import MAX_DEPTH, too_deep, walk
from mas_compiler.ir.types import FAILURE, NEVER, NULL, UNKNOWN
from mas_compiler.validator.coverage import uncovered
from mas_compiler.validator.expressions import Names, Typer
from mas_compiler.validator.findings import Findings, Rule
from mas_compiler.validator.schedule import Precedence, schedule
from mas_compiler.validator.signatures import check_retry, check_type
from mas_compiler.validator.state import check_races
from mas_compiler.validator.waits import check_exclusive, check_race, check_wait

_STATE_RULES = (Rule.STATE, Rule.STATE)
_NOTHING = ir.Constant(None)


@define
class _OpenLoop:
    node: ir.Loop
    exits: int = 0


class _Place(NamedTuple):
    """Where a block stands: what it can name, and the loop that `break` would leave."""

    names: Names
    loop: _OpenLoop | None = None

    def binding(self, name: str, type_: ir.Type) -> "_Place":
        return _Place(self.names.binding({name: type_}), self.loop)


class _Ending(NamedTuple):
    """A checked block: the names at its end, and whether it can get there."""

    typer: Typer
    reached: bool


class BodyChecker:
    def __init__(self, graph: ir.Graph, findings: Findings) -> None:
        self._graph = graph
        self._state = schema_of(graph.state)
        self._findings = findings
        self._document = findings.document

    def check(self) -> None:
        graph = self._graph
        variables = {"input": graph.input}
        self._parameters(graph.state, Typer(self._findings, Names(variables)), Rule.STATE)
        check_exclusive(graph, Typer(self._findings, Names(variables)), self._findings)
        ending = self._block(graph.body, _Place(Names(variables, state=self._state.field_types)))
        if isinstance(end := graph.body.end, ir.Yield):
            ending.typer.expect(end.value, graph.output, "the workflow's result", Rule.RESULT)
            self._refuse_filter(end)
        elif end is None and ending.reached:
            message = "the workflow gives no result"
            self._findings.report(Rule.RESULT, graph.body, message, "end its body with a `yield`")
        check_races(graph, self._findings)

    def _block(self, block: ir.Block, outer: _Place) -> _Ending:
        found = schedule(block, self._findings)
        results: dict[str, ir.Type] = dict.fromkeys(found.needs, UNKNOWN)
        names = Names(
            outer.names.variables, outer.names.results.new_child(results), outer.names.state
        )
        place = _Place(names, outer.loop)
        precedence = None if found.is_chain else Precedence(found)
        for node in found.order:
            self._check_reachable(node, found.needs[node.id], results)
            exits_before = place.loop.exits if place.loop else 0
            results[node.id] = result = self._within_depth(node, self._node(node, place))
            self._findings.types[id(node)] = result
            self._findings.observer.typed(node, result)
            self._pushes(node, result, place, at_top=block is self._graph.body)
            leaves_loop = place.loop and place.loop.exits > exits_before
            if leaves_loop and precedence and (rival := precedence.beside(node.id)):
                message = f"`{node.id}` may leave the loop while `{rival}` is running"
                hint = "`break` and `continue` cannot cross parallel work: decide after it"
                self._findings.report(Rule.LOOP, node, message, hint)
        typer = Typer(self._findings, place.names)
        if isinstance(block.end, ir.Break | ir.Continue):
            self._exit(block.end, typer, place.loop)
            return _Ending(typer, reached=False)
        return _Ending(typer, reached=NEVER not in results.values())

    def _within_depth(self, node: ir.Node, result: ir.Type) -> ir.Type:
        """Each node can wrap the last one's type, so types can outgrow the document's depth.

        A step's type is declared, and was measured with the document.
        """
        is_measured = isinstance(result, ir.Named) or isinstance(node, ir.Step)
        if is_measured or not too_deep(result, shared=True):
            return result
        message = f"the type of this value is nested more than {MAX_DEPTH} deep"
        self._findings.report(Rule.PLAN, node, message, "keep the values side by side instead")
        return UNKNOWN

    def _check_reachable(self, node: ir.Node, needs: set[str], results: dict[str, ir.Type]) -> None:
        if blockers := [need for need in needs if results[need] == NEVER]:
            message = f"this can never run, because `{min(blockers)}` before it never finishes"
            self._findings.report(Rule.CYCLE, node, message, "remove it, or move it earlier")

    def _exit(self, end: ir.Break | ir.Continue, typer: Typer, loop: _OpenLoop | None) -> None:
        if loop is None:
            hint = "put it inside a `loop`; it cannot cross a `for` or a child workflow"
            self._findings.report(Rule.LOOP, end, f"`{end.kind}` is outside a loop", hint)
            return
        loop.exits += 1
        what = f"loop `{loop.node.id}`"
        if isinstance(end, ir.Break):
            typer.expect(end.value, loop.node.output, f"the result of {what}", Rule.RESULT)
        else:
            typer.fill(end, end.params, schema_of(loop.node.params), what, (Rule.LOOP, Rule.TYPE))

    def _node(self, node: ir.Node, place: _Place) -> ir.Type:
        typer = Typer(self._findings, place.names)
        if isinstance(node, ir.Step):
            tool = self._document.tools.get(node.tool) if isinstance(node, ir.Task) else None
            check_retry(node, tool, self._findings)
        match node:
            case ir.Task():
                return self._task(node, typer)
            case ir.AgentCall():
                return self._agent_call(node, typer)
            case ir.Subgraph():
                return self._subgraph(node, typer)
            case ir.Interaction() | ir.Receive() | ir.Sleep():
                return check_wait(node, typer, self._findings)
            case ir.Race():
                result = self._either(typer, [(branch, place) for branch in node.branches])
                check_race(node, self._findings)
                return result
            case ir.Let():
                return typer.infer(node.value)
            case ir.Fail():
                typer.expect(node.message, ir.STRING, "the message of `fail`")
                return NEVER
            case ir.Switch():
                return self._switch(node, typer, place)
            case ir.Loop():
                return self._loop(node, typer, place)
            case ir.Each():
                return self._each(node, typer, place)
            case ir.Try():
                self._findings.observer.typed(node.handler, FAILURE)
                handling = place.binding(node.variable, FAILURE)
                return self._either(typer, [(node.body, place), (node.handler, handling)])

    def _task(self, node: ir.Task, typer: Typer) -> ir.Type:
        tool = self._document.tools.get(node.tool)
        if tool is None:
            self._findings.missing("tool", node.tool, self._document.tools, node, "/tool")
            typer.infer(ir.Record(node.args))
            return UNKNOWN
        typer.fill(node, node.args, tool.input, f"tool `{node.tool}`")
        return tool.output

    def _agent_call(self, node: ir.AgentCall, typer: Typer) -> ir.Type:
        typer.infer(ir.Record(node.context))
        if node.memory:
            typer.expect(node.memory, ir.STRING, "the key of `memory`", Rule.ARGUMENT)
        agent = self._document.agents.get(node.agent)
        if agent is None:
            self._findings.missing("agent", node.agent, self._document.agents, node, "/agent")
            return UNKNOWN
        what = f"agent `{node.agent}`"
        if node.input and agent.input:
            typer.expect(node.input, agent.input, f"the input of {what}", Rule.ARGUMENT)
        elif node.input:
            hint = "declare its `input` type, or pass the value in `context`"
            self._findings.report(Rule.ARGUMENT, node.input, f"{what} takes no input", hint)
        elif _reads_input(agent):
            message = f"{what} needs its input: a contract, guard or bound argument reads it"
            self._findings.report(Rule.ARGUMENT, node, message, "pass it with `input …`")
        return agent.output

    def _subgraph(self, node: ir.Subgraph, typer: Typer) -> ir.Type:
        workflows = self._document.workflows
        child = workflows.get(node.workflow)
        if child is None:
            self._findings.missing("workflow", node.workflow, workflows, node, "/workflow")
            return UNKNOWN
        what = f"workflow `{node.workflow}`"
        typer.expect(node.input, child.input, f"the input of {what}", Rule.ARGUMENT, nominal=True)
        state = schema_of(child.state)
        typer.fill(node, node.state, state, f"the state of {what}", _STATE_RULES, partial=True)
        return child.output

    def _pushes(self, node: ir.Node, result: ir.Type, place: _Place, *, at_top: bool) -> None:
        if not node.push:
            return
        if not at_top:
            hint = "only a block's result leaves it: push that from the enclosing node"
            self._findings.report(Rule.STATE, node, "a nested node cannot push", hint, "/push")
            return
        place = place.binding("output", result)
        if isinstance(node, ir.Subgraph) and (child := self._document.workflows.get(node.workflow)):
            place = place.binding("child", schema_of(child.state))
        typer = Typer(self._findings, place.names)
        typer.fill(node, node.push, self._state, "the state", _STATE_RULES, partial=True)

    def _switch(self, node: ir.Switch, typer: Typer, place: _Place) -> ir.Type:
        guards = [case.when for case in node.cases]
        for guard in guards:
            typer.condition(guard, Rule.SWITCH)
        if not guards:
            self._findings.report(Rule.SWITCH, node, "the switch has no case", "add one", "/cases")
        elif node.default is None:
            missing = uncovered(guards, typer.infer, self._document.types)
            if missing is not None:
                message = f"no case covers {listing(missing) if missing else 'the other values'}"
                self._findings.report(Rule.SWITCH, node, message, "add a default branch (`else`)")
        bodies = [case.body for case in node.cases] + ([node.default] if node.default else [])
        if node.mode == "one-of":
            return self._either(typer, [(body, place) for body in bodies])
        concurrent = _Place(place.names)
        return ir.ListOf(self._either(typer, [(body, concurrent) for body in bodies]))

    def _either(self, typer: Typer, branches: Sequence[tuple[ir.Block, _Place]]) -> ir.Type:
        """The result of whichever branch runs. One with no `yield` gives null."""
        results: list[tuple[ir.Expression, ir.Type]] = []
        for block, place in branches:
            ending = self._block(block, place)
            if isinstance(end := block.end, ir.Yield):
                self._refuse_filter(end)
                type_ = ending.typer.infer(end.value)
                if ending.reached:
                    results.append((end.value, type_))
            elif ending.reached:
                results.insert(0, (_NOTHING, NULL))
        return typer.merge(results, "the branches")

    def _loop(self, node: ir.Loop, typer: Typer, place: _Place) -> ir.Type:
        self._findings.check_at_least(1, node, "max", rule=Rule.LOOP)
        check_type(node.output, self._findings)
        self._parameters(node.params, typer, Rule.TYPE)
        names = place.names.binding({param.name: param.type for param in node.params})
        self._block(node.body, _Place(names, _OpenLoop(node)))
        if isinstance(end := node.body.end, ir.Yield):
            hint = "end it with `break` or `continue`"
            self._findings.report(Rule.LOOP, end, "a loop's body cannot `yield`", hint)
        return node.output

    def _each(self, node: ir.Each, typer: Typer, place: _Place) -> ir.Type:
        self._findings.check_at_least(1, node, "max", "concurrency", rule=Rule.LOOP)
        item = typer.item_type(node.over)
        self._findings.observer.typed(node.body, item)
        inside = _Place(place.names).binding(node.variable, item)
        ending = self._block(node.body, inside)
        if not isinstance(end := node.body.end, ir.Yield):
            return ir.ListOf(NULL)
        ending.typer.condition(end.when)
        return ir.ListOf(ending.typer.infer(end.value))

    def _parameters(self, params: Sequence[ir.Parameter], typer: Typer, rule: Rule) -> None:
        self._findings.check_unique("name", ((param.name, param) for param in params))
        for param in params:
            check_type(param.type, self._findings)
            self._findings.observer.typed(param, param.type)
            typer.expect(param.initial, param.type, f"the first value of `{param.name}`", rule)

    def _refuse_filter(self, end: ir.Yield) -> None:
        if end.when:
            message = "only the `yield` of a `for` can have a `when`"
            self._findings.report(Rule.SHAPE, end, message, "remove it", "/when")


def _reads_input(agent: ir.Agent) -> bool:
    return any(part == ir.Variable("input") for part in walk(agent))
