"""Control flow at run time."""

import asyncio
import threading

import pytest

from mas_actors import ModelReply, ToolCall, ToolError, tool
from support.engine_world import (
    ask,
    attempt,
    call,
    descend,
    each,
    failure_of,
    forever,
    loop,
    parallel,
    uses,
)


async def test_the_first_failure_cancels_and_awaits_its_siblings(engine, world, flow):
    cleaned = []

    async def slow_to_stop():
        try:
            await forever()
        finally:
            await asyncio.sleep(0)
            cleaned.append(True)

    world.on("a", slow_to_stop)
    world.on("b", world.after("a", ValueError("broken")))
    workflow = flow(parallel(call("Put", "a") + call("Pay", "later"), call("Read", "b")))
    assert (await failure_of(engine.run(workflow, "", run_id="r"))).path == "b"
    assert (cleaned, sorted(world.calls)) == ([True], ["a", "b"])
    assert await engine.resume("r") == "done"


async def test_for_keeps_order_within_its_concurrency(engine, world, flow):
    world.on("a", world.after("e"))
    body = each(
        "abcde", call("Put", "put", given="item"), "concurrency 2", 'put.text when item != "c"'
    )
    assert await engine.run(flow(body, 'join(items, "")'), "") == "ABDE"
    assert world.most_in_flight == 2


async def test_for_goes_one_at_a_time_and_stops_at_a_failure(engine, world, flow):
    world.on("b", ToolError("no"))
    await failure_of(engine.run(flow(each("abc", call("Pay", "pay", given="item"))), ""))
    assert (world.calls, world.most_in_flight) == (["a", "b"], 1)


async def test_a_list_past_max_starts_no_item(engine, world, flow):
    body = each("abc", call("Pay", "pay", given="item")).replace("max 3", "max 2")
    assert (await failure_of(engine.run(flow(body), ""))).code == "TMAS2009"
    assert world.calls == []


async def test_a_loop_fails_when_it_continues_past_max(engine, world, flow):
    body = loop(3, call("Read", "a")).replace("max 3", "max 2")
    assert (await failure_of(engine.run(flow(body), ""))).code == "TMAS2009"
    assert world.calls == ["a", "a"]


async def test_a_loop_that_calls_nothing_can_be_cancelled(engine, flow):
    handle = await engine.start(flow(loop(10**9, "")), "")
    await handle.cancel()
    assert (await failure_of(handle.result())).code == "TMAS2010"


async def test_catch_sees_the_failure_and_may_fail_itself(engine, flow):
    body = 'try { if input == "" { fail "inner" } } catch err { fail f"{err.code} {err.message}" }'
    workflow = flow(body)
    assert (await failure_of(engine.run(workflow, ""))).message == "TMAS2012 inner"
    assert await engine.run(workflow, "fine") == "done"


async def test_retries_share_a_key_and_run_out(engine, world, flow):
    world.on("a", forever, ValueError("second"), ValueError("third"))
    failure = await failure_of(engine.run(flow(call("Put", "a", "retry 2 timeout 50ms")), ""))
    assert "third" in failure.message
    assert [ctx.attempt for ctx in world.contexts["a"]] == [1, 2, 3]
    assert len({ctx.idempotency_key for ctx in world.contexts["a"]}) == 1


async def test_a_retried_step_keeps_its_recorded_calls(engine, world, flow):
    world.on("b", ValueError("once"))
    await engine.run(flow(descend("retry 1"), child=call("Put", "a") + call("Put", "b")), "")
    assert world.calls == ["a", "b", "b"]


@pytest.mark.parametrize(
    ("step", "held"),
    [(call("Read", "a", "timeout 20ms"), "a"), (ask("Talker", "a", "timeout 20ms"), "Talker[1]")],
)
async def test_a_timeout_can_be_caught(engine, world, flow, step, held):
    world.on(held, forever)
    assert await engine.run(flow(attempt(step), "outcome"), "") == "TMAS2011"
    assert world.in_flight == 0


DELEGATING = """
schema Task { name: String }
agent Helper { provider Model model "m" input Task output String tools { allow Pay } }
agent Boss { provider Model model "m" output String tools { allow agent Helper } }
agent Chief { provider Model model "m" output String tools { allow workflow Child.Main } }
"""


async def test_a_delegate_works_on_the_same_budget_with_no_slot_held(engine, world, flow):
    world.replies = {"Boss": [uses("Helper", "task")], "Helper": [uses("Pay", "a")]}
    body = "limits { concurrency 1 }" + parallel(ask("Boss", "boss"), call("Read", "b"))
    await engine.run(flow(body, declarations=DELEGATING, child=""), "", run_id="r")
    assert [result.content for result in world.results_seen()] == ['"answer"']
    spend = (await engine.show("r")).spend
    assert (spend.model_calls, spend.tool_calls, world.most_in_flight) == (4, 3, 1)


async def test_a_model_cannot_repeat_a_workflow_that_failed_midway(engine, world, flow):
    world.replies["Chief"] = [ModelReply(tool_calls=(ToolCall("Main", '{"input": ""}'),))] * 2
    world.on("b", ToolError("no"))
    child = call("Pay", "a") + call("Pay", "b")
    workflow = flow(ask("Chief", "chief"), declarations=DELEGATING, child=child)
    assert (await failure_of(engine.run(workflow, ""))).path == "chief/turn[1]/call[1]/b"
    assert world.calls == ["Chief[1]", "a", "b"]


async def test_sync_tools_run_side_by_side_and_leave_the_loop_free(world, db, flow):
    together = threading.Barrier(5, timeout=30)

    @tool(name="Read")
    def read(name: str):
        together.wait()
        return {"text": name}

    async with world.engine(db, replace=[read]) as engine:
        handle = await engine.start(flow(parallel(*(call("Read", n) for n in "abcd"))), "")
        await asyncio.to_thread(together.wait)
        assert await handle.result() == "done"
