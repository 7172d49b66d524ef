"""The order within a block: edges, cycles, and which nodes could run at the same time."""

from functools import cached_property
from graphlib import CycleError, TopologicalSorter

from mas_compiler import ir
from mas_compiler.ir.part import children
from mas_compiler.validator.findings import Findings, Rule, Schedule


def results_named(part: ir.Node | ir.End | ir.Block) -> set[str]:
    """The nodes whose results it uses, but for those of the blocks inside it."""
    named: set[str] = set()
    level: list[ir.Part] = [part]
    while level:
        below, level = children(*level), []
        for inner in below:
            if type(inner) is ir.Result:
                named.add(inner.node)
            elif type(inner) is ir.Block:
                named |= results_named(inner) - {node.id for node in inner.nodes}
            else:
                level.append(inner)
    return named


def schedule(block: ir.Block, findings: Findings) -> Schedule:
    findings.check_unique("node id", ((node.id, node) for node in block.nodes), "/id")
    nodes = {node.id: node for node in block.nodes}
    needs: dict[str, set[str]] = {}
    for node in nodes.values():
        findings.check_name(node.id, node, "/id")
        for index, earlier in enumerate(node.after):
            if earlier not in nodes:
                findings.missing("node", earlier, nodes, node, f"/after/{index}")
        needs[node.id] = nodes.keys() & results_named(node).union(node.after)
    try:
        order = _in_order(needs)
    except CycleError as error:
        cycle = error.args[1]
        message = f"these nodes wait for each other: {' → '.join(cycle)}"
        first = next(node for node in nodes.values() if node.id in cycle)
        findings.report(Rule.CYCLE, first, message, "remove an edge, or repeat with a `loop`")
        order = []
    findings.schedules[id(block)] = found = Schedule(tuple(nodes[name] for name in order), needs)
    return found


def _in_order(needs: dict[str, set[str]]) -> list[str]:
    """Sorted needs keep the order free of Python's string hashing."""
    if _is_written_in_order(needs):
        return list(needs)
    sorter: TopologicalSorter[str] = TopologicalSorter()
    for name in needs:
        sorter.add(name)
    for name, earlier in needs.items():
        sorter.add(name, *sorted(earlier))
    return list(sorter.static_order())


def _is_written_in_order(needs: dict[str, set[str]]) -> bool:
    """Most blocks are a chain, each node after the one above it, which needs no sorting."""
    above: set[str] = set()
    previous = None
    for name, earlier in needs.items():
        if not earlier <= above or (above and previous not in earlier):
            return False
        above.add(name)
        previous = name
    return True


class Precedence:
    """Answers whether one node always finishes before another starts."""

    def __init__(self, found: Schedule) -> None:
        self._schedule = found

    def ordered(self, first: str, second: str) -> bool:
        return first == second or self.precedes(first, second) or self.precedes(second, first)

    def precedes(self, first: str, second: str) -> bool:
        return bool(self._ancestors[second] >> self._positions[first] & 1)

    def beside(self, node: str) -> str | None:
        """A node that could be running while this one is."""
        order = self._schedule.order
        in_line = self._ancestors[node] | self._descendants[node] | 1 << self._positions[node]
        others = in_line ^ ((1 << len(order)) - 1)
        return order[others.bit_length() - 1].id if others else None

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {node.id: index for index, node in enumerate(self._schedule.order)}

    @cached_property
    def _ancestors(self) -> dict[str, int]:
        """For each node, a bit for every node that comes before it."""
        ancestors: dict[str, int] = {}
        for name in self._positions:
            ancestors[name] = 0
            for need in self._schedule.needs[name]:
                ancestors[name] |= ancestors[need] | 1 << self._positions[need]
        return ancestors

    @cached_property
    def _descendants(self) -> dict[str, int]:
        descendants = dict.fromkeys(self._positions, 0)
        for name, position in reversed(self._positions.items()):
            for need in self._schedule.needs[name]:
                descendants[need] |= descendants[name] | 1 << position
        return descendants
