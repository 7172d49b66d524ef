"""Kills a workflow at each point, and judges what its tools then do again.

The engine calls a `read` or `idempotent` tool again whether or not the declaration is true. So the
judge is the test's fake world: what each call changed in it, and how it ends up.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, groupby, pairwise
from typing import Any, TypeVar

from mas_actors.testing.ledger import Call
from mas_actors.testing.replies import name_of
from mas_actors.testing.simulation import Ending, Simulation, check_ending, ended_as
from mas_actors.testing.snapshots import Changes, changes_between, describe, hidden_in, snapshot
from mas_actors.testing.trial import Trial, Violation
from mas_compiler.builder.plain import plain
from mas_compiler.diagnostics import listing
from mas_compiler.workflow import Workflow

In = TypeVar("In")
Out = TypeVar("Out")

REPEATABLE = ("read", "idempotent")


def crash_everywhere(
    workflow: Workflow[In, Out],
    input: In,
    *,
    trust: Iterable[object] = (),
    expect: Ending | None = "completed",
    seed: int = 0,
    **options: Any,
) -> list[Trial[Out]]:
    """A trial for each crash. Fails if an effect repeats, or if one could repeat unseen.

    `trust` has the tools that may be called again although the `world` cannot see what they do.
    `expect` is for the run with no crash. `Simulation` has the options.
    """
    __tracebackhide__ = True
    check_ending(expect)
    simulation = Simulation(workflow, input, **options)
    calm = ended_as(expect, simulation.run(seed))
    if problems := [*_writing_reads(calm), *_out_of_sight(calm, set(map(name_of, trust)))]:
        raise Violation(list(dict.fromkeys(problems)), seed, [], calm.events)
    is_steady = simulation.run(seed).effects == calm.effects
    trials = list(simulation.everywhere("crash before", "crash after", seed=seed))
    reports: dict[str, tuple[str, Trial[Out]]] = {}
    for trial in (calm, *trials):
        for call, problem in chain(_repeats(trial, calm, is_steady), _dirty_failures(trial, calm)):
            reports.setdefault(call.name, (_report(call, problem, trial), trial))
    if reports:
        texts, [first, *_] = zip(*reports.values(), strict=True)
        raise Repeated(list(texts), seed, first.faults, first.events)
    return trials


class Repeated(Violation):
    """Each tool's report says how to repeat it."""

    def __str__(self) -> str:
        return "\n".join(self.broken)


def _report(call: Call, problem: str, trial: Trial[Any]) -> str:
    crash = f"{trial.struck[0].kind} {trial.sites[0]}" if trial.struck else "retry"
    return (
        f"tool `{call.name}` is declared `{call.effect}`, but at `{call.path}` {problem}\n"
        f"  It was called again because of a {crash}.\n"
        f"  To see that run, give `simulate` the same arguments and {trial.replay}"
    )


def _writing_reads(calm: Trial[Any]) -> Iterator[str]:
    for call in {c.name: c for c in calm.calls if c.effect == "read" and c.changes}.values():
        yield (
            f"tool `{call.name}` is declared `read`, so any crash may repeat it, but at "
            f"`{call.path}` it changed the world:\n{describe(call.changes)}\n"
            "  If that is only the fake's bookkeeping, leave it out with `effects=`."
        )


def _out_of_sight(calm: Trial[Any], trusted: Collection[str]) -> Iterator[str]:
    """To see nothing proves nothing, unless the tool is known to work on the world."""
    calls = [c for c in calm.calls if c.effect in REPEATABLE and c.name not in trusted]
    if calls and (hidden := hidden_in(calm.effects)):
        yield (
            f"effects on {listing(hidden)} cannot be seen.\n"
            "  Pass `effects=`, a function that gives the world's state as plain data."
        )
        return
    seen = {call.name for call in calls if call.changes or (call.effect == "read" and call.has_ctx)}
    for call in calls:
        if calm.world is not None and call.name in seen:
            continue
        if calm.world is None:
            lack, remedy = "the test has no world", "Pass `world=`, a fake's class, for `ctx.deps`"
        elif call.effect == "read":
            lack, remedy = "it takes no `ctx`", "Have it read the world through `ctx.deps`"
        else:
            lack, remedy = "it changed nothing in the world", "Have it write to `ctx.deps`"
        yield (
            f"tool `{call.name}` is `{call.effect}`, so a crash repeats it, and its effects cannot "
            f"be seen: {lack}.\n  {remedy}, or vouch for it with `trust=[{call.name!r}]`."
        )


def _repeats(trial: Trial[Any], calm: Trial[Any], is_steady: bool) -> Iterator[tuple[Call, str]]:
    done: dict[str, Call] = {}
    half_done: set[str] = set()
    for call in (call for call in trial.calls if call.effect in REPEATABLE):
        first = done.get(call.path)
        if first and call.changes:
            yield call, f"a second call changed the world again:\n{describe(call.changes)}"
        elif first and (difference := _other_result(first, call)):
            yield call, f"a second call {difference}"
        elif call.path in half_done and (excess := _excess(trial, calm, is_steady)):
            what = "a second call left the world other than a run with no crash does"
            yield call, f"{what}:\n{describe(excess)}"
        if call.ended and not call.error:
            done.setdefault(call.path, call)
        elif call.changes and not call.ended:
            half_done.add(call.path)


def _dirty_failures(trial: Trial[Any], calm: Trial[Any]) -> Iterator[tuple[Call, str]]:
    """An error is taken to mean that nothing happened, even from an effectful tool."""
    usual = Counter(call.path for call in calm.calls if call.error and call.changes)
    for call in (call for call in trial.calls if call.error and call.changes):
        usual[call.path] -= 1
        if usual[call.path] < 0:
            what = f"it changed the world and then raised {call.error!r}, more than once"
            yield call, f"{what}:\n{describe(call.changes)}"


def _other_result(first: Call, again: Call) -> str | None:
    """A read may well see something newer."""
    if again.effect == "read" or not again.ended:
        return None
    if again.error:
        return f"raised {again.error!r}, where the first had succeeded"
    results = (snapshot(plain(call.result), "result") for call in (first, again))
    changes = changes_between(*results)
    return f"gave another result:\n{describe(changes)}" if changes else None


def _excess(trial: Trial[Any], calm: Trial[Any], is_steady: bool) -> Changes:
    """Where ids are random or calls overlap, worlds rightly differ, and only size can tell."""
    is_comparable = is_steady and _writers(trial) == _writers(calm) and not _has_overlaps(calm)
    has_grown = len(trial.effects) > len(calm.effects)
    return changes_between(calm.effects, trial.effects) if is_comparable or has_grown else {}


def _writers(trial: Trial[Any]) -> list[str]:
    return [path for path, _ in groupby(call.path for call in trial.calls if call.changes)]


def _has_overlaps(trial: Trial[Any]) -> bool:
    """Whether a tool was ever called while another was at work."""
    kinds = [event.kind for event in trial.events if event.kind.startswith("tool.")]
    return ("tool.started", "tool.started") in pairwise(kinds)
