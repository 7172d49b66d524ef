"""Blocks, and the dispatch from a node to the code for its kind."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeAlias, TypeVar

from mas_actors import errors
from mas_actors.actors.outcomes import Failure
from mas_actors.actors.scope import Scope
from mas_actors.actors.strands import Strands
from mas_compiler.plan.expressions import Frame
from mas_compiler.plan.model import BlockPlan, Edges, Exit, NodePlan
from mas_compiler.values import Invalid, Value

Perform: TypeAlias = Callable[[Any, Scope, Frame, str], Awaitable[Value]]
P = TypeVar("P", bound=Perform)

_PERFORMERS: dict[type, Perform] = {}


def performs(kind: type) -> Callable[[P], P]:
    """Nodes hold blocks and blocks hold nodes; registering spares the modules a cycle."""

    def register(perform: P) -> P:
        _PERFORMERS[kind] = perform
        return perform

    return register


async def run_block(block: BlockPlan, scope: Scope, frame: Frame, path: str) -> Value:
    """The block's result, or the `Exit` that ended it."""
    if block.edges:
        return await _run_graph(block, block.edges, scope, frame, path)
    for node in block.nodes:
        at = f"{path}/{node.id}" if path else node.id
        try:
            result = await _PERFORMERS[type(node.work)](node.work, scope, frame, at)
            if isinstance(result, Exit):
                return result
            frame[node.slot] = result
            if node.pushes:
                _push(node, frame)
        except Invalid as invalid:
            raise Failure(errors.INVALID, str(invalid), at) from None
    return _end(block, frame, path)


def _push(node: NodePlan, frame: Frame) -> None:
    for slot, value in [(push.slot, push.value(frame)) for push in node.pushes]:
        frame[slot] = value


def _end(block: BlockPlan, frame: Frame, path: str) -> Value:
    try:
        return block.end(frame)
    except Invalid as invalid:
        raise Failure(errors.INVALID, str(invalid), path) from None


async def _run_graph(
    block: BlockPlan, edges: Edges, scope: Scope, frame: Frame, path: str
) -> Value:
    """Each node starts as soon as those that it needs have finished."""
    waiting_for = list(edges.needs)
    exits: list[Exit] = []

    async def run_from(ready: list[int]) -> None:
        """A node leaves `ready` only once it has finished, so this can be called again."""
        while ready:
            alone = BlockPlan((block.nodes[ready[0]],), None, lambda _: None)
            if exit_ := await run_block(alone, strands.scope, frame, path):
                exits.append(exit_)
                return
            for follower in edges.followers[ready.pop()]:
                waiting_for[follower] -= 1
                if not waiting_for[follower]:
                    ready.append(follower)
            for other in ready[1:]:
                strands.start(partial(run_from, [other]))
            del ready[1:]

    async with Strands(scope) as strands:
        for position, needs in enumerate(edges.needs):
            if not needs:
                strands.start(partial(run_from, [position]))
    return exits[0] if exits else _end(block, frame, path)
