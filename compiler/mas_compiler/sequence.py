"""How code that reads top to bottom becomes a graph. Both front ends use it, so they agree."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from mas_compiler import ir
from mas_compiler.diagnostics import Span
from mas_compiler.ir.part import altered

T = TypeVar("T")


class Numbering:
    """Ids for nodes that their author did not name. No identifier holds a hyphen."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()

    def next(self, keyword: str) -> str:
        self._counts[keyword] += 1
        return f"{keyword}-{self._counts[keyword]}"


class Sequence:
    """A block under construction, in which each node waits for what came before it."""

    def __init__(self) -> None:
        self._nodes: list[ir.Node] = []
        self._frontier: tuple[str, ...] = ()

    def add(self, node: ir.Node) -> None:
        self._nodes.append(altered(node, after=self._frontier))
        self._frontier = (node.id,)

    def side_by_side(self, branches: Iterable[Callable[[], T]]) -> list[T]:
        """Builds each branch from the same start; what follows waits for all of them."""
        start = self._frontier
        results: list[T] = []
        ends: list[str] = []
        for build in branches:
            self._frontier = start
            results.append(build())
            if self._frontier != start:
                ends += self._frontier
        self._frontier = tuple(ends) or start
        return results

    def block(self, end: ir.End | None, origin: Span | None = None) -> ir.Block:
        return ir.Block(tuple(self._nodes), end, origin=origin)


def bundle(values: Mapping[str, ir.Expression], origin: Span | None) -> ir.Yield | None:
    """What a branch hands on: nothing, its one value, or a record of several."""
    if len(values) < 2:
        return next((ir.Yield(value, origin=origin) for value in values.values()), None)
    members = tuple(ir.Member(name, values[name], origin=origin) for name in sorted(values))
    return ir.Yield(ir.Record(members, origin=origin), origin=origin)
