import asyncio
import sqlite3
from contextlib import closing

import pytest

from mas_actors.identity import Identity
from support.polling import eventually
from support.store_commits import created


@pytest.fixture
def db(tmp_path):
    return str(tmp_path / "runs.db")


async def test_a_stall_that_lapses_every_lease_robs_nobody(db, store, other):
    lease = 1
    owner, rival = Identity(store, lease), Identity(other, lease)
    name = await owner.vouch()
    with closing(sqlite3.connect(db, isolation_level=None)) as outsider:
        outsider.execute("BEGIN IMMEDIATE")
        await asyncio.sleep(lease)
        assert await other.claims.life_of(name) == "lapsed"
        renewal = asyncio.create_task(owner.vouch())
        verdict = asyncio.create_task(rival.gone_among([name]))
        await asyncio.sleep(lease)
    assert await verdict == set()
    await asyncio.gather(renewal, owner.retire(), rival.retire())


async def test_a_long_wait_for_another_process_is_logged_once(db, connect, monkeypatch, caplog):
    monkeypatch.setattr("mas_stores.sqlite.BUSY_TIMEOUT", 0)
    store = await connect(db)
    monkeypatch.setattr("mas_stores.sqlite.WARN_AFTER", 0)
    with closing(sqlite3.connect(db, isolation_level=None)) as outsider:
        outsider.execute("BEGIN IMMEDIATE")
        writing = asyncio.create_task(store.write([created(1)]))
        await eventually(lambda: caplog.messages)
        await asyncio.sleep(0.05)
    await writing
    assert caplog.messages == [f"another process holds {db}; runs wait until it lets go"]
