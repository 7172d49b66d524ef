"""`ask`, `receive`, `sleep` and `race`. None of them holds a task while it waits."""

from mas_actors import errors
from mas_actors.actors.inbox import Question
from mas_actors.actors.outcomes import Failure, Parked
from mas_actors.actors.scope import Scope
from mas_actors.executor.blocks import performs, run_block
from mas_actors.executor.branches import note_choice
from mas_actors.journal.events import Event
from mas_compiler.plan.expressions import Frame
from mas_compiler.plan.model import RacePlan, WaitPlan
from mas_compiler.values import Value


@performs(WaitPlan)
async def wait(plan: WaitPlan, scope: Scope, frame: Frame, path: str) -> Value:
    _, ending = _first_to_end({path: plan}, scope, frame)
    if ending.kind == "wait.answered":
        return plan.check(ending.data["value"])
    if plan.kind == "timer":
        return None
    raise Failure(errors.BAD_RESPONSE, f"the wait for {plan.kind} expired", path)


@performs(RacePlan)
async def race(plan: RacePlan, scope: Scope, frame: Frame, path: str) -> Value:
    """The winning branch then runs whole, and finds that its own wait has ended."""
    waits = {f"{path}[{n}]/{name}": first for n, (name, first) in enumerate(plan.waits)}
    winner, _ = _first_to_end(waits, scope, frame)
    note_choice(scope, path, [winner])
    return await run_block(plan.blocks[winner], scope, frame, f"{path}[{winner}]")


def _first_to_end(waits: dict[str, WaitPlan], scope: Scope, frame: Frame) -> tuple[int, Event]:
    """Raises `Parked` until one has. A retry or a resume asks again what had expired."""
    is_open = False
    for number, (path, plan) in enumerate(waits.items()):
        last = scope.run.journal.latest("wait", path)
        if last is None:
            continue
        still_counts = plan.kind == "timer" or last.seq > scope.forgiven
        if last.kind == "wait.answered" or (last.kind == "wait.expired" and still_counts):
            return number, last
        is_open |= last.kind == "wait.opened"
    if not is_open:
        scope.cancellation.check()
        questions = {
            path: Question(plan.kind, plan.shown(frame), plan.form, plan.seconds)
            for path, plan in waits.items()
        }
        if scope.run.fork and scope.run.fork.reuse_answer(scope, questions):
            return _first_to_end(waits, scope, frame)
        scope.run.inbox.open(questions)
    raise Parked
