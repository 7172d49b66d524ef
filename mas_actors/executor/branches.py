"""Nodes that choose, compute or catch."""

from functools import partial

from mas_actors import errors
from mas_actors.actors.outcomes import Failure
from mas_actors.actors.scope import Scope
from mas_actors.actors.strands import Strands
from mas_actors.actors.supervision import can_catch, check_nothing_unresolved
from mas_actors.executor.blocks import performs, run_block
from mas_compiler.plan.expressions import Frame
from mas_compiler.plan.model import FailPlan, LetPlan, SelectPlan, SwitchPlan, TryPlan
from mas_compiler.values import Value


@performs(LetPlan)
async def let(plan: LetPlan, scope: Scope, frame: Frame, path: str) -> Value:
    return plan.value(frame)


@performs(FailPlan)
async def fail(plan: FailPlan, scope: Scope, frame: Frame, path: str) -> Value:
    raise Failure(errors.FAILED_ON_PURPOSE, plan.message(frame), path)


@performs(SwitchPlan)
async def switch(plan: SwitchPlan, scope: Scope, frame: Frame, path: str) -> Value:
    case = 0
    for guard in plan.guards:
        if guard(frame):
            break
        case += 1
    note_choice(scope, path, [case])
    return await run_block(plan.blocks[case], scope, frame, path)


@performs(SelectPlan)
async def select(plan: SelectPlan, scope: Scope, frame: Frame, path: str) -> Value:
    async def run_case(case: int) -> None:
        results[case] = await run_block(plan.blocks[case], strands.scope, frame, f"{path}[{case}]")

    cases = [case for case, guard in enumerate(plan.guards) if guard(frame)] or [len(plan.guards)]
    scope.budget.permit("fan_out", len(cases), path)
    note_choice(scope, path, cases)
    results = dict.fromkeys(cases)
    async with Strands(scope) as strands:
        for case in cases:
            strands.start(partial(run_case, case))
    return list(results.values())


def note_choice(scope: Scope, path: str, cases: list[int]) -> None:
    """Cases count from 0, and the default comes last. A race run again may end otherwise."""
    journal = scope.run.journal
    last = journal.latest("branch", path)
    if not last or last.data["cases"] != cases:
        journal.add("branch.selected", path, {"cases": cases})


@performs(TryPlan)
async def try_(plan: TryPlan, scope: Scope, frame: Frame, path: str) -> Value:
    """Which of several failures came first depends on timing, so the one caught is recorded."""
    journal = scope.run.journal
    caught = journal.latest("failure", path)
    if caught is None:
        try:
            return await run_block(plan.body, scope, frame, path)
        except Failure as failure:
            if not can_catch(scope, failure):
                raise
            check_nothing_unresolved(scope, path)
            scope.cancellation.check()
            scope.run.inbox.withdraw(path)
            caught = journal.add("failure.caught", path, {"error": failure.to_json()})
    frame[plan.error_slot] = caught.data["error"]
    return await run_block(plan.handler, scope, frame, f"{path}[catch]")
