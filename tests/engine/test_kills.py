"""Recovery from a real SIGKILL."""

from pathlib import Path

import pytest

from mas_actors import Engine, RunWaiting
from support.engine_store import faulty
from support.engine_victim import LedgerWorld, killed_in
from support.engine_world import ask, call, committed, failure_of, loop
from support.ledger import Ledger


def around(tool):
    return call("Pay", "first") + call(tool, "fatal") + call("Pay", "last")


@pytest.fixture
def world():
    return LedgerWorld()


async def test_a_lost_read_is_called_again_and_charged_once(engine, db, flow):
    flow(call("Read", "fatal") + call("Pay", "last"), "fatal.text")
    await killed_in("fatal", db)
    assert await engine.resume("r") == "FATAL"
    assert Ledger().names() == ["fatal", "fatal", "last"]
    assert (await engine.show("r")).spend.tool_calls == 2


async def test_an_idempotent_call_is_repeated_with_its_key(engine, db, flow):
    workflow = flow(around("Put"))
    await killed_in("fatal", db)
    assert await engine.resume("r") == "done"
    await engine.run(workflow, "")

    first, lost, again, last, *other_run = Ledger().entries()
    assert (lost["key"], lost["attempt"], again["attempt"]) == (again["key"], 1, 2)
    assert len({entry["key"] for entry in (first, lost, last, *other_run)}) == 6


@pytest.mark.parametrize(
    ("word", "output", "calls"),
    [
        ({"output": {"text": "by hand"}}, "by hand", ["first", "fatal", "last"]),
        ({"retry": True}, "FATAL", ["first", "fatal", "fatal", "last"]),
    ],
)
async def test_a_lost_effect_waits_for_a_resolution(engine, db, flow, word, output, calls):
    flow(around("Pay"), "fatal.text")
    await killed_in("fatal", db)
    for _ in range(2):
        with pytest.raises(RunWaiting) as waiting:
            await engine.resume("r")
    [item] = waiting.value.pending
    assert (item.kind, item.path, item.tool) == ("resolution", "fatal", "Pay")
    assert item.args == {"name": "fatal"}
    assert (await engine.show("r")).status == "needs_resolution"
    assert Ledger().names() == ["first", "fatal"]

    await engine.resolve("r", **word)
    assert await engine.resume("r") == output
    assert Ledger().names() == calls


async def test_a_lost_effect_is_failed_without_a_resume_or_tools(engine, db, flow):
    flow(around("Pay"))
    await killed_in("fatal", db)
    async with Engine(db) as operator:
        assert [a.status for a in (await operator.show("r")).attempts] == ["completed", "uncertain"]
        await operator.resolve("r", fail=True)
    for _ in range(2):
        assert (await failure_of(engine.resume("r"))).path == "fatal"
    assert Ledger().names() == ["first", "fatal"]


async def test_cancelling_an_orphan_keeps_its_effect_pending(engine, db, flow):
    flow(around("Pay"))
    await killed_in("fatal", db)
    await engine.cancel("r")
    view = await engine.show("r")
    assert (view.status, [item.path for item in view.pending]) == ("cancelled", ["fatal"])
    await engine.resolve("r", retry=True)
    assert (await failure_of(engine.resume("r"))).code == "TMAS2010"
    assert Ledger().names() == ["first", "fatal"]


@pytest.mark.parametrize("deploy", ["edit", "delete"])
async def test_an_agent_and_its_script_go_on_from_the_stored_workflow(world, db, flow, deploy):
    steps = [{"type": "tool_call", "tool": "Pay", "args": {"name": n}} for n in ("a", "fatal", "b")]
    scripts = {"Payer": [*steps, {"type": "text", "text": "paid"}]}
    flow(ask("Payer", "payer"), "payer")
    await killed_in("fatal", db, scripts)
    served = [flow(call("Pay", "other"))] if deploy == "edit" else []
    Path("main.mail").unlink()

    async with world.engine(db, scripts=scripts, workflows=served) as engine:
        with pytest.raises(RunWaiting):
            await engine.resume("r")
        await engine.resolve("r", output={"text": ""})
        assert await engine.resume("r") == "paid"
        assert (await engine.show("r")).spend.model_calls == 4
    assert Ledger().names() == ["a", "fatal", "b"]


async def test_a_lost_model_request_is_sent_again_and_stays_charged(engine, db, flow):
    flow(ask("Reader", "first") + ask("Talker", "second"))
    await killed_in("Talker[1]", db)
    assert await engine.resume("r") == "done"
    assert Ledger().names() == ["Reader[1]", "Talker[1]", "Talker[1]"]
    assert (await engine.show("r")).spend.model_calls == 3


async def test_a_worker_takes_up_an_orphan_at_its_last_iteration(world, db, flow):
    workflow = flow(loop(60, call("Put", "put", given='f"{n}"')), 'f"{rounds}"')
    await killed_in("58", db)
    async with faulty(db) as store, world.engine(store, workflows=[workflow]) as engine:
        assert (await committed(engine, "execution.ended", "")).data["output"] == "60"
        assert (await engine.show("r")).spend.tool_calls == 61
    assert Ledger().names() == [str(n) for n in (*range(1, 59), 58, 59, 60)]
    assert store.pages_recovered <= 3
