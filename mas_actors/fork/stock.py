"""Matches a fork's calls with its source's. Each of those is given out once."""

from collections import defaultdict, deque
from collections.abc import Container, Iterable

from mas_actors.fork.recording import Sort
from mas_actors.fork.selection import Reusable
from mas_compiler import ir
from mas_compiler.ir.nodes import Vertex
from mas_compiler.ir.part import walk

_ANY_STEP = ""
_PARTS_OF_AN_AGENT = ("turn[", "call[", "source[")


class Stock:
    """A call is found at its own path, or else where an edit or another list may have moved it:
    under a step of the same name, or one whose name is gone.

    A new step does not take an old one's result, which may be from after a write that it precedes.
    `taken` has the `seq` of each call that has been given out.
    """

    def __init__(
        self, calls: Iterable[Reusable], document: ir.Document, taken: Container[int]
    ) -> None:
        steps = {part.id for part in walk(document) if isinstance(part, Vertex)}
        self._taken = taken
        self._placed: dict[tuple[Sort, str], Reusable] = {}
        self._alike: defaultdict[tuple[Sort, str, str, str], deque[Reusable]] = defaultdict(deque)
        for reusable in calls:
            call = reusable.call
            step = _step_of(call.path)
            key = call.sort, call.name, call.inputs, step if step in steps else _ANY_STEP
            self._placed[call.sort, call.path] = reusable
            self._alike[key].append(reusable)

    def find(self, sort: Sort, path: str, name: str, inputs: str) -> Reusable | None:
        placed = self._placed.get((sort, path))
        is_at_hand = placed and placed.call.name == name and placed.call.seq not in self._taken
        if placed and is_at_hand and (placed.is_pinned or placed.call.inputs == inputs):
            return placed
        for step in (_step_of(path), _ANY_STEP):
            queue = self._alike.get((sort, name, inputs, step))
            while queue and queue[0].call.seq in self._taken:
                queue.popleft()
            if queue:
                return queue[0]
        return None


def _step_of(path: str) -> str:
    return next(part for part in path.split("/")[::-1] if not part.startswith(_PARTS_OF_AN_AGENT))
