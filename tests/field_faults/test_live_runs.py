"""Faults of concurrency, and of data that is taken for something else."""

import asyncio
import sqlite3
import sys
import threading
from contextlib import closing, suppress
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest

from mas_actors import Engine, RunFailed, StoreError, tool
from support.engine_store import Crash, faulty
from support.engine_world import call, failure_of, parallel
from waits.helpers import pending_after, question

LOCKER = """
import sqlite3, sys, time
connection = sqlite3.connect(sys.argv[1], timeout=60)
connection.execute("BEGIN EXCLUSIVE")
print(flush=True)
time.sleep(2)
open("letting go", "w").close()
"""
CARRY = """
tool Make { input {} output { amount: Decimal  day: String  other: Json } effect idempotent }
tool Take { input { amount: Decimal  day: String } output {} effect idempotent }
workflow Main {
  input String  output Decimal
  step make { call Make {} save as made }
  step take { call Take { amount: made.amount, day: made.day } save as taken }
  finish with made.amount
}"""
SQL_TEXTS = ["' OR '1'='1", '"; DROP TABLE memories; --', "%", "_nn", "$1", "?"]


def carriers(other, taken):
    @tool(name="Make")
    async def make():
        return {"amount": Decimal("1.10"), "day": date(2024, 2, 29), "other": other}

    @tool(name="Take")
    async def take(amount: Decimal, day: date):
        taken.append(repr((amount, day)))

    return [make, take]


async def test_a_decimal_and_a_date_are_the_same_after_a_resume(db, mail):
    taken = []
    async with faulty(db) as store, Engine(store, tools=carriers(1, taken)) as engine:
        await engine.run(mail(CARRY), "")
        store.crash_after("tool.started", "take")
        with pytest.raises(Crash):
            await engine.run(mail(CARRY), "", run_id="r")
    async with Engine(db, tools=carriers(1, taken)) as engine:
        assert repr(await engine.resume("r")) == "Decimal('1.10')"
    assert taken == [repr((Decimal("1.10"), date(2024, 2, 29)))] * 2


async def test_an_open_file_or_a_tuple_key_is_refused_by_step_and_field(db, mail):
    with Path("notes.txt").open("w") as file:
        for other in (file, {(1, 2): 3}):
            async with Engine(db, tools=carriers(other, [])) as engine:
                failure = await failure_of(engine.run(mail(CARRY), ""))
            assert (failure.path, "`other`" in failure.message) == ("make", True)


async def test_a_sibling_does_not_outlive_a_failure(engine, world, flow):
    async def write_later():
        tasks.append(asyncio.current_task())
        await asyncio.sleep(60)
        Path("leaked").touch()

    tasks = []
    world.on("slow", write_later)
    world.on("broken", world.after("slow", ValueError("broken")))
    workflow = flow(parallel(call("Put", "slow"), call("Read", "broken")))
    assert (await failure_of(engine.run(workflow, ""))).path == "broken"
    assert ([task.done() for task in tasks], Path("leaked").exists()) == ([True], False)


async def test_another_process_locks_sqlite_for_two_seconds(world, flow):
    async def after_the_lock(operation):
        outcome = await operation
        assert Path("letting go").exists()
        return outcome

    async with world.engine("locked.db") as engine:
        await pending_after(engine.run(flow(question("q"), "q"), "", run_id="asking"))
        workflow, gate = flow(call("Pay", "a") + call("Pay", "b")), world.hold("a")
        stepping = await engine.start(workflow, "")
        await world.started["a"].wait()
        command = sys.executable, "-IS", "-c", LOCKER, "locked.db"
        locker = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
        await locker.stdout.readline()
        gate.set()
        writes = engine.run(workflow, ""), stepping.result(), engine.respond("asking", "yes")
        listed, *outcomes = await asyncio.gather(engine.runs(), *map(after_the_lock, writes))
        await locker.communicate()
        assert {"asking", stepping.id} <= {run.id for run in listed}
        assert (outcomes[:2], await engine.resume("asking")) == (["done", "done"], "yes")
    assert sorted(world.calls) == ["a", "a", "b", "b"]


async def test_a_timer_fires_while_four_sync_tools_block(world, db, flow):
    """No tool returns until all four are at work and the step after the timer has begun."""
    together = threading.Barrier(5, timeout=30)

    @tool(name="Read")
    def read(name: str):
        together.wait()
        return {"text": name}

    timer = "sleep 100ms " + call("Read", "woken")
    async with world.engine(db, replace=[read]) as engine:
        workflow = flow(parallel(*(call("Read", name) for name in "abcd"), timer))
        assert await engine.run(workflow, "") == "done"


async def test_sql_in_a_label_or_a_memory_key_is_only_text(engine, world, flow):
    workflow = flow("step chat { agent Talker context { input } memory input save as chat }")
    for text in ["ann", *SQL_TEXTS]:
        await engine.run(workflow, text, run_id=text, labels={"who": text})
        assert len(world.requests[-1].messages) == 1
    for text in SQL_TEXTS:
        assert [run.id for run in await engine.runs(labels={"who": text})] == [text]
        assert await engine.forget(text) == 1
    assert await engine.forget("ann") == 1


@pytest.mark.parametrize(
    "marker",
    ["cmarker\nMarker\n(tR.", '{"py/object": "marker.Marker", "__class__": "marker.Marker"}'],
    ids=["pickle", "tagged"],
)
@pytest.mark.parametrize("place", ["pages.body", "programs.document", "waits.answer"])
async def test_a_stored_row_never_runs_code(db, world, flow, request, monkeypatch, place, marker):
    Path("marker.py").write_text("class Marker: pass")
    monkeypatch.syspath_prepend(Path.cwd())
    async with world.engine(db) as engine:
        await pending_after(engine.run(flow(question("q", answer="Json")), "", run_id="r"))
        await engine.respond("r", 1)
    table, column = place.split(".")
    if "://" in db:
        request.getfixturevalue("cluster").sql(
            f"UPDATE mas_actors.{table} SET {column} = '{marker}'"
        )
    else:
        with closing(sqlite3.connect(db)) as connection, connection:
            connection.execute(f"UPDATE {table} SET {column} = ?", (marker.encode(),))
    async with world.engine(db) as engine:
        for operation in (engine.show, engine.resume):
            with suppress(StoreError, RunFailed):
                await operation("r")
    assert "marker" not in sys.modules
