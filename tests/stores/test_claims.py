import asyncio

import pytest

from mas_stores import Answer, Wait
from support.polling import becomes
from support.store_commits import created, moved, page, reserve


async def test_concurrent_workers_never_reserve_the_same_run(store, connect, db):
    await store.write([created(key) for key in range(1, 301)])

    async def work(owner):
        own, taken = await connect(db), []
        while some := await reserve(own, owner, limit=7):
            assert len(some) <= 7
            taken += some
        return taken

    shares = await asyncio.gather(*map(work, "abcd"))
    assert sorted(key for share in shares for key in share) == list(range(1, 301))
    for owner, share in zip("abcd", shares, strict=True):
        assert {run.key for run in await store.claims.owned_by(owner)} == set(share)


async def test_orphans_go_to_one_worker_that_serves_them(store, other):
    orphans = [created(key, owner="gone") for key in range(1, 41)]
    spared = [created(41, owner="gone", workflow="Other"), created(42, owner="alive")]
    await store.write(orphans + spared)
    first, second = await asyncio.gather(
        store.claims.reserve_orphans("a", "gone", ["Main"], (), 25),
        other.claims.reserve_orphans("b", "gone", ["Main"], (), 25),
    )
    assert sorted(run.key for run in first + second) == list(range(1, 41))


async def test_the_longest_overdue_goes_first_and_none_goes_early(store):
    later = store.now() + 3600
    await store.write([created(1, due_at=later), created(2, due_at=20), created(3, due_at=10)])
    assert await reserve(store, "a", limit=1) == [3]
    assert await reserve(store, "a") == [2]
    assert await store.claims.next_due("workflow", "Main") == later


async def test_a_refused_version_is_taken_only_to_note_why_or_to_cancel(store):
    await store.write([created(1), created(2, note="no tool"), created(3, note="no tool")])
    await store.request_cancel(3)
    assert await reserve(store, "a", except_versions=["v1"]) == [1, 3]


async def test_a_run_is_given_back_only_by_its_owner(store):
    await store.write([created(1)])
    [reserved] = await store.claims.reserve_due("a", "workflow", "Main", (), 1)
    await store.write([moved(1, 2, "running", owner="b")])
    await store.claims.give_back(reserved, "no tool")
    assert (await store.run("r1")).owner == "b"


@pytest.mark.parametrize("notice", ["answer", "cancel"])
async def test_a_notice_that_races_with_parking_is_not_lost(store, other, notice):
    keys = range(1, 31)
    waits = {key: Wait(key, 2, "ask", "input", b"{}") for key in keys}
    await store.write([created(key, owner="a") for key in keys])
    await store.write([page(key, 2, waits=[waits[key]]) for key in keys])

    async def tell(key):
        if notice == "cancel":
            assert await other.request_cancel(key)
        else:
            assert await other.waits.answer(await other.run(f"r{key}"), waits[key], Answer(b"1"))

    async def park(key):
        await store.write([moved(key, 3, "waiting_for_input")])

    for step in (tell(1), park(1), park(2), tell(2)):
        await step
    await asyncio.gather(*(step(key) for key in keys[2:] for step in (tell, park)))
    statuses = {(await store.run(f"r{key}")).status for key in keys}
    assert statuses == {"cancelling" if notice == "cancel" else "queued"}
    await becomes(lambda: reserve_all(store), list(keys))


async def reserve_all(store):
    """Two stores' clocks may differ by a hair, so it can take a second look."""
    await reserve(store, "b")
    return sorted(run.key for run in await store.claims.owned_by("b"))


async def test_a_run_that_has_read_its_notices_goes_to_wait(store):
    await store.write([created(1, owner="a", notices=2)])
    await store.write([moved(1, 2, "waiting_for_input", notices=2)])
    assert (await store.run("r1")).status == "waiting_for_input"
    assert await reserve(store, "b") == []


async def test_an_owner_lives_by_its_lease_and_dies_with_its_presence(store, connect, db):
    claims = (await connect(db, lease=0.3)).claims
    presence = await store.claims.announce()
    await store.claims.renew(presence.id, 0.05)
    await becomes(lambda: claims.life_of(presence.id), "lapsed")
    await store.claims.renew(presence.id, 3600)
    assert await claims.life_of(presence.id) == "alive"
    presence.end()
    await becomes(lambda: claims.life_of(presence.id), "dead")


async def test_new_work_is_announced_to_other_processes(store, other):
    async def hears_of_it():
        while not await other.run("r1"):
            await other.changed(3600)

    listening = asyncio.create_task(hears_of_it())
    await asyncio.wait([listening], timeout=0.2)
    await store.write([created(1)])
    assert await asyncio.wait_for(listening, 30) is None
