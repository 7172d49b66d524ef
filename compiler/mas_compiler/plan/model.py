"""The plan: a validated document with every expression and value check made a closure."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, Literal, TypeAlias

from attrs import frozen

from mas_compiler import ir
from mas_compiler.ir.codec import to_json
from mas_compiler.ir.limits import Caps
from mas_compiler.json_schema import JsonSchema, json_schema
from mas_compiler.plan.expressions import Evaluate, Frame
from mas_compiler.values import Check, Checker, Invalid, Value


@frozen(eq=False, repr=False)
class Predicate:
    holds: Evaluate
    text: str

    def enforce(self, frame: Frame) -> None:
        if not self.holds(frame):
            raise Invalid(f"`{self.text}` does not hold")


@frozen(eq=False, repr=False)
class Contract:
    """The boundary of a tool, agent or workflow. Both methods raise `Invalid`."""

    check_input: Check
    check_output: Check
    require_input: Predicate | None
    require_output: Predicate | None

    def admit(self, run_id: str, given: Any) -> Value:
        value = self.check_input(given)
        if self.require_input:
            self.require_input.enforce([run_id, value])
        return value

    def accept(self, run_id: str, admitted: Value, given: Any) -> Value:
        value = self.check_output(given)
        if self.require_output:
            self.require_output.enforce([run_id, admitted, value])
        return value


@frozen
class Shape:
    """A type as a model or a person is shown it."""

    type: ir.Type
    types: ir.Types

    @cached_property
    def json_schema(self) -> JsonSchema:
        return json_schema(self.type, self.types)

    @property
    def form(self) -> dict[str, Any]:
        """What a wait keeps about its answer, so that any process can show and check it."""
        return {"type": to_json(self.type), "schema": self.json_schema}


@frozen
class Policy:
    """How a supervisor treats a child: how often it restarts it, and how long each try gets."""

    restarts: int = 0
    timeout: float | None = None

    def once(self) -> "Policy":
        return Policy(0, self.timeout)


@frozen(eq=False, repr=False)
class ToolPlan:
    name: str
    declared: ir.Tool
    contract: Contract
    policy: Policy


@frozen(eq=False, repr=False)
class Approval:
    """`guard` sees the agent's input, and the arguments in the place of `output`."""

    guard: Evaluate | None
    seconds: float | None
    takes_fields: bool


@frozen(eq=False, repr=False)
class Offer:
    """Something an agent may call. `assemble` makes its input of the arguments, bound ones too."""

    name: str
    callee: "ToolPlan | AgentPlan | GraphPlan"
    guard: Evaluate | None
    approval: Approval | None
    bound: Evaluate
    parameters: Shape
    result: Shape
    assemble: Callable[[dict[str, Any], dict[str, Any]], Any]


@frozen(eq=False, repr=False)
class AgentPlan:
    """`sources` has each with its `max_chars`."""

    name: str
    declared: ir.Agent
    contract: Contract
    output: Shape
    offers: tuple[Offer, ...]
    sources: tuple[tuple[ToolPlan, int], ...]
    caps: Caps
    default_caps: Caps


@frozen(eq=False, repr=False)
class GraphPlan:
    name: str
    declared: ir.Graph
    contract: Contract
    frame_size: int
    state: tuple["Assignment", ...]
    check_state: Check
    body: "BlockPlan"
    caps: Caps


@frozen(eq=False, repr=False)
class Assignment:
    name: str
    slot: int
    value: Evaluate


@frozen(eq=False, repr=False)
class NodePlan:
    """The result of `work` goes to `slot`, and then the `pushes` are made."""

    id: str
    slot: int
    work: "Work"
    pushes: tuple[Assignment, ...]


@frozen(eq=False, repr=False)
class TaskPlan:
    tool: ToolPlan
    args: Evaluate
    policy: Policy
    caps: Caps


@frozen(eq=False, repr=False)
class AgentCallPlan:
    agent: AgentPlan
    input: Evaluate | None
    context: Evaluate
    memory: Evaluate | None
    policy: Policy
    caps: Caps


@frozen(eq=False, repr=False)
class SubgraphPlan:
    """The child's final state goes to `child_slot`, for the pushes to read."""

    graph: GraphPlan
    input: Evaluate
    state: Evaluate
    child_slot: int
    policy: Policy
    caps: Caps


@frozen(eq=False, repr=False)
class LetPlan:
    value: Evaluate


@frozen(eq=False, repr=False)
class FailPlan:
    message: Evaluate


@frozen(eq=False, repr=False)
class SwitchPlan:
    """`blocks` has one for each guard, then the default if there is one."""

    guards: tuple[Evaluate, ...]
    blocks: tuple["BlockPlan", ...]


@frozen(eq=False, repr=False)
class SelectPlan(SwitchPlan):
    """A switch that takes every case that is true."""


@frozen(eq=False, repr=False)
class WaitPlan:
    """`shown` gives what whoever answers is shown. `form` has the answer's type and schema."""

    kind: Literal["input", "signal", "timer"]
    shown: Evaluate
    form: dict[str, Any]
    check: Check
    seconds: float | None


@frozen(eq=False, repr=False)
class RacePlan:
    """`waits` has the id and the plan of each block's first node."""

    waits: tuple[tuple[str, WaitPlan], ...]
    blocks: tuple["BlockPlan", ...]


@frozen(eq=False, repr=False)
class LoopPlan:
    params: tuple[Assignment, ...]
    check_params: Check
    check_output: Check
    max: int
    body: "BlockPlan"
    caps: Caps


@frozen(eq=False, repr=False)
class EachPlan:
    over: Evaluate
    item_slot: int
    check_output: Check
    max: int
    concurrency: int
    body: "BlockPlan"
    caps: Caps


@frozen(eq=False, repr=False)
class TryPlan:
    body: "BlockPlan"
    error_slot: int
    handler: "BlockPlan"


Work: TypeAlias = (
    TaskPlan
    | AgentCallPlan
    | SubgraphPlan
    | WaitPlan
    | RacePlan
    | LetPlan
    | FailPlan
    | SwitchPlan
    | LoopPlan
    | EachPlan
    | TryPlan
)


@frozen(eq=False, repr=False)
class Edges:
    """For each node of a block, by position: how many it waits for, and which wait for it."""

    needs: tuple[int, ...]
    followers: tuple[tuple[int, ...], ...]


@frozen(eq=False, repr=False)
class BlockPlan:
    """Without `edges`, the nodes run one after another. `end` gives a value or an `Exit`."""

    nodes: tuple[NodePlan, ...]
    edges: Edges | None
    end: Evaluate


class Exit:
    """A block's outcome when it is not a result."""

    __slots__ = ("value",)

    def __init__(self, value: Value = None) -> None:
        self.value = value


class Broke(Exit):
    __slots__ = ()


class Continued(Exit):
    __slots__ = ()


class Skipped(Exit):
    """An item of a `for` that its `when` left out."""

    __slots__ = ()


CalleePlan: TypeAlias = ToolPlan | AgentPlan | GraphPlan


@frozen(eq=False, repr=False)
class Plan:
    """`agents` has those that a run can reach, and `tools` has sources too.

    `closed` checks refuse unknown fields.
    """

    entry: GraphPlan
    closed: Checker
    check_input: Check
    exclusive: Evaluate | None
    signals: Mapping[str, ir.Type]
    tools: Mapping[str, ToolPlan]
    agents: tuple[AgentPlan, ...]
    default_caps: Caps
