import pytest

from engine.conftest import db, engine, flow, world  # noqa: F401
from support.engine_store import faulty


@pytest.fixture
async def store(db):  # noqa: F811
    """One whose clock a test can move on, by adding to `skipped`."""
    async with faulty(db) as opened:
        real_now, opened.skipped = opened.now, 0
        opened.now = opened._database.now = lambda: real_now() + opened.skipped
        yield opened
