import asyncio
import time
import traceback

import pytest

from mas_stores import Answer, Store, StoreError, Unavailable, Wait
from mas_stores.postgres.database import _Session
from support.polling import becomes, eventually
from support.store_commits import created, page

SECRET = "hunter2"
CUT_OFF = """SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
    WHERE application_name = 'mas-actors'"""


@pytest.fixture
def db(cluster):
    return cluster.emptied()


async def error_of(url):
    with pytest.raises(StoreError) as caught:
        await Store.open(url)
    return "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://nobody:{secret}@{server}/postgres",
        "postgresql://postgres:{secret}@{server}/missing",
        "postgresql://postgres:{secret}@{server}/postgres?sslmode=nonsense",
        "postgresql://postgres:{secret}@{server}/postgres?nonsense",
        "postgresql://postgres:{secret}@{server}x/postgres",
        "postgresql://postgres@{server}/{secret}@{server}/postgres",
        "postgresql://nobody@{server}/postgres?password={secret}",
        "postgresql+asyncpg://postgres:{secret}@{server}/postgres",
    ],
)
async def test_errors_never_show_the_password(db, url):
    server = db.split("@")[1].split("/")[0]
    assert SECRET not in await error_of(url.format(secret=SECRET, server=server))


async def test_time_is_the_servers(db, connect, monkeypatch):
    true_time = time.time
    monkeypatch.setattr(time, "time", lambda: true_time() + 86400)
    store = await connect(db)
    assert abs(store.now() - true_time()) < 60


@pytest.mark.parametrize("is_preparing", [False, True], ids=["idle", "after a prepare"])
async def test_a_frozen_transaction_is_ended(db, connect, is_preparing):
    frozen, other = await connect(db, lease=0.6), await connect(db, lease=0.6)
    await other.write([created(1)])

    async def freeze_while_holding_the_run():
        async with frozen._database.transaction() as session:
            await session.query("UPDATE runs SET note = 'frozen'")
            if is_preparing:
                await session._connection.prepare("SELECT 1")
            assert await asyncio.wait_for(other.request_cancel(1), 10)

    with pytest.raises(Unavailable):
        await freeze_while_holding_the_run()
    run = await other.run("r1")
    assert (run.status, run.note) == ("cancelling", None)


async def life(store, presence):
    try:
        return await store.claims.life_of(presence.id)
    except Unavailable:
        return None


async def test_owners_get_one_lease_to_lock_again_after_a_restart(db, connect, cluster):
    owner = await connect(db)
    survivor, casualty = await owner.claims.announce(), await owner.claims.announce()
    await owner.claims.renew(survivor.id, 3600)
    cluster.stop()
    try:
        casualty.end()
        with pytest.raises(Unavailable):
            await owner.run("r1")
        assert SECRET not in await error_of(db.replace("@", f":{SECRET}@"))
    finally:
        cluster.start()
    patient, hasty = await connect(db, lease=3600), await connect(db, lease=0.3)
    assert await life(patient, casualty) == "alive"
    await becomes(lambda: life(hasty, casualty), "dead")
    await becomes(lambda: life(hasty, survivor), "alive")
    survivor.end()


async def test_owners_get_that_lease_whenever_every_connection_is_lost(db, connect, cluster):
    owner, observer = await connect(db), await connect(db, lease=3600)
    (await observer.claims.announce()).end()
    slow_to_return = await owner.claims.announce()
    cluster.sql(CUT_OFF)
    slow_to_return.end()
    (await observer.claims.announce()).end()
    assert await observer.claims.is_present(slow_to_return.id)


async def test_withdrawing_a_race_while_it_is_answered_does_not_deadlock(
    store, other, cluster, monkeypatch
):
    """The answer holds the second wait and wants the first. The owner wants both, in order."""

    async def pause_between_the_waits(session, sql, params=()):
        if sql.startswith("UPDATE waits SET outcome = 'withdrawn'"):
            withdrawal.append(asyncio.create_task(other.write([page(1, 3, withdrawn=[1, 2])])))
            await eventually(lambda: cluster.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
        return await query(session, sql, params)

    waits = [Wait(1, seq, f"branch{seq}", "input", b"{}", race=1) for seq in (1, 2)]
    await store.write([created(1, owner="me"), page(1, 2, waits=waits)])
    query, withdrawal = _Session.query, []
    monkeypatch.setattr(_Session, "query", pause_between_the_waits)
    assert await store.waits.answer(await store.run("r1"), waits[1], Answer(b"true"))
    await withdrawal[0]
    settled = await store.waits.by_seq(1, [1, 2])
    assert [wait.outcome for wait in settled] == ["withdrawn", "answered"]
