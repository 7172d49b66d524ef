"""Erased data is gone from the files, not only from the tables."""

import asyncio
import random
from contextlib import suppress
from pathlib import Path

from mas_actors import Engine, RunFailed, RunWaiting


async def attempt(engine, refund, run_id, ending="pay", customer=None, **labels):
    claim = {"customer": customer or run_id, "ending": ending}
    with suppress(RunFailed, RunWaiting):
        await engine.run(refund, claim, run_id=run_id, labels=labels)


def bytes_of(db):
    return b"".join(
        path.read_bytes() for path in Path(db).parent.glob("runs.db*") if path.is_file()
    )


async def test_erase_leaves_no_copy_from_rows_that_sqlite_moved(db, refund, pay):
    shuffled = random.Random(1)
    names = [f"customer-{number:02}-" for number in range(20)]
    async with Engine(db, tools=[pay]) as engine:
        owners = enumerate(shuffled.choices(names, k=600))
        await asyncio.gather(
            *(
                attempt(engine, refund, f"r{n}", customer=who + "x" * n, who=who)
                for n, who in owners
            )
        )
        for name in shuffled.sample(names, 15):
            await engine.erase({"who": name})
            assert bytes_of(db).count(name.encode()) == 0


async def test_erase_leaves_nothing_in_postgres_tables_files_or_statistics(cluster, refund, pay):
    async with Engine(cluster.emptied(), tools=[pay]) as engine:
        for number, who in enumerate(["Bartholomew", "Wilhelmina"] * 5):
            await attempt(engine, refund, f"r{number}", customer=who, who=who)
        cluster.sql("ANALYZE")  # As autovacuum does in time.
        await engine.erase({"who": "Wilhelmina"})
    cluster.sql("CHECKPOINT")
    holders = cluster.sql(
        "SELECT relname FROM pg_class WHERE relnamespace = 'mas_actors'::regnamespace "
        "AND position('Wilhelmina' IN pg_read_binary_file(pg_relation_filepath(oid))) > 0"
    )
    sampled = cluster.sql("SELECT tablename FROM pg_stats s WHERE s::text LIKE '%Wilhelmina%'")
    assert (holders.split(), sampled.split()) == ([], [])
