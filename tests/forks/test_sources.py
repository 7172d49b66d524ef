"""Which runs can be forked, and a fork's life as a run."""

from contextlib import suppress
from itertools import count

import pytest

from mas_actors import REDACTED, Engine, Refused, RunFailed, RunWaiting, tool, workflow
from support.engine_store import Crash, faulty
from support.engine_world import ask, call, descend, each, loop, uses


@pytest.fixture
def db(either_db):
    return either_db


async def refusal(awaitable):
    with pytest.raises(Refused) as refused:
        await awaitable
    return str(refused.value)


async def test_what_cannot_be_forked_is_refused_and_nothing_is_stored(engine, world, flow, source):
    await source(flow('step q { ask Bool { prompt "Go?" } save as q }' + call("Pay", "pay")))
    assert "[TMAS2003] run r is waiting_for_input" in await refusal(engine.fork("r"))
    await engine.respond("r", True)
    world.on("pay", ConnectionError())
    with pytest.raises(RunFailed):
        await engine.resume("r")
    assert "[TMAS2006] run r has uncertain calls" in await refusal(engine.fork("r"))
    await engine.resolve("r", retry=True)
    assert "did you mean `pay`" in await refusal(engine.fork("r", from_path="payy"))
    assert "`path` must be" in await refusal(engine.fork("r", from_path=""))
    assert "input of workflow `Main`" in await refusal(engine.fork("r", input=7))
    assert "[TMAS2002]" in await refusal(engine.fork("nobody"))
    assert [run.id for run in await engine.runs()] == ["r"]
    await engine.prune("0s")
    assert "[TMAS2008]" in await refusal(engine.fork("r"))


async def test_from_takes_the_end_of_a_path_if_that_is_enough(engine, flow, source, fork):
    await source(flow(descend() + loop(2, call("Read", "look")), child=call("Read", "inner")))
    assert (await fork(from_path="inner")).calls == ["inner", "look", "look"]
    assert (await fork(from_path="again[2]")).calls == ["look"]
    assert "`again[1]/look`, `again[2]/look`" in await refusal(engine.fork("r", from_path="look"))


async def test_an_id_names_one_fork(engine, world, flow, source, fork):
    await source(flow(ask("Talker", "t"), "t"))
    for calls in (["Talker[1]"], []):
        forked = await fork(run_id="f", from_path="t")
        assert (forked.outcome, forked.calls) == ("answer", calls)
    for other in ({}, {"from_path": "t", "workflow": flow("")}, {"from_path": "t", "input": "x"}):
        assert "[TMAS2001]" in await refusal(engine.fork("r", run_id="f", **other))
    assert "[TMAS2001]" in await refusal(engine.fork("r", run_id="r"))


async def test_erasing_a_customer_reaches_the_forks_of_their_runs(engine, flow, source, fork):
    await source(flow(call("Read", "x")), labels={"customer": "c1"})
    assert "keeps its source's" in await refusal(engine.fork("r", labels={"customer": "c2"}))
    await fork(labels={"try": "1"})
    assert (await engine.erase({"customer": "c1"})).erased == 2


async def test_redaction_hides_fingerprints_and_changes_nothing_that_is_reused(db, world, flow):
    body = call("Read", "x") + ask("Talker", "t", "context { x }")
    async with world.engine(db, redact=lambda name, value: REDACTED) as engine:
        await engine.run(flow(body, "x.text + t"), "", run_id="r")
        handle = await engine.fork("r")
        assert (await handle.result(), len(world.calls)) == ("Xanswer", 2)
        shown = str([event.data async for event in handle.events()])
    assert "digest" not in shown
    assert "answer" not in shown


async def test_a_python_workflows_functions_go_only_to_whoever_has_them(db):
    @tool(effect="read")
    def shout(text: str) -> str:
        return text.upper()

    @workflow
    def echo(text: str) -> str:
        return shout(text)

    async with Engine(db) as engine:
        await engine.run(echo, "a", run_id="r")
        assert "shout" in await refusal(engine.fork("r"))
        assert await (await engine.fork("r", workflow=echo, input="b")).result() == "B"
    async with Engine(db, workflows=[echo]) as engine:
        assert await (await engine.fork("r", input="c")).result() == "C"


@pytest.mark.parametrize("when", ["before", "after"])
async def test_a_fork_that_crashes_takes_each_call_once_and_repeats_no_write(db, world, flow, when):
    def written(last):
        same = call("Pay", "pay", given='"same"') + call("Put", "put", given=f'f"{last}{{n}}"')
        body = loop(2, same) + descend() + ask("Payer", "payer") + each("xy", ask("Talker", "t"))
        return flow(body + call("Pay", "extra", given='"same"') * last, child=call("Pay", "inner"))

    world.replies["Payer"] = [uses("Pay", "a")]
    async with world.engine(db) as engine:
        await engine.run(written(0), "", run_id="r")
    edited = written(1)
    for fatal in count(1):
        world.calls.clear()
        asked = set()
        async with faulty(db) as store, world.engine(store) as engine:
            store.crash(when, lambda _, fatal=fatal: store.writes >= fatal)
            with suppress(Crash):
                await approve_the_puts(engine, edited, f"f{fatal}", asked)
        async with world.engine(db) as engine:
            await approve_the_puts(engine, edited, f"f{fatal}", asked)
            saved = (await engine.spend(f"f{fatal}")).saved
        assert asked == {"again[1]/put", "again[2]/put", "extra"}, fatal
        assert set(world.calls) == {"11", "12"}, fatal
        assert (saved.model_calls, saved.tool_calls) == (4, 4), fatal
        if not store.has_crashed:
            break
    assert fatal > 5


async def approve_the_puts(engine, workflow, run_id, asked):
    while True:
        handle = await engine.fork("r", workflow=workflow, run_id=run_id, keep=False)
        with pytest.raises(RunWaiting) as waiting:
            await handle.result(through_waits=False)
        [item] = waiting.value.pending
        asked.add(item.path)
        if item.tool == "Pay":
            return
        await engine.respond(run_id, {"approved": True}, item.path)
