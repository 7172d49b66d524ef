import asyncio
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from mas_actors.identity import Identity
from mas_stores import Store, StoreError, disks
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


@pytest.mark.parametrize("kind", ["nfs4", "cifs", "fuse.sshfs"])
async def test_a_network_file_system_takes_backups_but_no_database(store, kind, monkeypatch):
    device = Path().stat().st_dev
    here = f"{os.major(device)}:{os.minor(device)}"
    Path("mounts").write_text(
        "21 1 0:9999 / /run rw - tmpfs tmpfs rw\n"
        f"22 1 {here} / /mnt/our\\040share rw shared:1 - {kind} files:/share rw\n"
    )
    monkeypatch.setattr(disks, "MOUNTS", Path("mounts"))
    with pytest.raises(StoreError, match=f"network file system .{kind.removeprefix('fuse.')}"):
        await Store.open("shared.db")
    assert not Path("shared.db").exists()
    await store.back_up("backup.db", "held")
    assert await store.restore("backup.db") == []


@pytest.mark.parametrize("name", ["9.41\N{NARROW NO-BREAK SPACE}AM.db", os.fsdecode(b"caf\xe9.db")])
async def test_a_file_may_have_any_name_that_people_give(name):
    store = await Store.open(name)
    await store.back_up(f"copy of {name}", "a backup")
    assert await store.restore(f"copy of {name}") == []
    await store.close()
    assert Path(name).exists()
