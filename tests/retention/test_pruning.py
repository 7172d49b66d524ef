import asyncio
import random
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import pytest

from mas_actors import Engine, Refused, RunFailed, RunWaiting


@pytest.fixture
async def engine(either_db, pay):
    async with Engine(either_db, tools=[pay]) as opened:
        yield opened


async def attempt(engine, refund, run_id, ending="pay", customer=None, **labels):
    claim = {"customer": customer or run_id, "ending": ending}
    with suppress(RunFailed, RunWaiting):
        await engine.run(refund, claim, run_id=run_id, labels=labels)


async def expired(engine):
    views = [await engine.show(run.id) for run in await engine.runs()]
    return {view.id for view in views if view.absent.get("output") == "expired"}


def bytes_of(db):
    return b"".join(
        path.read_bytes() for path in Path(db).parent.glob("runs.db*") if path.is_file()
    )


async def test_prune_spares_the_young_the_unfinished_and_the_uncertain(engine, refund):
    for ending in ("pay", "wait", "fail", "crash"):
        await attempt(engine, refund, ending, ending)
    await engine.submit(refund, {"customer": "c", "ending": "pay"}, run_id="queued")
    assert await engine.prune("1h") == 0
    assert await engine.prune(timedelta(0)) == 2
    assert await expired(engine) == {"pay", "fail"}

    await engine.cancel("crash")
    assert await engine.prune("0s") == 0
    await engine.resolve("crash", fail=True)
    await engine.cancel("wait")
    assert await engine.prune("0s") == 2
    assert await engine.resume("queued") == "paid c"


@pytest.mark.parametrize("is_erased", [False, True])
async def test_a_pruned_id_can_never_pay_again(engine, refund, payments, is_erased):
    claim = {"customer": "c", "ending": "pay"}
    await engine.run(refund, claim, run_id="r1", labels={"who": "c"})
    await (engine.erase({"who": "c"}) if is_erased else engine.prune("0s"))
    assert (await engine.show("r1")).labels == {}
    for again in (
        lambda: engine.run(refund, claim, run_id="r1"),
        lambda: engine.submit(refund, claim, run_id="r1"),
        lambda: engine.resume("r1"),
        lambda: engine.respond("r1", "yes"),
        lambda: anext(engine.events("r1")),
    ):
        with pytest.raises(Refused, match="TMAS2008"):
            await again()
    assert payments == ["c"]
    assert await engine.run(refund, claim, run_id="r2") == "paid c"


async def test_prune_goes_on_past_one_batch(engine, refund):
    await asyncio.gather(*(attempt(engine, refund, f"r{number}") for number in range(130)))
    assert await engine.prune("0s") == 130


@pytest.mark.parametrize("age", ["soon", "-1d", "30", timedelta(days=-1)])
async def test_an_age_must_be_a_duration(db, age):
    async with Engine(db) as engine:
        with pytest.raises(Refused, match="TMAS2004"):
            await engine.prune(age)


async def test_runs_are_listed_and_erased_by_all_the_labels_given(engine, refund):
    await attempt(engine, refund, "a1", who="a", shop="1")
    await attempt(engine, refund, "a2", who="a", shop="2")
    await attempt(engine, refund, "a3", "wait", who="a", shop="1")
    await attempt(engine, refund, "b1", who="b", shop="1")
    assert [run.id for run in await engine.runs(labels={"who": "a"})] == ["a3", "a2", "a1"]
    with pytest.raises(Refused, match="at least one label"):
        await engine.erase({})
    erasure = await engine.erase({"who": "a", "shop": "1"})
    assert (erasure.erased, erasure.spared) == (1, ["a3"])
    assert [run.id for run in await engine.runs()] == ["b1", "a3", "a2"]
    assert (await engine.show("a1")).labels == {}


async def tell_of_two_customers(engine, refund):
    """Each customer's name is in every place that a run stores anything."""
    for name in ("Wilhelmina", "Bartholomew"):
        for ending in ("pay", "fail", "wait", "crash"):
            run_id = f"{name}-{ending}"
            await attempt(engine, refund, run_id, ending, f"{name} {ending}", who=name)
        run_id = f"{name}-wait"
        await engine.signal(run_id, "note", name * 2000, key=name)
        await engine.respond(run_id, name, key=name, by=name)
        await engine.resume(run_id)
        await engine.resolve(f"{name}-crash", output={"receipt": name})


async def test_erase_leaves_nothing_in_sqlite_files(db, refund, pay):
    async with Engine(db, tools=[pay]) as engine, Engine(db) as other:
        await tell_of_two_customers(engine, refund)
        assert b"Wilhelmina" in bytes_of(db)
        assert (await other.erase({"who": "Wilhelmina"})).erased == 4
        assert b"Wilhelmina" not in bytes_of(db)
        assert (await engine.show("Bartholomew-wait")).output == "paid Bartholomew wait"


async def test_erase_leaves_no_row_in_postgres(cluster, refund, pay):
    def everything():
        sql = "SELECT tablename FROM pg_tables WHERE schemaname = 'mas_actors'"
        selects = [f"SELECT * FROM mas_actors.{table};" for table in cluster.sql(sql).split()]
        return cluster.sql("SET bytea_output = 'escape';" + "".join(selects))

    async with Engine(cluster.emptied(), tools=[pay]) as engine:
        await tell_of_two_customers(engine, refund)
        assert (await engine.erase({"who": "Wilhelmina"})).erased == 4
        stored = everything()
    assert "paid Bartholomew" in stored
    assert "Wilhelmina" not in stored


async def test_erase_leaves_no_copy_from_rows_that_sqlite_moved(db, refund, pay):
    shuffled = random.Random(1)
    names = [f"customer-{number:02}-" for number in range(20)]
    async with Engine(db, tools=[pay]) as engine:
        owners = enumerate(shuffled.choices(names, k=600))
        await asyncio.gather(
            *(
                attempt(engine, refund, f"{who}{n}", customer=who + "x" * n, who=who)
                for n, who in owners
            )
        )
        for name in shuffled.sample(names, 15):
            await engine.erase({"who": name})
            assert bytes_of(db).count(name.encode()) == 0


@pytest.mark.parametrize("other", ["Bartholomew", "Wilhelmina"])
async def test_erase_leaves_nothing_in_postgres_tables_files_or_statistics(
    cluster, refund, pay, other
):
    async with Engine(cluster.emptied(), tools=[pay]) as engine:
        for number, who in enumerate([other, "Wilhelmina"] * 5):
            await attempt(engine, refund, f"{who}{number}", customer=who, who=who)
        cluster.sql("ANALYZE")  # As autovacuum does in time.
        await engine.erase({"who": "Wilhelmina"})
    cluster.sql("CHECKPOINT")
    holders = cluster.sql(
        "SELECT relname FROM pg_class WHERE relnamespace = 'mas_actors'::regnamespace "
        "AND position('Wilhelmina' IN pg_read_binary_file(pg_relation_filepath(oid))) > 0"
    )
    sampled = cluster.sql("SELECT tablename FROM pg_stats s WHERE s::text LIKE '%Wilhelmina%'")
    assert (holders.split(), sampled.split()) == ([], [])
