from contextlib import AsyncExitStack

import pytest

from mas_stores import Store


@pytest.fixture
def db(either_db):
    return either_db


@pytest.fixture
async def connect():
    """Opens stores, each standing for a process of its own."""
    async with AsyncExitStack() as stack:

        async def open_store(location, **options):
            store = await Store.open(location, **options)
            stack.push_async_callback(store.close)
            return store

        yield open_store


@pytest.fixture
async def store(connect, db):
    return await connect(db)


@pytest.fixture
async def other(connect, db):
    return await connect(db)
