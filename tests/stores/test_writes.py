import asyncio

import pytest

from mas_stores import Conflict, Filter, Wait
from mas_stores.sql import MOST_PARAMETERS
from support.store_commits import created, moved, page


async def bodies(store, key):
    return [stored.body for stored in await store.pages(key, 1, 100)]


async def test_a_refused_batch_leaves_nothing_behind(store):
    await store.write([created(1, owner="a"), created(2, owner="a")])
    parks = moved(1, 2, "waiting_for_input", waits=[Wait(1, 2, "ask", "input", b"{}")])
    new = created(3, version="v2", labels={"customer": "c"})
    with pytest.raises(Conflict):
        await store.write([parks, new, page(2, 1)])
    assert await bodies(store, 1) == [b"created"]
    assert (await store.run("r1")).owner == "a"
    assert await store.waits.pending(1) == []
    assert await store.run("r3") is None
    assert await store.labels([3]) == {}

    await store.write([new])
    assert await store.program("v2") == b"{}"


async def test_a_batch_too_large_for_one_statement_is_still_one_commit(store):
    keys = range(1, MOST_PARAMETERS + 2)
    await store.write([created(key, owner="a") for key in keys])
    with pytest.raises(Conflict):
        await store.write([*(page(key, 2) for key in keys[:-1]), page(keys[-1], 1)])
    assert await bodies(store, 1) == [b"created"]


async def test_an_id_is_given_to_one_run(store, other):
    writes = store.write([created(1, id="r")]), other.write([created(2, id="r")])
    outcomes = await asyncio.gather(*writes, return_exceptions=True)
    assert {type(outcome) for outcome in outcomes} == {type(None), Conflict}
    assert len(await store.runs(Filter(), 10)) == 1


@pytest.mark.parametrize("late", [page(1, 2), moved(1, 2, "completed")], ids=["page", "ending"])
async def test_a_claim_fences_off_the_old_owner(store, other, late):
    await store.write([created(1, owner="old")])
    await other.write([moved(1, 2, "running", owner="new")])
    with pytest.raises(Conflict):
        await store.write([late])
    assert not await store.holds(late.page)
    run = await store.run("r1")
    assert (run.status, run.owner) == ("running", "new")


async def test_the_fence_outlasts_pruning(store, other):
    await store.write([created(1, owner="old")])
    await other.write([moved(1, 2, "completed")])
    assert await other.prune(0) == 1
    with pytest.raises(Conflict):
        await store.write([page(1, 2, b"the intent to pay again")])
    assert await bodies(store, 1) == []


async def test_a_batch_sent_again_changes_nothing(store, other):
    await store.write([created(1, owner="a")])
    batch = [moved(1, 2, "queued", due_at=1), created(2, exclusive="k")]
    await store.write(batch)
    await other.write([moved(1, 3, "running", owner="b")])
    before = await store.runs(Filter(), 10)
    with pytest.raises(Conflict):
        await store.write(batch)
    assert await store.holds(batch[0].page)
    assert await store.runs(Filter(), 10) == before


async def test_recovery_skips_the_pages_that_were_summed_up(store):
    summary = page(1, 5)
    summary.page.back = 2
    for commit in (created(1), page(1, 2), page(1, 3), page(1, 4), summary, page(1, 6)):
        await store.write([commit])
    assert [needed.seq for needed in await store.needed_pages(1)] == [1, 2, 5, 6]


async def test_a_signal_sent_again_may_give_its_members_in_another_order(store):
    await store.write([created(1)])
    values = b'{"a":1,"b":[{"c":2,"d":3}]}', b'{"b":[{"d":3,"c":2}],"a":1}', b'{"a":1,"b":[]}'
    outcomes = [await store.waits.signal(1, "news", value, "key") for value in values]
    assert outcomes == ["sent", "repeated", "conflicting"]


async def test_labels_can_be_added_but_not_changed_or_given_to_a_pruned_run(store):
    await store.write([created(1, labels={"a": "old"}), created(2, owner="me")])
    await store.write([moved(2, 2, "completed")])
    await store.prune(0)
    for run in (1, 2):
        await store.add_labels(run, {"a": "new", "b": "new"})
    assert await store.labels([1, 2]) == {1: {"a": "old", "b": "new"}}
