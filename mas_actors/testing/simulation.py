"""A workflow, with all that it is bound to, ready to be run under faults."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from inspect import signature
from random import Random
from typing import Any, Generic, Literal, TypeAlias, TypeVar, get_args

from mas_actors.testing.answering import Answer, read_answers
from mas_actors.testing.faults import FAULT_KINDS, Fault, FaultKind
from mas_actors.testing.outside import StandIns, empty_scripts, models_to_silence
from mas_actors.testing.replies import Replies, read_replies
from mas_actors.testing.scenario import Scenario, check_arguments
from mas_actors.testing.stage import play
from mas_actors.testing.trial import Trial, Violation
from mas_compiler.diagnostics import listing, suggest
from mas_compiler.workflow import Workflow
from mas_stores import ENDED

In = TypeVar("In")
Out = TypeVar("Out")

Ending: TypeAlias = Literal["completed", "failed", "cancelled", "waiting"]


def simulate(
    workflow: Workflow[In, Out],
    input: In,
    *,
    expect: Ending | None = "completed",
    seed: int = 0,
    faults: Iterable[Fault] = (),
    **options: Any,
) -> Trial[Out]:
    """One run, which must end as the test expects. `Simulation` has the options."""
    __tracebackhide__ = True
    check_ending(expect)
    return ended_as(expect, Simulation(workflow, input, **options).run(seed, faults))


def check_ending(expect: Ending | None) -> None:
    if expect not in (None, *get_args(Ending)):
        hint = suggest(str(expect), get_args(Ending), f"use one of {listing(get_args(Ending))}")
        raise ValueError(f"a run cannot end as {expect!r}; {hint}")


def ended_as(expected: Ending | None, trial: Trial[Out]) -> Trial[Out]:
    """Or else a test of what a run did not do would pass whenever the run broke early."""
    __tracebackhide__ = True
    run = trial.run
    ending = run.status if run.status in ENDED else "waiting"
    if expected in (None, ending):
        return trial
    lines = [f"the run is {ending}, and the test expects {expected!r}"]
    if run.error:
        place = f" (at `{run.error.path}`)" if run.error.path else ""
        lines.append(f"[{run.error.code}] {run.error.message}{place}")
    for item in run.pending:
        about = item.prompt or item.signal or item.tool
        lines.append(f"it waits for {item.kind} at `{item.path}`: {about!r}")
    raised = [call.error for call in trial.calls if call.error and run.error]
    violation = Violation(lines, trial.seed, trial.faults, trial.events)
    raise violation from (raised[-1] if raised else None)


class Simulation(Generic[Out]):
    """Each run has a new database and two workers, and raises `Violation` if a promise breaks.

    replies: by agent, a list of what its model says, or a function of the request
    answer:  by question, signal or tool to approve, the answer; or a function of the `Pending`
    world:   makes a fresh fake for each run, which tools get as `ctx.deps`
    effects: picks what counts of that fake's state, if not all of it does
    sealed:  whether tools are kept from the network and from real SQLite files
    options: the workers' engines get them: `tools`, `scripts`, `providers`, `deps` and so on
    """

    def __init__(
        self,
        workflow: Workflow[In, Out],
        input: In,
        *,
        replies: Replies | None = None,
        answer: Mapping[Any, Any] | Answer | None = None,
        world: Callable[[], object] | None = None,
        effects: Callable[[Any], object] | None = None,
        sealed: bool = True,
        run_id: str = "simulated",
        **options: Any,
    ) -> None:
        check_arguments(workflow, options, signature(Simulation).parameters)
        _check_world(world, effects, options)
        scripts = read_replies(replies or {}, workflow.prepared())
        silenced = list(models_to_silence(workflow, scripts, options))
        answers = answer if callable(answer) else read_answers(answer or {}, workflow)
        options["scripts"] = {**empty_scripts(scripts, silenced), **(options.get("scripts") or {})}
        options["tools"] = list(options.get("tools", ()))
        outside = partial(StandIns, scripts, silenced, answers)
        self._scenario = Scenario(workflow, input, options, outside, run_id, world, effects, sealed)

    def run(self, seed: int = 0, faults: Iterable[Fault] = ()) -> Trial[Out]:
        """The seed decides every delay, and so every race. The same arguments give the same run."""
        __tracebackhide__ = True
        return play(self._scenario, seed, list(faults))

    def everywhere(self, *kinds: FaultKind, seed: int = 0) -> Iterator[Trial[Out]]:
        """A run for each kind of fault, by default all, at each point."""
        for at in range(1, self.run(seed).points + 1):
            for kind in kinds or FAULT_KINDS:
                yield self.run(seed, [Fault(kind, at)])

    def storm(
        self, seed: int, faults: int = 8, kinds: Sequence[FaultKind] = FAULT_KINDS
    ) -> Trial[Out]:
        """A run with up to this many faults, so that some strike during recovery from others."""
        chance = Random(seed)
        last = self._points + 2 * faults  # Each fault makes the run longer.
        chosen = [Fault(chance.choice(kinds), chance.randint(1, last)) for _ in range(faults)]
        return self.run(seed, chosen)

    @cached_property
    def _points(self) -> int:
        return self.run().points


def _check_world(world: object, effects: object, options: Mapping[str, Any]) -> None:
    if world is not None and not callable(world):
        raise TypeError("`world` makes a fresh fake for each run, so give its class or a function")
    if world and "deps" in options:
        raise TypeError("tools get the `world` as `ctx.deps`, so give it or `deps`, not both")
    if effects and not world:
        raise TypeError("`effects` is a function of the `world`, so give that too")
