"""A database that is away, locked, shared or damaged."""

import asyncio
import sqlite3
import threading
from collections import Counter
from contextlib import closing

import pytest

from mas_actors import StoreError, ToolError, tool
from mas_stores import Unavailable
from support.engine_store import faulty
from support.engine_world import ask, call, events_of, failure_of, loop, parallel

PAYMENTS = call("Pay", "a") + parallel(call("Pay", "b"), call("Pay", "c"))


@pytest.mark.parametrize("when", ["before", "after"])
async def test_an_outage_or_lost_acknowledgement_at_each_commit_changes_nothing(
    world, db, flow, when
):
    workflow = flow(PAYMENTS)
    async with faulty(db) as store, world.engine(store) as engine:
        seen = set()

        async def fail_once(events):
            if (mark := events[0].time) not in seen:
                seen.add(mark)
                raise Unavailable("away")

        setattr(store, when, fail_once)
        runs = [engine.run(workflow, "", run_id=run_id) for run_id in "rs"]
        assert await asyncio.gather(*runs) == ["done", "done"]
        kinds = Counter(event.kind for event in await events_of(engine))
    assert sorted(world.calls) == list("aabbcc")
    assert (kinds["tool.started"], kinds["execution.resumed"], kinds["execution.ended"]) == (
        3,
        0,
        1,
    )


@pytest.mark.parametrize("options", ["limits { time 1s }", "timeout 1s"])
async def test_an_outage_spends_no_time(world, db, flow, options):
    async def away(events):
        store.before = None
        await asyncio.sleep(1.1)
        raise Unavailable("away")

    workflow = flow("limits { time 1s }" + ask("Talker", "talker", options), "talker")
    async with faulty(db) as store, world.engine(store) as engine:
        store.before = away
        assert await engine.run(workflow, "") == "answer"


async def test_an_outage_behind_another_commit_spends_no_time(world, db, flow):
    async def away_at_the_intent(events):
        if ("tool.started", "b") in [(event.kind, event.path) for event in events]:
            await asyncio.sleep(1.1)

    world.on("read", lambda: asyncio.sleep(0))
    steps = call("Put", "a") + call("Read", "read") + call("Pay", "b")
    async with faulty(db) as store, world.engine(store) as engine:
        store.before = away_at_the_intent
        assert await engine.run(flow("limits { time 1s }" + steps), "") == "done"


async def test_an_outage_hides_no_running_thread(world, db, flow):
    release = threading.Event()

    @tool(name="Pay")
    def pay(name: str):
        async def away():
            del store.announce
            raise Unavailable("away")

        store.announce = away
        loop.call_soon_threadsafe(started.set)
        release.wait()

    loop, started = asyncio.get_running_loop(), asyncio.Event()
    workflow = flow(call("Pay", "a"))
    async with faulty(db) as store, world.engine(store, replace=[pay]) as engine:
        try:
            handle = await engine.start(workflow, "", run_id="r")
            await started.wait()
            await handle.cancel()
            assert (await failure_of(engine.resolve("r", retry=True))).code == "TMAS2006"
        finally:
            release.set()


async def test_a_locked_file_only_delays(tmp_path, world, flow, monkeypatch):
    monkeypatch.setattr("mas_stores.sqlite.BUSY_TIMEOUT", 0.01)
    path, workflow = tmp_path / "locked.db", flow(PAYMENTS)
    gate = world.hold("a")
    async with world.engine(path) as engine:
        going = await engine.start(workflow, "")
        await world.started["a"].wait()
        with closing(sqlite3.connect(path)) as other:
            other.execute("BEGIN IMMEDIATE")
            gate.set()
            starting = asyncio.create_task(engine.run(workflow, ""))
            done, _ = await asyncio.wait([starting], timeout=0.2)
            assert (done, world.calls, len(await engine.runs())) == (set(), ["a"], 1)
        assert [await going.result(), await starting] == ["done", "done"]
    assert sorted(world.calls) == list("aabbcc")


async def test_engines_that_race_for_one_id_do_the_work_once(engine, world, db, flow):
    workflow = flow(PAYMENTS)
    async with world.engine(db) as other:
        runs = [e.run(workflow, "", run_id="r") for e in (engine, other, engine, other)]
        assert await asyncio.gather(*runs) == ["done"] * 4
    assert sorted(world.calls) == list("abc")


async def test_engines_that_race_to_resume_do_the_work_once(engine, world, db, flow):
    world.on("a", ToolError("not yet"))
    await failure_of(engine.run(flow(PAYMENTS), "", run_id="r"))
    async with world.engine(db) as other:
        runs = [e.resume("r") for e in (engine, other, engine, other)]
        assert await asyncio.gather(*runs) == ["done"] * 4
    assert sorted(world.calls) == list("aabc")


async def test_a_fenced_owner_commits_and_calls_nothing_more(engine, world, db, flow):
    async def lapsed(owner):
        return "lapsed"

    workflow = flow(
        call("Put", "a", given="input") + call("Pay", "b", given='input + "!"'), "a.text"
    )
    gate = asyncio.Event()

    async def stale():
        await gate.wait()
        return {"text": "stale"}

    world.on("x", stale)
    world.on("y", stale)
    fenced = await engine.start(workflow, "x", run_id="r")
    neighbour = await engine.start(workflow, "y")
    await world.started["x"].wait()
    async with faulty(db) as store, world.engine(store) as usurper:
        store.claims.life_of = lapsed
        assert await usurper.resume("r") == "X"
    events = await events_of(engine)

    gate.set()
    assert [await fenced.result(), await neighbour.result()] == ["X", "stale"]
    assert await events_of(engine) == events
    assert world.calls.count("x!") == 1


@pytest.mark.parametrize("body", [b"cos\ngetcwd\n(tR.", b'{"py/object": "this.Marker"}'])
async def test_a_damaged_row_is_an_error_and_never_code(tmp_path, world, flow, body):
    path = tmp_path / "damaged.db"
    world.on("a", ToolError("no"))
    async with world.engine(path) as engine:
        await failure_of(engine.run(flow(PAYMENTS), "", run_id="r"))
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE pages SET body = ?", (body,))
    async with world.engine(path) as engine:
        for operation in (engine.show, engine.resume):
            with pytest.raises(StoreError, match="damaged"):
                await operation("r")


async def test_large_reads_cannot_pile_up_ahead_of_the_journal(world, db, flow):
    async def note_size(events):
        sizes.append(sum(event.kind == "tool.completed" for event in events))
        await asyncio.sleep(0.02)

    sizes = []
    async with faulty(db) as store, world.engine(store) as engine:
        store.before = note_size
        await engine.run(flow(loop(12, call("Read", "a", given="input"))), "x" * 400_000)
    assert sum(sizes) == 12
    assert max(sizes) <= 2
