"""Roundabout ways in which an effect could be repeated, or made for the wrong caller."""

import asyncio
import threading

import pytest

from mas_actors import Engine, sleep, tool, workflow
from support.engine_store import Crash, faulty
from support.engine_world import attempt, call, descend, failure_of

PAY_AGAIN = call("Pay", "again", given='"a"')


@pytest.mark.parametrize(
    ("step", "code"),
    [
        (call("Pay", "a", "limits { time 200ms }"), "TMAS2009"),
        (descend("timeout 200ms"), "TMAS2011"),
    ],
)
async def test_no_catch_follows_an_effect_that_succeeded_late(world, db, flow, step, code):
    world.outlast("a")
    program = flow(attempt(step, PAY_AGAIN), child=call("Pay", "a"))
    async with world.engine(db, grace=30) as engine:
        assert (await failure_of(engine.run(program, ""))).code == code
    assert world.calls == ["a"]


async def test_nor_does_one_after_a_crash(world, db, flow):
    world.outlast("a")
    later = call("Put", "b", "limits { time 1ms }")
    step = f"loop l {{ output Int max 1 limits {{ time 200ms }} {call('Pay', 'a')} {later} "
    program = flow(attempt(step + "break 1 save as n }", PAY_AGAIN))
    async with faulty(db) as store, world.engine(store, grace=30) as engine:
        store.crash_after("tool.completed", "try-1/l[1]/a")
        with pytest.raises(Crash):
            await engine.run(program, "", run_id="r")
    async with world.engine(db) as engine:
        assert (await failure_of(engine.resume("r"))).code == "TMAS2009"
    assert world.calls == ["a"]


async def in_two_threads(work):
    await asyncio.gather(asyncio.to_thread(work), asyncio.to_thread(work))


async def with_its_own_error(work):
    try:
        await asyncio.to_thread(work)
    except asyncio.CancelledError as error:
        raise ConnectionError("cut off") from error


@pytest.mark.parametrize("hand_over", [asyncio.to_thread, in_two_threads, with_its_own_error])
async def test_a_retry_is_refused_while_a_coroutines_thread_may_be_running(
    engine, world, flow, hand_over
):
    release = threading.Event()
    world.on("a", lambda: hand_over(release.wait))
    try:
        await failure_of(engine.run(flow(call("Pay", "a", "timeout 50ms")), "", run_id="r"))
        assert "still be running" in (await failure_of(engine.resolve("r", retry=True))).message
    finally:
        release.set()


async def test_whatever_an_effectful_tool_raises_makes_it_uncertain(engine, world, flow):
    world.on("a", BaseExceptionGroup("odd", [asyncio.CancelledError()]))
    assert (await failure_of(engine.run(flow(call("Pay", "a")), ""))).code == "TMAS2006"


async def test_a_run_wakes_with_the_functions_that_it_was_started_with(db):
    def payout_for(tenant):
        @tool
        async def pay(customer: str) -> str:
            return f"{tenant} paid {customer}"

        @workflow
        def payout(customer: str) -> str:
            sleep("50ms")
            return pay(customer)

        return payout

    async with Engine(db) as engine:
        handles = [await engine.start(payout_for(tenant), tenant.lower()) for tenant in "AB"]
        assert [await handle.result() for handle in handles] == ["A paid a", "B paid b"]
