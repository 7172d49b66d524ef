import pytest

from mas_stores import Filter
from support.store_commits import created, moved


async def keys(store, limit=10, **wanted):
    return [run.key for run in await store.runs(Filter(**wanted), limit)]


@pytest.mark.parametrize(
    "text", ["' OR '1'='1", '"; DROP TABLE runs; --', "%", "_", "?", "$1", "{}", "\\"]
)
async def test_filters_match_literally(store, text):
    plain = created(1, workflow="x", labels={"x": "x"})
    await store.write([plain, created(2, id=text, workflow=text, labels={text: text})])
    assert await keys(store, workflow=text) == [2]
    assert await keys(store, labels={text: text}) == [2]
    assert await keys(store, labels={"x": text}) == []
    assert await keys(store, labels={text: "x"}) == []
    assert await keys(store, status=text) == []
    assert (await store.run(text)).key == 2


async def test_filters_combine_and_page_newest_first(store):
    def labels(key):
        return {"half": str(key % 2), "third": str(key % 3)}

    await store.write([created(key, labels=labels(key)) for key in range(1, 25)])
    await store.write([moved(12, 2, "completed")])
    both = {"half": "0", "third": "0"}
    assert await keys(store, labels=both) == [24, 18, 12, 6]
    assert await keys(store, 2, labels=both, status="queued", workflow="Main") == [24, 18]
    assert await keys(store, 2, labels=both, status="queued", before=18) == [6]
    assert await keys(store, 3, before=10) == [9, 8, 7]
