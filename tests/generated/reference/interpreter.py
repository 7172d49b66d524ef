"""Workflows, blocks and nodes."""

from functools import partial

from attrs import frozen

from generated import world
from generated.reference.calls import Calls
from generated.reference.expressions import evaluate, evaluate_members, results_named
from generated.reference.history import (
    CAP_SPENT,
    INVALID,
    ON_PURPOSE,
    Failed,
    Failure,
    History,
    Outcome,
    retrying,
    within,
)
from generated.reference.mishaps import Mishaps
from mas_actors import ir

LEFT_OUT = object()


@frozen
class Broke:
    output: object


@frozen
class Continued:
    params: dict


def permitted_outcomes(document, number, mishaps=None, edges=None):
    """Lazily, since their number multiplies with every race. `edges` is a document's cache."""
    unexplored, edges = [[]], {} if edges is None else edges
    while unexplored:
        history = History(unexplored.pop(), mishaps or Mishaps())
        interpreter = Interpreter(document, history, edges)
        try:
            result, _ = interpreter.workflow(document.entry, number, (), "")
        except Failure as failure:
            result = Failed(failure.code, failure.path)
        yield Outcome(result, history.calls, len(history.activated), history.was_cut_short)
        unexplored += history.alternatives


class Interpreter:
    """Each rule takes a node, the names in scope, the accounts around it, and its path."""

    def __init__(self, document, history, edges):
        self._document = document
        self._history = history
        self._edges = edges
        self._calls = Calls(document, history, self.workflow)
        self._rules = {
            ir.Let: self._let,
            ir.Fail: self._fail,
            ir.Task: self._task,
            ir.AgentCall: self._agent_call,
            ir.Subgraph: self._subgraph,
            ir.Switch: self._switch,
            ir.Loop: self._loop,
            ir.Each: self._each,
            ir.Try: self._try,
            ir.Sleep: lambda *_: None,
            ir.Interaction: self._question,
            ir.Receive: lambda *_: world.SIGNALLED,
            ir.Race: self._race,
        }

    def workflow(self, name, number, accounts, path, given_state=(), step_limits=None):
        """Its output, and its final state."""
        graph = self._document.workflows[name]
        names = {ir.Variable("input"): number}
        for member in graph.state:
            if member.name in given_state:
                names[ir.Pull(member.name)] = given_state[member.name]
            else:
                names[ir.Pull(member.name)] = evaluate(member.initial, names, path)
        accounts = within(accounts, path, step_limits, graph.limits)
        output = self._block_in(graph.body, names, accounts, path)
        return output, {member.name: names[ir.Pull(member.name)] for member in graph.state}

    def _block(self, block, names, accounts, path):
        return self._block_in(block, dict(names), accounts, path)

    def _block_in(self, block, names, accounts, path):
        """Runs every node that no failure holds back, and leaves the results in `names`."""
        unstarted = {node.id: node for node in block.nodes}
        unfinished, failures = set(unstarted), []
        needs = {node.id: self._needs(node) for node in block.nodes}
        overlaps = False
        while ready := [name for name in unstarted if not needs[name] & unfinished]:
            overlaps |= len(ready) > 1
            node = unstarted.pop(ready[0])
            node_path = f"{path}/{node.id}" if path else node.id
            try:
                result = self._rules[type(node)](node, names, accounts, node_path)
                if isinstance(result, Broke | Continued):
                    return result
                self._publish(node, result, names, node_path)
                unfinished.remove(node.id)
            except Failure as failure:
                failures.append(failure)
        self._fail_with_one_of(failures, overlaps)
        return self._end(block.end, names, path)

    def _needs(self, node):
        """Kept from one history to the next, since finding them is most of the work."""
        if id(node) not in self._edges:
            self._edges[id(node)] = {*node.after, *results_named(node)}
        return self._edges[id(node)]

    def _publish(self, node, result, names, path):
        names[ir.Result(node.id)] = result
        pushed = evaluate_members(node.push, names | {ir.Variable("output"): result}, path)
        names.update({ir.Pull(member): value for member, value in pushed.items()})

    def _end(self, end, names, path):
        match end:
            case ir.Yield(value, when):
                is_kept = when is None or evaluate(when, names, path)
                return evaluate(value, names, path) if is_kept else LEFT_OUT
            case ir.Break(value):
                return Broke(evaluate(value, names, path))
            case ir.Continue(params):
                return Continued(evaluate_members(params, names, path))
        return None

    def _side_by_side(self, works, lanes):
        """A failure ends its lane, so work starts only while some lane is free of failures."""
        results, failures = [], []
        for work in works:
            if len(failures) < lanes:
                try:
                    results.append(work())
                except Failure as failure:
                    failures.append(failure)
        self._fail_with_one_of(failures, overlaps=lanes > 1)
        return results

    def _fail_with_one_of(self, failures, overlaps):
        if failures:
            self._history.was_cut_short |= overlaps
            raise self._history.first_of(failures)

    def _let(self, node, names, accounts, path):
        return evaluate(node.value, names, path)

    def _fail(self, node, names, accounts, path):
        raise Failure(ON_PURPOSE, path)

    def _task(self, node, names, accounts, path):
        self._history.activate(accounts, path)
        number = evaluate_members(node.args, names, path)["input"]
        accounts = within(accounts, path, node.limits)
        return self._calls.tool(node.tool, number, accounts, path, node.retry)

    def _agent_call(self, node, names, accounts, path):
        self._history.activate(accounts, path)
        number = evaluate(node.input, names, path)
        converse = partial(self._calls.agent, node.agent, number, accounts, path, node.limits)
        return retrying(node.retry, converse)

    def _subgraph(self, node, names, accounts, path):
        self._history.activate(accounts, path)
        number = evaluate(node.input, names, path)
        state = evaluate_members(node.state, names, path)
        run = partial(self.workflow, node.workflow, number, accounts, path, state, node.limits)
        output, names[ir.Variable("child")] = retrying(node.retry, run)
        return output

    def _switch(self, node, names, accounts, path):
        bodies = [*(case.body for case in node.cases), node.default]
        true_cases = [n for n, case in enumerate(node.cases) if evaluate(case.when, names, path)]
        taken = true_cases or [len(node.cases)]
        if node.mode == "one-of":
            return self._block(bodies[taken[0]], names, accounts, path)
        self._history.permit("fan_out", len(taken), accounts, path)
        works = [partial(self._block, bodies[n], names, accounts, f"{path}[{n}]") for n in taken]
        return self._side_by_side(works, lanes=len(works))

    def _question(self, node, names, accounts, path):
        return world.response_to(evaluate_members(node.context, names, path)["number"])

    def _race(self, node, names, accounts, path):
        """Its signal is never sent, and only the first branch sleeps."""
        return self._block(node.branches[0], names, accounts, f"{path}[0]")

    def _loop(self, node, names, accounts, path):
        accounts = within(accounts, path, node.limits)
        params = {param.name: evaluate(param.initial, names, path) for param in node.params}
        for iteration in range(1, node.max + 1):
            self._history.permit("iterations", iteration, accounts, path)
            inside = names | {ir.Variable(name): value for name, value in params.items()}
            match self._block(node.body, inside, accounts, f"{path}[{iteration}]"):
                case Broke(output):
                    return output
                case Continued(next_params):
                    params = next_params
                case _:
                    raise Failure(INVALID, f"{path}[{iteration}]")
        raise Failure(CAP_SPENT, path)

    def _each(self, node, names, accounts, path):
        items = evaluate(node.over, names, path)
        if len(items) > node.max:
            raise Failure(CAP_SPENT, path)
        accounts = within(accounts, path, node.limits)
        self._history.permit("fan_out", len(items), accounts, path)
        self._history.permit("iterations", len(items), accounts, path)
        works = []
        for index, item in enumerate(items):
            inside = names | {ir.Variable(node.variable): item}
            works.append(partial(self._block, node.body, inside, accounts, f"{path}[{index}]"))
        results = self._side_by_side(works, lanes=node.concurrency)
        return [result for result in results if result is not LEFT_OUT]

    def _try(self, node, names, accounts, path):
        recorded = self._history.recorded
        if ("caught", path) not in recorded:
            try:
                return self._block(node.body, names, accounts, path)
            except Failure as failure:
                if not failure.can_be_caught(accounts):
                    raise
                recorded["caught", path] = {"code": failure.code, "path": failure.path}
        handling = names | {ir.Variable(node.variable): recorded["caught", path]}
        return self._block(node.handler, handling, accounts, f"{path}[catch]")
