"""A run's attempts as a tree, and the part of it that is worth a limited number of rows."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from itertools import chain
from math import inf

from attrs import Factory, define, frozen

from mas_actors.views import Attempt


@define(eq=False)
class Node:
    """An attempt, or with none a loop, an iteration or a branch. Totals cover all below it."""

    path: str
    parent: "Node | None"
    attempt: Attempt | None = None
    place: int = 0
    children: list["Node"] = Factory(list)
    running: int = 0
    started_at: float = inf
    ended_at: float | None = None
    tokens: int = 0
    cost: Decimal | None = None

    def lineage(self) -> Iterator["Node"]:
        node: Node | None = self
        while node:
            yield node
            node = node.parent


@frozen
class Row:
    """`guides` has, for each level, whether more follows. `hidden` siblings have no `node`."""

    guides: tuple[bool, ...]
    label: str
    node: Node | None = None
    hidden: int = 0


class Outline:
    """Its work is in proportion to what is new, running or shown, not to the run's length."""

    def __init__(self) -> None:
        self.root = Node("", None)
        self.counts = {"model": 0, "tool": 0}
        self._by_path = {"": self.root}
        self._open: list[tuple[Node, Attempt]] = []
        self._troubled: list[Node] = []
        self._seen = 0

    @property
    def size(self) -> int:
        """The rows that it takes with nothing left out."""
        return sum(1 for _ in self._by_level())

    def update(self, attempts: Sequence[Attempt]) -> None:
        """`attempts` only ever grows, and those that are running change in place."""
        for attempt in attempts[self._seen :]:
            self._begin(attempt)
        self._seen = len(attempts)
        were_open, self._open = self._open, []
        for node, attempt in were_open:
            if attempt.status == "running":
                self._open.append((node, attempt))
            else:
                self._end(node, attempt)

    def rows(self, most: float = inf, height: Callable[[Node], int] = lambda _: 1) -> list[Row]:
        """What is running comes first, then what went wrong, then the newest of each level."""
        choice = _Choice(most, height)
        running = (node for node, _ in self._open)
        for node in chain(running, reversed(self._troubled), self._by_level()):
            if not choice.add(node):
                choice.add_part_of(node)
                break
        return list(choice.rows_below(self.root, ()))

    def _begin(self, attempt: Attempt) -> None:
        node = self._attach(attempt.path, attempt.path.rpartition("/")[0], attempt)
        self._open.append((node, attempt))
        if attempt.kind in self.counts and not attempt.reused:
            self.counts[attempt.kind] += 1
        for above in node.lineage():
            above.running += 1
            above.started_at = min(above.started_at, attempt.started_at)

    def _end(self, node: Node, attempt: Attempt) -> None:
        if attempt.status in ("failed", "uncertain"):
            self._troubled.append(node)
        for above in node.lineage():
            above.running -= 1
            if attempt.ended_at:
                above.ended_at = max(above.ended_at or 0, attempt.ended_at)
            if attempt.kind == "model":
                above.tokens += attempt.tokens
                if attempt.cost:
                    above.cost = (above.cost or 0) + Decimal(attempt.cost)

    def _attach(self, path: str, parent_path: str, attempt: Attempt | None = None) -> Node:
        parent = self._by_path.get(parent_path) or self._attach(parent_path, _around(parent_path))
        self._by_path[path] = node = Node(path, parent, attempt, len(parent.children))
        parent.children.append(node)
        return node

    def _by_level(self) -> Iterator[Node]:
        parents = deque([self.root])
        while parents:
            for node in reversed(parents.popleft().children):
                # A row for a loop or a branch says little without one of its steps.
                yield _only_descendant(node)
                parents.append(_only_descendant(node))


class _Choice:
    """The nodes that are shown. A parent with only some of its children needs a row to say so."""

    def __init__(self, room: float, height: Callable[[Node], int]) -> None:
        self._room = room
        self._height = height
        self._shown: dict[Node, set[Node]] = {}

    def add(self, node: Node) -> bool:
        """With its ancestors, if they all fit."""
        links, needed = [], 0
        while (parent := node.parent) and node not in (siblings := self._shown.get(parent, ())):
            links.append((parent, node))
            needed += 0 if _is_merged(node) else self._height(node)
            needed += (len(siblings) + 1 < len(parent.children)) - bool(siblings)
            node = parent
        if needed > self._room:
            return False
        self._room -= needed
        for parent, child in links:
            self._shown.setdefault(parent, set()).add(child)
        return True

    def add_part_of(self, node: Node) -> None:
        """As much of the way down to it as fits."""
        for above in node.lineage():
            if not _is_merged(above) and self.add(above):
                return

    def rows_below(self, parent: Node, guides: tuple[bool, ...]) -> Iterator[Row]:
        shown = sorted(self._shown.get(parent, ()), key=lambda node: node.place)
        if shown and (hidden := len(parent.children) - len(shown)):
            yield Row((*guides, True), "", hidden=hidden)
        for child in shown:
            node, inner = _only_descendant(child), (*guides, child is not shown[-1])
            yield Row(inner, node.path.removeprefix(parent.path).removeprefix("/"), node)
            yield from self.rows_below(node, inner)


def _around(path: str) -> str:
    """`review[3]` is in `review`, as `review/draft` is."""
    return path.rpartition("[" if path.endswith("]") else "/")[0]


def _is_merged(node: Node) -> bool:
    """A loop or a branch with one thing in it shares that one's row."""
    return node.attempt is None and len(node.children) == 1


def _only_descendant(node: Node) -> Node:
    while _is_merged(node):
        node = node.children[0]
    return node
