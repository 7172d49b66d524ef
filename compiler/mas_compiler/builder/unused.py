"""A branch written as `lambda: pay(…)` returns a result whether or not anyone wants it."""

from attrs import evolve

from mas_compiler import ir
from mas_compiler.builder.trace import mistake
from mas_compiler.validator.schedule import results_named


def drop_unused_results(block: ir.Block, *, keep_own: bool = True) -> ir.Block:
    """Then branches whose results go unused need not agree on a type."""
    end = block.end
    if isinstance(end, ir.Yield) and not keep_own:
        if not isinstance(end.value, ir.Result):
            hint = "a `return` leaves only its branch: write `return when(c, lambda: …, lambda: …)`"
            raise mistake("this branch's result is never used", hint, end.origin)
        end = None
    used = results_named(end) if end else set()
    nodes = []
    for node in reversed(block.nodes):
        nodes.append(_within(node, is_used=node.id in used))
        used |= results_named(nodes[-1])
    return evolve(block, nodes=tuple(reversed(nodes)), end=end)


def _within(node: ir.Node, *, is_used: bool) -> ir.Node:
    def branch(block: ir.Block) -> ir.Block:
        return drop_unused_results(block, keep_own=is_used)

    match node:
        case ir.Switch():
            cases = tuple(evolve(case, body=branch(case.body)) for case in node.cases)
            return evolve(node, cases=cases, default=node.default and branch(node.default))
        case ir.Race():
            return evolve(node, branches=tuple(map(branch, node.branches)))
        case ir.Try():
            return evolve(node, body=branch(node.body), handler=branch(node.handler))
        case ir.Loop() | ir.Each():
            return evolve(node, body=drop_unused_results(node.body))
    return node
