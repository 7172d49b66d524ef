"""`loop` and `for`."""

import asyncio
from functools import partial
from itertools import islice

from mas_actors import errors
from mas_actors.actors.outcomes import Failure
from mas_actors.actors.scope import Scope
from mas_actors.actors.strands import Strands
from mas_actors.actors.supervision import Limited
from mas_actors.executor.blocks import performs, run_block
from mas_actors.journal.events import Event
from mas_actors.journal.fingerprints import fingerprint
from mas_compiler.jsontext import encode_json
from mas_compiler.plan.expressions import Frame
from mas_compiler.plan.model import Broke, Continued, EachPlan, LoopPlan, Skipped
from mas_compiler.values import Value

# Iterations that await nothing would otherwise keep timers and other runs from their turn.
YIELD_EVERY = 256

# Larger parameters are stored again only once the journal has grown by about as much.
ALWAYS_STORED = 1000
BYTES_PER_EVENT = 200


@performs(LoopPlan)
async def loop(plan: LoopPlan, scope: Scope, frame: Frame, path: str) -> Value:
    journal = scope.run.journal
    start = journal.latest("loop", path) or journal.add("loop.started", path, {"max": plan.max})
    if start.kind == "loop.completed":
        return plan.check_output(start.data["output"])
    with Limited(scope, path, plan.caps) as inner:
        output = await _iterate(plan, inner, frame, start)
    return _complete(scope, start, output)


async def _iterate(plan: LoopPlan, scope: Scope, frame: Frame, start: Event) -> Value:
    """Enters at the last checkpoint, so an old loop wakes as fast as a new one."""
    journal, path = scope.run.journal, start.path
    if last := journal.latest("iteration", path):
        number, params = last.data["iteration"], plan.check_params(last.data["params"])
        due = _next_checkpoint(last, len(encode_json(params)))
    else:
        number, params = 1, {param.name: param.value(frame) for param in plan.params}
        due = _begin_iteration(scope, start, number, params, 0)
    while True:
        for param in plan.params:
            frame[param.slot] = params[param.name]
        outcome = await run_block(plan.body, scope, frame, f"{path}[{number}]")
        if isinstance(outcome, Broke):
            journal.add("loop.break", path, {"iteration": number})
            return outcome.value
        if not isinstance(outcome, Continued):
            message = "the loop reached the end of its body without `break` or `continue`"
            raise Failure(errors.INVALID, message, f"{path}[{number}]")
        if number >= plan.max:
            message = f"the loop continued past its `max` of {plan.max}; break sooner, or raise it"
            raise Failure(errors.CAP_SPENT, message, path)
        number, params = number + 1, outcome.value
        due = _begin_iteration(scope, start, number, params, due)
        if not number % YIELD_EVERY:
            await journal.breathe()


def _begin_iteration(scope: Scope, start: Event, number: int, params: Value, due: int) -> int:
    """Records the parameters if event `due` has been reached. Returns when they are next due."""
    budget, journal, path = scope.budget, scope.run.journal, start.path
    if due and journal.latest("iteration", f"{path}[{number}]"):
        return due
    scope.cancellation.check()
    budget.permit("iterations", number, path)
    budget.check_trace(path)
    if journal.last_seq < due:
        journal.add("loop.iteration", f"{path}[{number}]", {"iteration": number})
        return due
    scope.sum_up(start)
    checkpoint = journal.add("loop.iteration", path, {"iteration": number, "params": params})
    return _next_checkpoint(checkpoint, budget.keep(params))


def _next_checkpoint(last: Event, size: int) -> int:
    """Storing a growing list at every iteration would take the square of its size."""
    return 0 if size <= ALWAYS_STORED else last.seq + size // BYTES_PER_EVENT


@performs(EachPlan)
async def each(plan: EachPlan, scope: Scope, frame: Frame, path: str) -> Value:
    journal = scope.run.journal
    start = journal.latest("loop", path)
    if start and start.kind == "loop.completed":
        return plan.check_output(start.data["output"])
    scope.budget.check_trace(path)
    if journal.is_far_ahead:
        await journal.sync()
    items = plan.over(frame)
    if len(items) > plan.max:
        message = f"the list has {len(items)} items, and the `max` of this `for` is {plan.max}"
        raise Failure(errors.CAP_SPENT, message, path)
    with Limited(scope, path, plan.caps) as inner:
        inner.budget.permit("fan_out", len(items), path)
        inner.budget.permit("iterations", len(items), path)
        if start is None:
            data = {"items": len(items), "digest": fingerprint(items)}
            start = journal.add("loop.started", path, data)
        results = await _each_item(plan, items, inner, frame, path)
    return _complete(scope, start, [item for item in results if not isinstance(item, Skipped)])


async def _each_item(
    plan: EachPlan, items: list[Value], scope: Scope, frame: Frame, path: str
) -> list[Value]:
    """An item that waits keeps its place, so no more than `concurrency` are ever unfinished."""
    results: list[Value] = [None] * len(items)
    unstarted = iter(range(len(items)))
    # What a fork reuses awaits nothing, so all its strands would have their turns in one go.
    stride = max(1, YIELD_EVERY // plan.concurrency) if scope.run.fork else YIELD_EVERY

    async def work_through(scope: Scope, frame: Frame, in_hand: list[int]) -> None:
        """An item stays in hand until it has finished, so this can be called again."""
        while in_hand:
            [index] = in_hand
            scope.cancellation.check()
            frame[plan.item_slot] = items[index]
            results[index] = await run_block(plan.body, scope, frame, f"{path}[{index}]")
            in_hand[:] = islice(unstarted, 1)
            if not (index + 1) % stride:
                await scope.run.journal.breathe()

    if plan.concurrency == 1:
        await work_through(scope, frame, list(islice(unstarted, 1)))
        return results
    async with Strands(scope) as strands:
        for index in list(islice(unstarted, plan.concurrency)):
            strands.start(partial(work_through, strands.scope, frame.copy(), [index]))
            if not (index + 1) % YIELD_EVERY:
                await asyncio.sleep(0)
    return results


def _complete(scope: Scope, start: Event, output: Value) -> Value:
    scope.sum_up(start)
    scope.run.journal.add("loop.completed", start.path, {"output": output})
    scope.budget.keep(output)
    return output
