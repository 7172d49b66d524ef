"""What `erase` takes beyond a run's journal: its id, and what agents remember of it."""

import asyncio
import sqlite3
from contextlib import asynccontextmanager, closing
from pathlib import Path

import asyncpg
import pytest

from mas_actors import Engine, Refused, StoreError
from mas_stores import Conflict, Store, retention
from mas_stores.scratch import ScratchDatabase
from support.engine_world import ask, program, uses
from support.store_commits import created, moved
from waits.helpers import GATED, YES, pending_after


@pytest.fixture
def say(mail, world):
    """Every customer talks under one key. It returns all that the model was shown."""
    chat = mail(program(ask("Talker", "reply", 'context { input } memory "desk"'), "reply"))

    async def say_as(engine, who, text):
        await engine.run(chat, f"{who} {text}", run_id=f"{who}-{text}", labels={"who": who})
        return str(world.requests[-1].messages)

    return say_as


@pytest.mark.parametrize("was_pruned", [False, True])
async def test_erase_takes_ids_and_memory_and_leaves_what_others_said(
    either_db, world, say, was_pruned
):
    async with world.engine(either_db) as engine:
        for text in ("one", "two"):
            await say(engine, "Bartholomew", text)
            await say(engine, "Wilhelmina", text)
        if was_pruned:
            await engine.prune("0s")
        assert "Wilhelmina two" in await say(engine, "Cornelius", "one")
        assert (await engine.erase({"who": "Wilhelmina"})).erased == 2
        assert (await engine.erase({"who": "Wilhelmina"})).erased == 0
        shown = await say(engine, "Cornelius", "two")
        await engine.backup("everything.db")
    assert ("Bartholomew one" in shown, "Bartholomew two" in shown) == (True, True)
    assert "Wilhelmina" not in shown
    stored = b"".join(file.read_bytes() for file in Path().glob("*.db"))
    assert (b"Bartholomew-one" in stored, b"Wilhelmina" in stored) == (True, False)


async def test_a_step_that_wakes_is_not_shown_what_was_erased_and_knows_it(db, world, mail):
    chat = mail(program(ask("Gated", "g", 'context { input } memory "desk"'), declarations=GATED))
    async with world.engine(db) as engine:
        for who in ("Wilhelmina", "Bartholomew"):
            await engine.run(chat, who, labels={"who": who})
        world.replies["Gated"] = [None, None, uses("Pay", "refund")]
        await pending_after(engine.run(chat, "Cornelius", run_id="r"))
        world.replies.clear()
        await engine.erase({"who": "Wilhelmina"})
        await engine.respond("r", YES)
        await engine.resume("r")
    request = world.requests[-1]
    assert "Wilhelmina" not in str(request.messages)
    assert request.edited_before == len(request.messages)


async def test_an_id_that_is_sent_again_while_it_is_erased_is_refused(either_db, monkeypatch):
    async def bury_while_it_is_sent(session, keys):
        await bury(session, keys)
        sent.append(asyncio.create_task(other.write([created(2, id="r1")])))
        await asyncio.wait(sent, timeout=0.1)

    bury, sent = retention._bury, []
    monkeypatch.setattr(retention, "_bury", bury_while_it_is_sent)
    store, other = await Store.open(either_db), await Store.open(either_db)
    await store.write([created(1, labels={"who": "c"})])
    await store.write([moved(1, 2, "completed")])
    assert await store.erase({"who": "c"}) == 1
    [outcome] = await asyncio.gather(*sent, return_exceptions=True)
    await asyncio.gather(store.close(), other.close())
    assert isinstance(outcome, Conflict)


async def test_a_backup_keeps_an_erased_id_from_paying_again(either_db, refund, pay, payments):
    claim = {"customer": "c", "ending": "pay"}
    async with Engine("old.db", tools=[pay]) as engine:
        await engine.run(refund, claim, run_id="r1", labels={"who": "c"})
        await engine.erase({"who": "c"})
        await engine.backup("backup.db")
    async with Engine(either_db, tools=[pay]) as engine:
        await engine.restore("backup.db")
        with pytest.raises(Refused, match="TMAS2008"):
            await engine.run(refund, claim, run_id="r1")
    assert payments == ["c"]


async def test_in_memory_erasing_frees_the_run_and_agents_still_remember(world, say):
    store = Store(ScratchDatabase())
    async with world.engine(store) as engine:
        await say(engine, "Wilhelmina", "one")
        await engine.erase({"who": "Wilhelmina"})
        assert await store.run("Wilhelmina-one") is None
        assert "Wilhelmina one" in await say(engine, "Wilhelmina", "two")
    await store.close()


@asynccontextmanager
async def long_transaction(db):
    if "://" in db:
        connection = await asyncpg.connect(db)
        await connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        try:
            yield
        finally:
            await connection.close()
    else:
        with closing(sqlite3.connect(db)) as connection:
            connection.executescript("BEGIN; SELECT * FROM runs")
            yield


async def test_erase_waits_for_a_reader_and_says_so_if_that_keeps_the_bytes(
    either_db, refund, pay, monkeypatch
):
    monkeypatch.setattr("mas_stores.sqlite.BUSY_TIMEOUT", 0.01)
    async with Engine(either_db, tools=[pay]) as engine:
        await engine.run(refund, {"customer": "Ann", "ending": "pay"}, labels={"who": "Ann"})
        async with long_transaction(either_db):
            with monkeypatch.context() as patch:
                patch.setattr("mas_stores.database.PATIENCE_WITH_READERS", 0)
                with pytest.raises(StoreError, match="a long transaction"):
                    await engine.erase({"who": "Ann"})
            again = asyncio.create_task(engine.erase({"who": "Ann"}))
            await asyncio.wait([again], timeout=0.3)
            assert not again.done()
        assert (await again).spared == []


async def test_erase_says_so_if_postgres_skips_a_table_that_is_not_the_users(cluster):
    await (await Store.open(cluster.emptied())).close()
    cluster.sql("DROP ROLE IF EXISTS clerk; CREATE ROLE clerk LOGIN IN ROLE pg_write_all_data")
    cluster.sql("GRANT pg_read_all_data TO clerk")
    async with Engine(cluster.url.replace("postgres@", "clerk@")) as engine:
        with pytest.raises(StoreError, match="table's owner"):
            await engine.erase({"who": "Ann"})


async def test_a_label_that_is_added_later_reaches_the_runs_forks(db, refund, pay):
    claim = {"customer": "Ann", "ending": "pay"}
    async with Engine(db, tools=[pay]) as engine:
        await engine.run(refund, claim, run_id="r")
        for source, fork in (("r", "child"), ("child", "grandchild")):
            await (await engine.fork(source, run_id=fork)).result()
        await engine.run(refund, claim, run_id="r", labels={"who": "Ann"})
        assert (await engine.erase({"who": "Ann"})).erased == 3
    assert b"Ann" not in Path(db).read_bytes()
