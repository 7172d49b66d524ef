"""Set `MAS_EXAMPLES` to fork more generated workflows than the suite does."""

import os
from contextlib import suppress

import pytest

from generated import simulated
from mas_actors import Engine, RunFailed, RunWaiting, Workflow

EXAMPLES = 2 * int(os.environ.get("MAS_EXAMPLES", "25"))
CALLS = ("tool.started", "model.requested")


async def see_through(engine, handle):
    """Refuses whatever only a fork asks."""
    while True:
        try:
            with suppress(RunFailed):
                await handle.result(through_waits=False)
            return await engine.show(handle.id)
        except RunWaiting as waiting:
            asked = waiting.pending[0]
        if asked.kind == "resolution":
            await engine.cancel(handle.id)
        elif asked.kind == "timer" or asked.signal == simulated.world.NEVER_SENT:
            continue
        elif asked.kind == "signal":
            await engine.signal(handle.id, "news", simulated.world.SIGNALLED)
        else:
            answer = {"approved": False} if asked.reason else simulated.answer(asked)
            await engine.respond(handle.id, answer, asked.path)


async def completed_writes(engine, run_id):
    """Without those that went on under the key of a call that the source left unfinished."""
    writes, continued, completed = {}, set(), set()
    async for event in engine.events(run_id):
        if event.kind == "tool.started" and event.data["effect"] != "read":
            writes[event.path] = event.data["tool"], event.data["args"]["input"]
        elif event.kind == "tool.continued":
            continued.add(event.path)
        elif event.kind == "tool.completed":
            completed.add(event.path)
    return {writes[path] for path in writes.keys() & completed - continued}


@pytest.fixture
async def engine(db):
    async with Engine(db, tools=simulated.TOOLS, providers={"Host": simulated.Model()}) as engine:
        yield engine


async def test_a_fork_ends_as_its_source_did_and_never_repeats_a_write_unasked(engine):
    free = 0
    for number in range(EXAMPLES):
        case = simulated.Case(number)
        handle = await engine.start(Workflow.from_ir(case.document), case.input, keep=False)
        source = await see_through(engine, handle)
        if source.pending:
            continue
        made = await completed_writes(engine, source.id)
        paths = [attempt.path for attempt in source.attempts]
        edits = [{}, {"only_failed": True}, {"input": (case.input + 1) % 12}]
        for edit in edits + [{"from_path": path} for path in paths[len(paths) // 2 :][:1]]:
            fork = await see_through(engine, await engine.fork(source.id, keep=False, **edit))
            assert not fork.error or fork.error.code != "TMAS2000", (number, edit)
            assert not made & await completed_writes(engine, fork.id), (number, edit)
            if "only_failed" in edit and not fork.pending:
                again = await see_through(engine, await engine.fork(fork.id, keep=False, **edit))
                made_by_both = made | await completed_writes(engine, fork.id)
                assert not made_by_both & await completed_writes(engine, again.id), number
            if not edit and await is_predictable(engine, source):
                calls = [e async for e in engine.events(fork.id) if e.kind in CALLS]
                assert (fork.output, calls) == (source.output, []), number
                free += bool(fork.spend.saved)
    assert free > EXAMPLES / 5


async def is_predictable(engine, run):
    """A fork may get further in a branch that was cut short, and replays no retry into a cap."""
    failures = [e.data async for e in engine.events(run.id) if e.kind == "failure.caught"]
    is_whole = all(attempt.status != "aborted" for attempt in run.attempts)
    return run.status == "completed" and is_whole and "TMAS2009" not in str(failures)
