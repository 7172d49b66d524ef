import asyncio
import sqlite3

import asyncpg

from mas_actors.server import health
from support.polling import becomes

WELL, UNWELL = (200, {"status": "ok"}), (503, {"status": "unavailable"})


async def health_of(client):
    response = await client.get("/flows/healthz", headers={"authorization": ""})
    return response.status_code, response.json()


async def lock(db):
    """Returns a function that lets it go."""
    if "://" in db:
        outsider = await asyncpg.connect(db)
        await outsider.execute("BEGIN; LOCK mas_actors.leases")
        return outsider.terminate
    outsider = sqlite3.connect(db)
    outsider.execute("BEGIN IMMEDIATE")
    return outsider.close


async def test_health_is_503_while_the_database_does_not_answer(hosted, either_db, monkeypatch):
    monkeypatch.setattr(health, "PATIENCE", 0.2)
    async with hosted(either_db) as (_, client):
        await becomes(lambda: health_of(client), WELL)
        let_go = await lock(either_db)
        answers = await asyncio.gather(*(health_of(client) for _ in range(20)))
        let_go()
        assert answers == [UNWELL] * 20
        await becomes(lambda: health_of(client), WELL)


async def test_health_is_503_while_postgres_is_down_or_the_engine_drains(hosted, cluster):
    async with hosted(cluster.emptied()) as (engine, client):
        await asyncio.to_thread(cluster.stop)
        try:
            assert await health_of(client) == UNWELL
        finally:
            await asyncio.to_thread(cluster.start)
        await becomes(lambda: health_of(client), WELL)
        await engine.drain()
        assert await health_of(client) == UNWELL
