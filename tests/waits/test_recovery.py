"""Waits across crashes and restarts."""

from collections import Counter
from contextlib import suppress
from functools import partial
from itertools import count

import pytest

from mas_actors import RunWaiting, StoreError, ToolError
from support.engine_store import faulty
from support.engine_world import (
    World,
    ask,
    attempt,
    call,
    descend,
    each,
    failure_of,
    loop,
    parallel,
    uses,
)
from waits.helpers import GATED, YES, paths_of, pending_after, question, race, receive

EVERY_WAIT = (
    call("Pay", "mail")
    + parallel(
        loop(2, receive("s") + call("Pay", "heard", given='f"{s} {n}"')),
        ask("Gated", "g"),
        each("xy", descend(), "concurrency 2"),
    )
    + attempt(parallel(question("ignored", "expires 1ms"), receive("never", signal="other")))
    + race(question("last") + call("Pay", "end", given="last"), "sleep 1h")
    + "sleep 1ms"
)


async def see_through(engine, workflow, world, run_id):
    """As a patient person would: looks at what is pending, and answers one thing."""
    go_on = partial(engine.run, workflow, "in", run_id=run_id)
    while True:
        try:
            return await go_on()
        except RunWaiting as waiting:
            first, go_on = waiting.pending[0], partial(engine.resume, run_id)
        if first.kind == "resolution":
            was_made = first.args["name"] in world.calls
            how = {"output": {"text": "made"}} if was_made else {"retry": True}
            await engine.resolve(run_id, first.path, **how)
        elif first.signal == "news":
            await engine.signal(run_id, "news", first.path, key=first.path)
        elif first.prompt != "ignored":
            await engine.respond(run_id, YES if first.tool else "yes", first.path)


@pytest.mark.parametrize("when", ["before", "after"])
async def test_a_crash_at_any_commit_repeats_no_question_and_no_effect(flow, db, when):
    workflow = flow(EVERY_WAIT, "outcome", GATED, child=question("q"))
    for commit in count(1):
        world, run_id = World(), f"r{commit}"
        world.replies["Gated"] = [uses("Pay", "gated")]
        async with faulty(db) as store:
            store.crash(when, lambda events, store=store, commit=commit: store.writes >= commit)
            with suppress(StoreError):
                async with world.engine(store) as engine:
                    await see_through(engine, workflow, world, run_id)
            has_crashed, store.has_crashed = store.has_crashed, False
            store.before = store.after = None
            async with world.engine(store) as engine:
                assert await see_through(engine, workflow, world, run_id) == "TMAS2007"
                events = [event async for event in engine.events(run_id)]
        effects = sorted(name for name in world.calls if not name.startswith("Gated"))
        assert effects == ["again[1]/s 1", "again[2]/s 2", "gated", "mail", "yes"], commit
        per_wait = Counter(event.path for event in events if event.kind.startswith("wait."))
        assert list(per_wait.values()) == [2] * 10, commit
        if not has_crashed:
            break
    assert commit > 10


async def test_an_email_and_two_questions_across_restarts(world, flow, db):
    workflow = flow(call("Pay", "email") + question("a") + question("b"), "a + b")
    for name in "ab":
        async with world.engine(db) as engine:
            [asked] = await pending_after(engine.run(workflow, "in", run_id="r"))
            await engine.respond("r", asked.prompt)
        assert asked.prompt == name
    async with world.engine(db) as engine:
        assert await engine.resume("r") == "ab"
        assert await paths_of(engine, "wait.opened") == ["a", "b"]
    assert world.calls == ["email"]


async def test_a_question_that_outlasts_a_retry_is_answered_once(world, flow, store):
    world.on("bad", ToolError("no"))
    child = loop(20, parallel(question("q"), call("Read", "bad")))
    pages = []
    async with world.engine(store) as engine:
        await pending_after(engine.run(flow(descend("retry 1"), child=child), "in", run_id="r"))
        for _ in range(10):
            await engine.respond("r", "yes")
            store.pages_recovered = 0
            await pending_after(engine.resume("r"))
            pages.append(store.pages_recovered)
        answered = await paths_of(engine, "wait.answered")
        assert answered == [f"child/again[{number}]/q" for number in range(1, 11)]
        world.on("bad", ToolError("again"))
        await engine.respond("r", "yes")
        assert (await failure_of(engine.resume("r"))).message == "again"
    assert min(pages[-3:]) <= max(pages[:3])


async def test_an_old_loop_wakes_on_as_few_pages_as_a_new_one(world, flow, store):
    workflow = flow(loop(300, question("q") + call("Put", "put")))
    pages = []
    async with world.engine(store) as engine:
        await pending_after(engine.run(workflow, "in", run_id="r"))
        for _ in range(200):
            await engine.respond("r", "yes")
            store.pages_recovered = 0
            await pending_after(engine.resume("r"))
            pages.append(store.pages_recovered)
    assert 0 < max(pages[-20:]) <= max(pages[:3])
    assert len(world.calls) == 200
