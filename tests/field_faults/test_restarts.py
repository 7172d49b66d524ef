"""Faults that need a kill or a restart. Each life of a run is a process of its own."""

import json
from functools import partial
from itertools import count
from pathlib import Path

import pytest

from field_faults.processes import KILLED, in_process
from mas_actors import ModelReply, RunWaiting, ToolCall
from support.engine_victim import LedgerWorld
from support.engine_world import ask, call, events_of, uses
from support.ledger import Ledger
from waits.helpers import GATED, NO, YES, paths_of, question


def tools_called():
    return [name for name in Ledger().names() if "[" not in name]


def last_request():
    return Ledger("requests.jsonl").entries()[-1]


async def pending(engine):
    return (await engine.show("r")).pending


@pytest.mark.parametrize("when", ["before", "after"])
async def test_a_finished_step_never_repeats(db, flow, when):
    workflow = flow("".join(call("Pay", name) for name in "abc"))
    async with LedgerWorld().engine(db) as engine:
        for write in count(1):
            run_id = f"r{write}"
            if await in_process(db, run_id, fatal_write=(when, write)) != KILLED:
                break
            is_stored = (when, write) != ("before", 1)
            events = await events_of(engine, run_id) if is_stored else []
            recorded = [event.path for event in events if event.kind == "tool.completed"]
            lines = tools_called()
            assert lines[: len(recorded)] == recorded
            assert len(lines) <= len(recorded) + 1
            try:
                await engine.run(workflow, "", run_id=run_id)
            except RunWaiting as waiting:
                has_happened = waiting.pending[0].path in lines
                word = {"output": {"text": ""}} if has_happened else {"retry": True}
                await engine.resolve(run_id, **word)
                await engine.resume(run_id)
            assert tools_called() == ["a", "b", "c"]
            Path("ledger.jsonl").unlink()
        assert (write > 4, await engine.status(run_id)) == (True, "completed")


@pytest.mark.parametrize("charge", ["Put", "Pay"], ids=["safe to repeat", "any other"])
async def test_an_agent_killed_between_a_charge_and_its_record(engine, db, flow, charge):
    own = f'agent Own {{ provider Model model "m" output String tools {{ allow {charge} }} }}'
    flow(ask("Own", "own"), "own", own)
    live = partial(in_process, db, replies={"Own": [uses(charge, "card")]})
    assert [await live(fatal="card"), await live()] == [KILLED, 0]
    keys = [entry["key"] for entry in Ledger().entries() if entry["name"] == "card"]
    if charge == "Put":
        assert (keys, await engine.status("r")) == ([keys[0]] * 2, "completed")
    else:
        assert (len(keys), await engine.status("r")) == (1, "needs_resolution")


async def test_an_email_is_sent_once_and_each_approval_asked_once(engine, db, flow):
    flow(call("Pay", "email") + question("a", answer="Bool") + question("b", answer="Bool"))
    for answers in ({}, {"a": True}, {"b": True}):
        assert await in_process(db, answers=answers) == 0
    assert await engine.status("r") == "completed"
    assert (tools_called(), await paths_of(engine, "wait.opened")) == (["email"], ["a", "b"])


async def test_parallel_approvals_reach_their_own_calls(engine, db, flow):
    flow(ask("Gated", "g"), "g", GATED)
    live = partial(in_process, db, replies={"Gated": [uses("Pay", "a", "b", "c")]})
    await live()
    a, b, c = asked = await pending(engine)
    assert [item.args["name"] for item in asked] == ["a", "b", "c"]
    await live(answers={c.path: YES, a.path: NO})
    assert (list(await pending(engine)), tools_called()) == ([b], [])
    await live(answers={b.path: YES})
    refused, *paid = last_request()["results"]
    assert NO["reason"] in refused
    assert list(map(json.loads, paid)) == [{"text": "B"}, {"text": "C"}]
    assert (tools_called(), await engine.status("r")) == (["b", "c"], "completed")


async def test_a_nested_approval_is_not_lost(engine, db, flow):
    flow(ask("Boss", "g"), "g", GATED)
    delegation = ModelReply(tool_calls=(ToolCall("Deputy", '{"input": "pay"}'),))
    replies = {"Boss": [delegation], "Deputy": [uses("Pay", "a"), ModelReply("I paid")]}
    await in_process(db, replies=replies)
    [asked] = await pending(engine)
    assert (asked.tool, asked.args) == ("Pay", {"name": "a"})
    await in_process(db, replies=replies, answers={asked.path: YES})
    assert (tools_called(), last_request()["agent"]) == (["a"], "Boss")
    assert "I paid" in last_request()["results"][0]


async def test_every_tool_call_gets_one_result(engine, db, flow):
    flow(
        ask("Own", "own"),
        "own",
        'agent Own { provider Model model "m" output String tools { allow Put } }',
    )
    live = partial(in_process, db, replies={"Own": [uses("Put", "a", "b")]})
    assert [await live(fatal="b"), await live()] == [KILLED, 0]
    assert list(map(json.loads, last_request()["results"])) == [{"text": "A"}, {"text": "B"}]
    assert tools_called() == ["a", "b", "b"]
