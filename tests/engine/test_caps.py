"""Caps: where they hold, who can catch them, and topping them up."""

import asyncio
import time
from contextlib import suppress

import pytest

from mas_actors import RunFailed
from support.engine_store import Crash, faulty
from support.engine_world import (
    World,
    ask,
    attempt,
    call,
    committed,
    descend,
    each,
    failure_of,
    forever,
    loop,
    parallel,
    uses,
)

THREE_READS = each("abc", call("Read", "read", given="item"))
THREE_TALKS = each("abc", ask("Talker", "talker"))


def limits(cap):
    return f"limits {{ {cap} }}"


def placed(scope, cap, work, flow, wrap=str):
    """`work` under a cap that is declared on that kind of scope."""
    if scope == "run":
        return flow(limits(cap) + wrap(work))
    if scope == "loop":
        return flow(wrap(loop(1, work, limits(cap))))
    if scope == "step":
        return flow(wrap(descend(limits(cap))), child=work)
    return flow(wrap(descend()), child=limits(cap) + work)


@pytest.mark.parametrize("scope", ["run", "loop", "step", "child"])
@pytest.mark.parametrize(
    ("cap", "work", "made"),
    [
        ("tool_calls", THREE_READS, 2),
        ("model_calls", THREE_TALKS, 2),
        ("activations", THREE_READS, 2),
        ("fan_out", THREE_READS, 0),
        ("iterations", THREE_READS, 0),
    ],
    ids=lambda value: str(value)[:11],
)
async def test_a_cap_holds_and_a_top_up_keeps_paid_work(
    engine, world, flow, scope, cap, work, made
):
    workflow = placed(scope, f"{cap} 2", work, flow)
    for operation in (engine.run(workflow, "", run_id="r"), engine.resume("r")):
        failure = await failure_of(operation)
        assert (failure.code, len(world.calls)) == ("TMAS2009", made)
        assert f"--limit {cap}=" in failure.message
    assert await engine.resume("r", limits={cap: 3}) == "done"
    assert len(world.calls) == 3


@pytest.mark.parametrize("scope", ["run", "loop", "step", "child"])
async def test_time_ends_a_call_and_is_kept_until_topped_up(engine, world, db, flow, scope):
    world.on("a", forever)
    workflow = placed(scope, "time 30ms", call("Read", "a"), flow)
    assert "`time`" in (await failure_of(engine.run(workflow, "", run_id="r"))).message
    calls = list(world.calls)
    assert "`time`" in (await failure_of(engine.resume("r"))).message
    assert world.calls == calls
    async with World().engine(db) as second:
        assert await second.resume("r", limits={"time": "1m"}) == "done"


async def test_a_late_result_does_not_pass_though_it_blocked_the_timer(engine, world, flow):
    world.on("b", lambda: time.sleep(0.35))
    workflow = flow(limits("time 300ms") + call("Read", "a") + call("Read", "b"))
    assert "`time`" in (await failure_of(engine.run(workflow, ""))).message


@pytest.mark.parametrize("scope", ["loop", "step", "child"])
async def test_an_inner_cap_can_be_caught_from_outside(engine, flow, scope):
    def caught(work):
        return f'try {{ {work} }} catch err {{ fail "caught" }}'

    workflow = placed(scope, "tool_calls 2", THREE_READS, flow, caught)
    assert (await failure_of(engine.run(workflow, ""))).message == "caught"


@pytest.mark.parametrize("scope", ["run", "loop", "step", "child"])
async def test_an_enclosing_cap_cannot_be_caught(engine, flow, scope):
    workflow = placed(scope, "tool_calls 2", attempt(THREE_READS), flow)
    assert (await failure_of(engine.run(workflow, ""))).code == "TMAS2009"


@pytest.mark.parametrize(
    ("cap", "requests"),
    [
        ("", 10),
        ("model_calls 3", 3),
        ("tool_calls 3", 4),
        ("tool_rounds 3", 4),
        ("context_chars 9", 0),
    ],
)
async def test_an_agent_stops_at_its_cap(engine, world, flow, cap, requests):
    world.replies["Own"] = [uses("Read", "a")] * 12
    own = f"""agent Own {{ provider Model model "m" output String tools {{ allow Read }}
        {cap and limits(cap)} }}"""
    failure = await failure_of(engine.run(flow(ask("Own", "own"), "own", own), "", run_id="r"))
    assert (failure.code, len(world.requests)) == ("TMAS2009", requests)
    more = {cap.partition(" ")[0] or "model_calls": 10**5}
    with suppress(RunFailed):
        await engine.resume("r", limits=more)
    assert await engine.resume("r", limits={"model_calls": 13}) == "answer"
    assert (len(world.requests), world.calls.count("a")) == (13, 12)


async def test_retries_are_counted(engine, world, flow):
    world.on("a", *[ValueError("no")] * 3)
    workflow = flow(call("Read", "a", "retry 5 " + limits("tool_calls 2")))
    assert (await failure_of(engine.run(workflow, ""))).code == "TMAS2009"
    assert world.calls == ["a", "a"]


async def test_trace_bytes_stops_what_follows_and_keeps_the_result(engine, world, flow):
    world.on("a", lambda: {"text": "x" * 2000})
    workflow = flow(limits("trace_bytes 1000") + call("Pay", "a") + call("Pay", "b"))
    assert "trace_bytes" in (await failure_of(engine.run(workflow, "", run_id="r"))).message
    assert world.calls == ["a"]
    await engine.resume("r", limits={"trace_bytes": 10_000})
    assert world.calls == ["a", "b"]


async def test_concurrency_holds_across_branches(engine, world, flow):
    world.on("a", world.after("f"))
    body = each("abcdef", call("Put", "put", given="item"), "concurrency 6")
    for name in "bcdef":
        world.on(name, lambda: asyncio.sleep(0.005))
    await engine.run(flow(limits("concurrency 2") + body), "")
    assert world.most_in_flight == 2


async def test_a_default_rises_to_an_inner_cap_but_not_past_the_host(engine, world, db, flow):
    workflow = flow(loop(120, ask("Talker", "talker"), limits("model_calls 120")))
    assert await engine.run(workflow, "") == "done"
    async with world.engine(db, limits={"model_calls": 2}) as host:
        await failure_of(host.run(workflow, "", run_id="r"))
        assert "host's" in (await failure_of(host.resume("r", limits={"model_calls": 500}))).message
    assert len(world.requests) == 122


@pytest.mark.parametrize("crashes", [False, True])
async def test_200_branches_make_no_more_than_50_requests(engine, world, db, flow, crashes):
    branches = each([str(n) for n in range(200)], ask("Talker", "talker"), "concurrency 200")
    workflow = flow(limits("model_calls 50") + branches)
    if crashes:
        async with faulty(db) as store, world.engine(store) as first:
            store.crash("before", lambda _: len(world.requests) > 20)
            with pytest.raises(Crash):
                await first.run(workflow, "", run_id="r")
    assert (await failure_of(engine.run(workflow, "", run_id="r"))).code == "TMAS2009"
    assert len(world.requests) <= (await engine.show("r")).spend.model_calls == 50
    await engine.resume("r", limits={"model_calls": 250})
    assert crashes or len(world.requests) == 200


async def test_a_result_is_committed_while_its_branch_waits_at_a_cap(engine, world, flow):
    gate = world.hold("slow")
    world.on("a", world.after("slow"))
    branches = parallel(call("Put", "slow"), call("Pay", "a") + call("Pay", "b"))
    handle = await engine.start(flow(limits("tool_calls 2") + branches), "", run_id="r")
    await asyncio.wait_for(committed(engine, "tool.completed", "a"), 10)
    gate.set()
    assert (await failure_of(handle.result())).path == "b"


async def test_the_journal_grows_with_the_turns_and_holds_the_prompt_once(world, db, flow):
    own = f"""agent Own {{ provider Model model "m" output String tools {{ allow Read }}
        {limits("model_calls 201 tool_calls 200")} }}"""
    workflow = flow(ask("Own", "own", "context { input }"), "own", own)
    for turns in (100, 200):
        world.replies["Own"] = [uses("Read", "a")] * turns
        world.on("a", *[lambda: {"text": "r" * 5000}] * turns)
        async with faulty(db) as store, world.engine(store) as engine:
            await engine.run(workflow, "p" * 200_000)
        assert 5000 < (store.bytes_written - 200_000) / turns < 6800
