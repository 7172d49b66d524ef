"""A backup is taken, the runs go on and pay, and then the backup comes back."""

import asyncio
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import asyncpg
import pytest

from mas_actors import Engine, RunFailed, RunWaiting, StoreError, ToolError
from mas_stores import Store, backups
from support.command import mas, started
from support.engine_world import call, events_of, failure_of, program
from support.postgres import find_programs
from waits.helpers import pending_after, question

HELD = ["failed", "waiting", "paying", "queued"]


@pytest.fixture
def payment(mail):
    """It pays its input, after a question if that is "waiting"."""
    asking = f'if input == "waiting" {{ {question("q")} }}'
    return mail(program(asking + call("Pay", "pay", given="input"), "pay.text"))


async def back_up_and_go_on(world, db, payment):
    world.on("failed", ToolError("not today"))
    async with world.engine(db) as engine:
        for name in ("done", "failed", "waiting"):
            with suppress(RunFailed, RunWaiting):
                await engine.run(payment, name, run_id=name, labels={"who": "Zoë"})
        gate = world.hold("paying")
        await engine.start(payment, "paying", run_id="paying")
        await world.started["paying"].wait()
        await engine.submit(payment, "queued", run_id="queued")
        await engine.backup("backup.db")
        gate.set()
        await engine.respond("waiting", "yes")
        for name in HELD:
            assert await engine.resume(name) == name.upper()
    world.calls.clear()


async def assert_held(world, engine, payment):
    assert await engine.run(payment, "done", run_id="done") == "DONE"
    for name in HELD:
        failure = await failure_of(engine.run(payment, name, run_id=name))
        assert (failure.code, "backup of 2" in failure.message) == ("TMAS2014", True)
        assert (await engine.show(name)).error.code == "TMAS2014"
    assert (await failure_of(engine.respond("waiting", "yes"))).code == "TMAS2007"
    # The worker takes the longest overdue first, so it has passed over the others.
    assert await (await engine.submit(payment, "new")).result() == "NEW"
    assert world.calls == ["new"]


@pytest.mark.parametrize("target", ["sqlite", "postgres"])
async def test_a_restored_run_repeats_nothing_until_someone_resumes_it(
    either_db, target, world, payment, request
):
    cluster = request.getfixturevalue("cluster") if target == "postgres" else None
    await back_up_and_go_on(world, either_db, payment)
    restored = cluster.emptied() if cluster else "new.db"
    async with world.engine(restored, workflows=[payment]) as engine:
        assert await engine.restore("backup.db") == HELD
        await assert_held(world, engine, payment)
        assert len(await engine.runs(labels={"who": "Zoë"})) == 3
        assert await engine.prune("0s") == 2

        assert await engine.resume("failed") == "FAILED"
        assert await engine.cancel("queued")
        assert [item.kind for item in await pending_after(engine.resume("waiting"))] == ["input"]
        [doubt] = await pending_after(engine.resume("paying"))
        assert doubt.kind == "resolution"
        await engine.resolve("paying", retry=True)
        assert await engine.resume("paying") == "PAYING"
    assert world.calls == ["new", "failed", "paying"]


async def test_a_backup_opened_as_the_database_repeats_nothing(either_db, world, payment):
    await back_up_and_go_on(world, either_db, payment)
    async with world.engine("backup.db", workflows=[payment]) as engine:
        await assert_held(world, engine, payment)


async def test_a_held_run_cannot_be_forked(db, world, payment):
    await back_up_and_go_on(world, db, payment)
    async with world.engine("backup.db") as engine:
        for name in HELD:
            assert (await failure_of(engine.fork(name))).code == "TMAS2014"
    assert world.calls == []


async def test_restore_holds_the_runs_of_a_plain_copy_too(world, db, payment):
    async with world.engine(db) as engine:
        await engine.submit(payment, "queued", run_id="r")
    shutil.copy(db, "copy.db")
    async with world.engine("new.db") as engine:
        assert await engine.restore("copy.db") == ["r"]


async def test_held_runs_keep_their_exclusive_key_and_their_order(either_db, refund, pay, payments):
    claim = {"customer": "c", "ending": "pay"}
    async with Engine("old.db") as engine:
        for run_id in ("first", "second"):
            await engine.submit(refund, claim, run_id=run_id)
        await engine.backup("backup.db")
    async with Engine(either_db, tools=[pay]) as engine:
        await engine.restore("backup.db")
        await pending_after(engine.run(refund, claim, run_id="third"))
        await pending_after(engine.resume("second"))
        assert payments == []
        await engine.cancel("first")
        assert [await engine.resume(run_id) for run_id in ("second", "third")] == ["paid c"] * 2


async def test_a_backup_is_of_one_moment_while_runs_go_on(either_db, world, payment, monkeypatch):
    async def copy_among_runs(dump, *arguments):
        async def with_a_run_after_each_part():
            async for part in dump:
                yield part
                await engine.run(payment, "during")

        await copy(with_a_run_after_each_part(), *arguments)

    copy = backups._copy
    monkeypatch.setattr(backups, "_copy", copy_among_runs)
    async with world.engine(either_db) as engine:
        await asyncio.gather(*(engine.run(payment, "x", run_id=f"r{n}") for n in range(150)))
        await engine.backup("backup.db")
        events = await events_of(engine, "r149")
    assert "during" in world.calls
    assert b"during" not in Path("backup.db").read_bytes()
    async with Engine("backup.db") as engine:
        assert len(await engine.runs(status="completed", limit=1000)) == 150
        assert await events_of(engine, "r149") == events


async def test_a_backup_is_private_and_nothing_is_overwritten(either_db, world, payment):
    Path("kept").mkdir()
    umask = os.umask(0)
    async with world.engine(either_db) as engine:
        await engine.run(payment, "done")
        try:
            await engine.backup("kept/backup.db")
        finally:
            os.umask(umask)
        [file] = Path("kept").iterdir()
        content = file.read_bytes()
        with pytest.raises(StoreError, match="exists"):
            await engine.backup(file)
        with pytest.raises(StoreError, match="not empty"):
            await engine.restore(file)
        with pytest.raises(StoreError, match="cannot write"):
            await engine.backup("nowhere/backup.db")
    assert (file.stat().st_mode & 0o777, file.read_bytes()) == (0o600, content)


async def test_a_backup_that_fails_leaves_no_file(db, monkeypatch):
    async def fill_the_disk(*arguments):
        raise StoreError("the disk is full")

    monkeypatch.setattr(backups, "_copy", fill_the_disk)
    Path("kept").mkdir()
    async with Engine(db) as engine:
        with pytest.raises(StoreError, match="full"):
            await engine.backup("kept/backup.db")
    assert list(Path("kept").iterdir()) == []


async def test_what_is_not_a_whole_backup_restores_nothing(either_db, world, payment):
    async with world.engine("old.db") as engine:
        await engine.run(payment, "done")
        await engine.backup("backup.db")
    whole = Path("backup.db").read_bytes()
    with closing(sqlite3.connect("backup.db")) as backup:
        [(page,)] = backup.execute("SELECT rootpage FROM sqlite_master WHERE name = 'pages'")
    spoiled = whole[: (page - 1) * 4096] + b"\xff" * 4096 + whole[page * 4096 :]
    files = {"empty": b"", "text": b"notes\n" * 999, "cut": whole[:-4096], "spoiled": spoiled}
    for name, content in files.items():
        Path(name).write_bytes(content)
    async with Engine(either_db) as engine:
        for name in (*files, "missing"):
            with pytest.raises(StoreError, match=name):
                await engine.restore(name)
        assert await engine.restore("backup.db") == []


async def test_the_commands_back_up_and_name_the_held_runs(db, payment):
    async with Engine(db) as engine:
        await engine.submit(payment, "queued", run_id="r")
    assert mas("backup", "backup.db", "--db", db).status == 0
    assert mas("restore", "backup.db", "--db", "new.db").json == {"held": ["r"]}


async def test_a_backup_put_in_place_of_a_crashed_database_is_refused_untouched(db, world, payment):
    async with world.engine(db) as engine:
        await engine.backup("backup.db")
        await engine.run(payment, "later")
        shutil.copy(f"{db}-wal", "backup.db-wal")
    content = Path("backup.db").read_bytes()
    with pytest.raises(StoreError, match="left from another database"):
        await Store.open("backup.db")
    async with Engine("new.db") as engine:
        with pytest.raises(StoreError, match="left from another database"):
            await engine.restore("backup.db")
    assert Path("backup.db").read_bytes() == content


async def test_a_backup_that_has_become_a_database_keeps_its_own_log(db, world, payment):
    async with Engine(db) as engine:
        await engine.backup("backup.db")
    async with world.engine("backup.db") as engine:
        await engine.run(payment, "later", run_id="r")
        for suffix in ("", "-wal"):
            shutil.copy(f"backup.db{suffix}", f"crashed.db{suffix}")
    async with Engine("crashed.db") as engine:
        assert await engine.status("r") == "completed"


async def test_nothing_is_restored_under_a_worker_of_the_old_database(
    either_db, world, payment, request
):
    async with world.engine(either_db) as old:
        await old.backup("backup.db")
        await old.run(payment, "later")
        if "://" in either_db:
            request.getfixturevalue("cluster").emptied()
        else:
            for suffix in ("", "-wal", "-shm"):
                Path(either_db + suffix).unlink()
        async with Engine(either_db) as engine:
            with pytest.raises(StoreError, match="stop every one"):
                await engine.restore("backup.db")


async def test_large_rows_are_copied_one_at_a_time(either_db, world, payment, monkeypatch):
    async def weigh_and_copy(dump, *arguments):
        async def weighed():
            async for table, rows in dump:
                weights.append(sum(len(str(tuple(row))) for row in rows))
                yield table, rows

        await copy(weighed(), *arguments)

    copy, weights, large = backups._copy, [], "x" * 2**17
    monkeypatch.setattr(backups, "_copy", weigh_and_copy)
    async with world.engine(either_db) as engine:
        for number in range(8):
            await engine.submit(payment, large, run_id=f"r{number}")
        await engine.backup("backup.db")
    async with world.engine("new.db") as engine:
        assert len(await engine.restore("backup.db")) == 8
        assert await engine.resume("r7") == large.upper()
    assert len(large) < max(weights) < 2 * len(large)


async def test_a_backup_clears_away_the_draft_of_one_that_was_killed(db):
    killed, under_way = (Path(f".mas-unfinished-{name}/backup") for name in "ab")
    for draft in (killed, under_way):
        draft.parent.mkdir()
        draft.touch()
    os.utime(killed, (0, 0))
    async with Engine(db) as engine:
        await engine.backup("backup.db")
    assert list(Path().glob(".mas-unfinished-*")) == [under_way.parent]


async def test_a_backup_that_is_told_to_stop_leaves_no_file(cluster):
    url = cluster.emptied()
    await (await Store.open(url)).close()
    Path("kept").mkdir()
    holder = await asyncpg.connect(url)
    await holder.execute("BEGIN; LOCK mas_actors.pages")
    with started("backup", "kept/backup.db", "--db", url) as command:
        while command.poll() is None and not any(Path("kept").glob("*/backup-journal")):
            await asyncio.sleep(0.01)
        command.terminate()
        status = command.finish().status
    await holder.close()
    assert (status, list(Path("kept").iterdir())) == (130, [])


async def test_runs_that_come_back_from_pg_dump_are_held_once(cluster, world, payment):
    async with Engine(cluster.emptied()) as engine:
        for run_id in ("a", "b"):
            await engine.submit(payment, run_id, run_id=run_id)
    cluster.sql("VACUUM (FULL, FREEZE) mas_actors.format")
    async with Engine(cluster.url) as engine:
        assert await engine.status("a") == "queued"
    dump = subprocess.check_output([find_programs() / "pg_dump", "-n", "mas_actors", cluster.url])
    subprocess.run([find_programs() / "psql", "-Xq", cluster.emptied()], input=dump, check=True)
    async with world.engine(cluster.url) as engine:
        assert (await failure_of(engine.run(payment, "a", run_id="a"))).code == "TMAS2014"
        await engine.requeue("b")
    async with world.engine(cluster.url) as engine:
        assert await engine.run(payment, "b", run_id="b") == "B"
    assert world.calls == ["b"]
