import asyncio

from mas_stores import RESOLUTION, Answer, Wait
from support.polling import becomes
from support.store_commits import created, moved, reserve


async def queue(store, *keys, exclusive="k"):
    for key in keys:
        await store.write([created(key, exclusive=exclusive)])


async def end(store, key, status="completed", **parts):
    await store.write([moved(key, 2, status, is_exclusive=True, **parts)])


async def test_turns_follow_submission_and_keys_are_independent(store):
    await queue(store, 3, 1, 2)
    await queue(store, 4, exclusive="another")
    assert await reserve(store, "a") == [3, 4]
    for ended, following in [(3, [1]), (1, [2]), (2, [])]:
        assert await reserve(store, "a") == []
        await end(store, ended)
        assert await reserve(store, "a") == following


async def test_a_run_cancelled_in_the_queue_lets_nobody_past_the_holder(store):
    await queue(store, 1, 2, 3)
    await store.request_cancel(2)
    assert await reserve(store, "a") == [1, 2]
    await end(store, 2, "cancelled")
    assert await reserve(store, "a") == []
    await end(store, 1)
    assert await reserve(store, "a") == [3]


async def test_a_failed_run_holds_its_key_until_resolved_and_resumes_at_the_back(store):
    await queue(store, 1, 2)
    doubt = Wait(1, 2, "pay", RESOLUTION, b"{}")
    await end(store, 1, "failed", waits=[doubt])
    assert await reserve(store, "a") == []
    failed = await store.run("r1")
    assert await store.waits.answer(failed, doubt, Answer(b"{}"))
    await store.requeue(failed, None)
    assert await reserve(store, "a") == [2]
    await end(store, 2)
    assert await reserve(store, "a") == [1]


async def test_a_run_that_joins_as_the_holder_leaves_is_not_stranded(store, other):
    await queue(store, 1)
    for key in range(1, 30):
        await becomes(lambda: reserve(store, "a"), [key])
        await asyncio.gather(end(store, key), queue(other, key + 1))
