"""A `FaultyStore` on a test's database."""

from contextlib import asynccontextmanager

from mas_actors.testing import Crash, FaultyStore

__all__ = ["Crash", "faulty"]


@asynccontextmanager
async def faulty(db):
    store = await FaultyStore.open(db)
    try:
        yield store
    finally:
        await store.close()
