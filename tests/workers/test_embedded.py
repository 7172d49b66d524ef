"""Workers inside a host's `Engine`."""

import asyncio

from mas_actors import claims, worker
from mas_stores import Store
from support.engine_store import faulty
from support.engine_world import call, events_of, failure_of, forever, program
from support.polling import eventually, reaches
from support.store_commits import created

QUESTION = 'step question { ask String { prompt "Go on?" } save as answer }\n'
WORK = call("Read", "work", given="input")


async def submit(client, workflow, *names):
    for name in names:
        await client.submit(workflow, name, run_id=name)


async def crash(db, world, workflow, *names):
    """A worker takes up these runs, and dies in the middle of their calls."""
    before = len(world.calls)
    for name in names:
        world.on(name, forever)
    async with faulty(db) as store, world.engine(store, workflows=[workflow]):
        await eventually(lambda: len(world.calls) == before + len(names))
        store.has_crashed = True


async def test_no_more_than_max_active_are_at_work(client, db, mail, world):
    workflow, names = mail(program(WORK)), "abcdefg"
    gates = [world.hold(name) for name in names]
    await submit(client, workflow, *names)
    async with world.engine(db, workflows=[workflow], max_active=2):
        for number, gate in enumerate(gates[:-1]):
            await world.started[names[number + 1]].wait()
            assert len(await client.runs(status="queued")) == len(names) - number - 2
            gate.set()
        gates[-1].set()
        await reaches(client, names[-1], "completed")
    assert world.most_in_flight == 2


async def test_orphans_are_not_starved_by_a_long_queue(client, db, mail, world):
    workflow, orphans = mail(program(WORK)), ["x", "y", "z"]
    await submit(client, workflow, *orphans)
    await crash(db, world, workflow, *orphans)
    await submit(client, workflow, *"abcdef")
    world.calls.clear()
    gate = world.hold("a")
    async with world.engine(db, workflows=[workflow], max_active=1):
        await world.started["a"].wait()
        await asyncio.sleep(2 * worker.PATROL_EVERY)
        gate.set()
        await reaches(client, "f", "completed")
    assert set(world.calls[:4]) == {"a", *orphans}


async def test_a_worker_that_lacks_a_tool_says_so_on_every_run(client, db, mail, world):
    old = mail(program(WORK + call("Pay", "pay")))
    new = mail("workflow Main { input String output String finish with input }")

    async def is_explained(run_id):
        view = await client.show(run_id)
        return view.status == "queued" and "a worker left it" in view.pending[0].reason

    async with world.engine(db, workflows=[new], tools=[]):
        for run_id in ("first", "second"):
            await submit(client, old, run_id)
            await eventually(lambda run_id=run_id: is_explained(run_id))
            assert "Read" in (await client.show(run_id)).pending[0].reason
        await submit(client, new, "new")
        await reaches(client, "new", "completed")
        await client.cancel("second", wait=False)
        await reaches(client, "second", "cancelled")
        async with world.engine(db, workflows=[new]):
            await reaches(client, "first", "completed")
    assert world.calls == ["first", "pay"]


async def test_an_unreadable_run_stops_no_other(client, db, mail, world):
    workflow = mail(program(WORK))
    damaged = created(1, version=workflow.version)
    damaged.page.body = b'{"events": [[0, "execution.created", "", {}]], "totals": {}}'
    await submit(client, workflow, "sound")
    store = await Store.open(db)
    await store.write([damaged])
    async with world.engine(store, workflows=[workflow]):
        await reaches(client, "sound", "completed")
    assert "could not read it" in (await store.run("r1")).note
    await store.close()


async def test_suspects_are_tried_one_at_a_time(client, db, mail, world):
    workflow, names = mail(program(WORK)), "abcd"
    await submit(client, workflow, *names)
    for _ in range(worker.TRIED_ALONE_AFTER):
        await crash(db, world, workflow, *names)
    world.most_in_flight = 0
    for name in names:
        world.on(name, lambda: asyncio.sleep(0.05))
    async with world.engine(db, workflows=[workflow]):
        for name in names:
            await reaches(client, name, "completed")
    assert world.most_in_flight == 1


async def test_a_suspect_does_not_wait_for_ever_to_be_alone(client, db, mail, world, monkeypatch):
    monkeypatch.setattr(worker, "SUSPECT_WAITS_AT_MOST", 0.1)
    workflow = mail(program(WORK))
    await submit(client, workflow, "suspect")
    for _ in range(worker.TRIED_ALONE_AFTER):
        await crash(db, world, workflow, "suspect")
    world.on("endless", forever)
    async with world.engine(db, workflows=[workflow]) as engine:
        await engine.start(workflow, "endless", run_id="endless")
        await submit(client, workflow, "later")
        await reaches(client, "suspect", "completed")
        await reaches(client, "later", "completed")


async def test_a_sleeping_run_wakes_in_another_worker(client, db, mail, world):
    workflow = mail(program("sleep 500ms\n" + WORK))
    async with world.engine(db) as first:
        await first.start(workflow, "woken", run_id="r", keep=False)
        await reaches(client, "r", "sleeping")
    async with world.engine(db, workflows=[workflow]):
        await reaches(client, "r", "completed")
    times = {event.kind: event.time for event in await events_of(client)}
    assert times["tool.started"] - times["wait.opened"] > 0.45


async def test_a_started_run_is_woken_with_nobody_awaiting_it(client, db, mail, world):
    workflow = mail(program("sleep 50ms\n" + QUESTION + WORK))
    async with world.engine(db) as engine:
        await submit(client, workflow, "another's")
        await engine.start(workflow, "own", run_id="r")
        await reaches(client, "r", "waiting_for_input")
        await client.respond("r", "yes")
        await reaches(client, "r", "completed")
    assert await client.status("another's") == "queued"


async def test_start_keeps_a_run_that_is_already_at_work(client, db, mail, world):
    workflow, gate = mail(program(WORK + "sleep 50ms\n")), world.hold("work")
    async with world.engine(db) as engine:
        await engine.start(workflow, "work", run_id="r", keep=False)
        await engine.start(workflow, "work", run_id="r")
        gate.set()
        await reaches(client, "r", "completed")


async def test_a_key_that_another_process_drew_is_drawn_again(client, db, mail, world, monkeypatch):
    keys = iter([1, 1, 2, 2, 3])
    monkeypatch.setattr(claims.Keys, "next", lambda self: next(keys))
    workflow = mail(program(WORK))
    await submit(client, workflow, "a", "b")
    async with world.engine(db) as engine:
        assert await engine.run(workflow, "c", run_id="c") == "done"
    assert [run.id for run in await client.runs()] == ["c", "b", "a"]
    assert world.calls == ["c"]


async def test_exclusive_runs_go_in_order_of_submission_across_workers(client, db, mail, world):
    workflow = mail(program('exclusive "account"\n' + WORK + "sleep 10ms\n" + call("Pay", "end")))
    names = [f"run{number}" for number in range(12)]
    async with (
        world.engine(db, workflows=[workflow]) as one,
        world.engine(db, workflows=[workflow]) as two,
    ):
        for number, name in enumerate(names):
            await submit((one, two, client)[number % 3], workflow, name)
        await reaches(client, names[-1], "completed")
    assert world.calls == [call for name in names for call in (name, "end")]


async def test_a_key_is_held_through_waits_and_until_nothing_is_uncertain(client, db, mail, world):
    workflow = mail(
        program("exclusive len(input)\n" + QUESTION + call("Pay", "pay", given="input"))
    )
    world.on("a", OSError("the line went dead"))

    async def assert_b_waits(bystander):
        await submit(client, workflow, bystander)
        await reaches(client, bystander, "waiting_for_input")
        [pending] = (await client.show("b")).pending
        assert "exclusive key" in pending.reason

    async with world.engine(db, workflows=[workflow]) as engine:
        await submit(client, workflow, "a")
        await engine.start(workflow, "b", run_id="b")
        await reaches(client, "a", "waiting_for_input")
        await assert_b_waits("other")
        await client.respond("a", "yes")
        assert (await failure_of(client.handle("a").result())).code == "TMAS2006"
        await assert_b_waits("another")
        await client.resolve("a", fail=True)
        await reaches(client, "b", "waiting_for_input")
