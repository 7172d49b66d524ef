"""Runs today's workflow on what a stored run was told."""

from collections.abc import Iterable, Iterator
from functools import partial
from inspect import signature
from itertools import islice
from typing import Any, TypeVar

from mas_actors.fork.recording import Recording
from mas_actors.testing.replies import name_of
from mas_actors.testing.scenario import Scenario, check_arguments
from mas_actors.testing.simulation import Ending, check_ending, ended_as
from mas_actors.testing.stage import play
from mas_actors.testing.stored import Location, StoredRun, from_database, from_file
from mas_actors.testing.trial import Trial, Violation
from mas_actors.testing.tries import tries_in
from mas_actors.testing.understudy import Understudy
from mas_compiler.builder.tools import Tool
from mas_compiler.diagnostics import listing
from mas_compiler.workflow import Workflow

Out = TypeVar("Out")

MOST_LISTED = 10


def replay(
    workflow: Workflow[Any, Out],
    source: Location,
    run_id: str | None = None,
    *,
    expect: Ending | None = None,
    ignore: Iterable[object] = (),
    **options: Any,
) -> Trial[Out]:
    """Fails where the workflow asks for anything but what the stored run did.

    source:  a file from `export_run`, or with a `run_id`, a database
    expect:  how it must end, if not as the stored run did
    ignore:  tools and agents that get the stored outcomes whatever they are asked
    options: the engine's, such as `adapters`
    """
    __tracebackhide__ = True
    check_arguments(workflow, options, signature(replay).parameters)
    check_ending(expect)
    stored = from_file(source) if run_id is None else from_database(source, run_id)
    outside = partial(Understudy, stored, workflow.prepared(), set(map(name_of, ignore)))
    options["tools"] = _with_placeholders(workflow, list(options.get("tools", ())))
    options["scripts"] = {agent.name: [] for agent in workflow.plan.agents}
    scenario = Scenario(workflow, stored.input, options, outside, stored.id, has_delays=False)
    trial = play(scenario, seed=0, faults=[])
    if trial.run.error:  # A new error says more than the calls that it prevented.
        ended_as(expect or stored.status, trial)
    if difference := (not expect and _other_failure(stored, trial)) or _left_out(stored, trial):
        raise Violation([difference], 0, [], trial.events)
    return ended_as(expect or stored.status, trial)


def _with_placeholders(workflow: Workflow[Any, Any], given: list[Any]) -> list[Any]:
    """None is called. Real ones that are at hand stay, as their classes check arguments."""
    unbound = workflow.plan.tools.keys() - workflow.python.tools.keys() - set(map(name_of, given))
    return given + [Tool(_placeholder, name=name) for name in unbound]


def _placeholder(**arguments: Any) -> Any:
    raise AssertionError("a replay calls no tool")


def _other_failure(stored: StoredRun, trial: Trial[Any]) -> str | None:
    then, now = stored.error, trial.run.error
    if not (then and now) or (then.code, then.path) == (now.code, now.path):
        return None
    return (
        f"run {stored.id} failed at `{then.path}`: [{then.code}] {then.message}\n"
        f"and the workflow now fails at `{now.path}`: [{now.code}] {now.message}"
    )


def _left_out(stored: StoredRun, trial: Trial[Any]) -> str | None:
    if paths := list(islice(_paths_left_out(stored, trial), MOST_LISTED)):
        return f"the workflow no longer does what run {stored.id} did at {listing(paths)}"
    return None


def _paths_left_out(stored: StoredRun, trial: Trial[Any]) -> Iterator[str]:
    now = Recording()
    for event in trial.events:
        now.add(event)
    tries = tries_in(stored.events)
    for key, call in stored.recording().calls.items():
        if call.sort == "wait":
            was_needed = call.opening.data["kind"] != "approval" and "value" in call.ending.data
        else:
            was_needed = call.sort != "memory" and not tries[call.path][-1].was_cut_off
        if was_needed and key not in now.calls:
            yield call.path
