"""Nodes, and the blocks that hold them.

A block is an acyclic graph. A node starts once the results that its expressions name are
ready, and the nodes in its `after` have finished.
"""

from collections.abc import Iterable
from typing import Literal, TypeAlias

from attrs import field, frozen

from mas_compiler.ir.expressions import Expression, Member
from mas_compiler.ir.limits import Limits
from mas_compiler.ir.part import Part
from mas_compiler.ir.types import Field, Schema, Type


@frozen
class Yield(Part):
    """Gives the block its result. In a `for`, a false `when` leaves the item out."""

    kind = "yield"
    value: Expression
    when: Expression | None = None


@frozen
class Break(Part):
    kind = "break"
    value: Expression


@frozen
class Continue(Part):
    kind = "continue"
    params: tuple[Member, ...] = ()


End: TypeAlias = Yield | Break | Continue


@frozen
class Block(Part):
    nodes: tuple["Node", ...] = ()
    end: End | None = None


@frozen
class Vertex(Part):
    """What all nodes share. `push` sets state members from the node's `output`."""

    id: str
    after: tuple[str, ...] = field(default=(), kw_only=True)
    push: tuple[Member, ...] = field(default=(), kw_only=True)


@frozen(kw_only=True)
class Step(Vertex):
    """A node that activates something, and may be limited, timed out and retried."""

    limits: Limits | None = None
    retry: int | None = None
    timeout: str | None = None


@frozen
class Task(Step):
    kind = "task"
    tool: str
    args: tuple[Member, ...] = ()


@frozen
class AgentCall(Step):
    """The model sees `context`. `input` feeds only contracts, guards and bound arguments.

    `memory` is the key of a conversation that this activation continues.
    """

    kind = "agent"
    agent: str
    input: Expression | None = None
    context: tuple[Member, ...] = ()
    memory: Expression | None = None


@frozen
class Subgraph(Step):
    """A child workflow. `state` overrides its initial state; `push` sees the final as `child`."""

    kind = "graph"
    workflow: str
    input: Expression
    state: tuple[Member, ...] = ()


@frozen
class Interaction(Vertex):
    """Waits for a person's answer."""

    kind = "interaction"
    prompt: Expression
    response: Type
    context: tuple[Member, ...] = ()
    expires: str | None = None


@frozen
class Receive(Vertex):
    """Takes the oldest unread signal of this name, and waits if there is none."""

    kind = "receive"
    signal: str
    value: Type
    expires: str | None = None


@frozen
class Sleep(Vertex):
    kind = "sleep"
    duration: str


@frozen
class Race(Vertex):
    """Each branch's first node is a wait. The first of those to end picks its branch."""

    kind = "race"
    branches: tuple[Block, ...]


@frozen
class Let(Vertex):
    kind = "let"
    value: Expression


@frozen
class Fail(Vertex):
    kind = "fail"
    message: Expression


@frozen
class Case(Part):
    when: Expression
    body: Block


@frozen
class Switch(Vertex):
    """`one-of` takes the first true case; `multi-select` lists the results of all true ones."""

    kind = "switch"
    cases: tuple[Case, ...]
    default: Block | None = None
    mode: Literal["one-of", "multi-select"] = "one-of"


@frozen
class Parameter(Part):
    """A loop's parameter, or a member of a workflow's state."""

    name: str
    type: Type
    initial: Expression


@frozen
class Loop(Vertex):
    kind = "loop"
    output: Type
    max: int
    body: Block
    params: tuple[Parameter, ...] = ()
    limits: Limits | None = None


@frozen
class Each(Vertex):
    kind = "for"
    variable: str
    over: Expression
    max: int
    body: Block
    concurrency: int = 1
    limits: Limits | None = None


@frozen
class Try(Vertex):
    kind = "try"
    body: Block
    variable: str
    handler: Block


Wait: TypeAlias = Interaction | Receive | Sleep
Node: TypeAlias = (
    Task | AgentCall | Subgraph | Wait | Race | Let | Fail | Switch | Loop | Each | Try
)


def schema_of(params: Iterable[Parameter]) -> Schema:
    return Schema(tuple(Field(param.name, param.type, origin=param.origin) for param in params))


def blocks_of(node: Node) -> tuple[Block, ...]:
    match node:
        case Switch(cases=cases, default=default):
            bodies = tuple(case.body for case in cases)
            return (*bodies, default) if default else bodies
        case Loop(body=body) | Each(body=body):
            return (body,)
        case Race(branches=branches):
            return branches
        case Try(body=body, handler=handler):
            return (body, handler)
        case _:
            return ()
