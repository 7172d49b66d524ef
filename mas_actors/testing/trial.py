"""One simulated run, once it is over."""

from typing import Any, Generic, TypeVar

from attrs import field, frozen

from mas_actors import errors
from mas_actors.journal.events import Event
from mas_actors.models.messages import ModelRequest
from mas_actors.testing.faults import Fault
from mas_actors.testing.ledger import Call
from mas_actors.testing.replies import name_of
from mas_actors.testing.snapshots import Snapshot
from mas_actors.tools.conversion import to_python
from mas_actors.views import RunView
from mas_compiler.diagnostics import listing, suggest
from mas_compiler.workflow import Workflow

Out = TypeVar("Out")


@frozen(repr=False)
class Trial(Generic[Out]):
    """Of the `faults`, some `struck` before the run was over. It passed this many `points`.

    `sites` says in words where each struck. `effects` is what was last seen of the `world`.
    """

    workflow: Workflow[Any, Out] = field(eq=False)
    seed: int
    faults: list[Fault]
    struck: list[Fault]
    sites: list[str]
    points: int
    run: RunView
    events: list[Event]
    calls: list[Call]
    world: Any = field(eq=False)
    effects: Snapshot

    @property
    def output(self) -> Out:
        """As `engine.run` gives it, or raises what that would."""
        run, workflow = self.run, self.workflow
        if run.error:
            raise errors.RunFailed(run.error.code, run.error.message or "", run.error.path)
        if run.status != "completed":
            raise errors.RunWaiting(run.id, run.pending)
        output: Out = workflow.plan.entry.contract.check_output(run.output)
        returns = workflow.python.returns
        return output if returns is Any else to_python(output, returns)

    @property
    def requests(self) -> list[ModelRequest]:
        return [call.request for call in self.calls if call.request]

    @property
    def seconds(self) -> float:
        """Of simulated time, from the run's first event to its last."""
        return self.events[-1].time - self.events[0].time

    @property
    def replay(self) -> str:
        return how_to_replay(self.seed, self.faults)

    def calls_to(self, tool: object) -> list[Any]:
        """The arguments of each call of a tool, which is given as itself or by name."""
        name, tools = name_of(tool), self.workflow.plan.tools
        if name not in tools:
            hint = suggest(name, tools, f"its tools are: {listing(tools)}")
            raise ValueError(f"the workflow has no tool `{name}`; {hint}")
        return [call.args for call in self.calls if call.name == name and not call.request]

    def __repr__(self) -> str:
        return f"<trial of {self.run.workflow}: {self.run.status}, {self.replay}>"


class Violation(AssertionError):
    """A promise was broken, after these `events`. The same `seed` and `faults` break it again."""

    def __init__(
        self, broken: list[str], seed: int, faults: list[Fault], events: list[Event] | None = None
    ) -> None:
        super().__init__(broken, seed, faults)
        self.broken = broken
        self.seed = seed
        self.faults = faults
        self.events = events or []

    def __str__(self) -> str:
        if not (self.seed or self.faults):
            return "\n".join(self.broken)
        return "\n".join([*self.broken, f"To repeat it: {how_to_replay(self.seed, self.faults)}"])


def how_to_replay(seed: int, faults: list[Fault]) -> str:
    return f"seed={seed}, faults={faults}"
