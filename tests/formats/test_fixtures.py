"""What each format's engine left on disk must open and finish."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import get_args

import pytest

from mas_actors import ModelReply, RunWaiting
from mas_stores import Status, Store
from mas_stores.schema import FORMAT
from support.clients import assert_paired
from support.engine_world import World, events_of, failure_of

FIXTURES = [Path(__file__).with_name(f"format-{number + 1}.sql") for number in range(FORMAT)]
STATUSES = {
    "pruned": "completed",
    "completed": "completed",
    "failed": "failed",
    "cancelled": "cancelled",
    "queued": "queued",
    "behind": "queued",
    "putting": "running",
    "paying": "running",
    "cancelling": "cancelling",
    "sleeping": "sleeping",
    "asking": "waiting_for_input",
    "talking": "waiting_for_input",
    "uncertain": "needs_resolution",
}
POSTGRES_SCHEMA = """
    SELECT concat_ws(' ', table_name, ordinal_position, column_name, data_type, is_nullable)
    FROM information_schema.columns WHERE table_schema = 'mas_actors'
    UNION SELECT indexdef FROM pg_indexes WHERE schemaname = 'mas_actors' ORDER BY 1"""


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda fixture: fixture.stem)
async def test_runs_in_every_status_open_and_finish(either_db, restore, fixture):
    async def finishes(run_id, result):
        assert await engine.resume(run_id) == f"{run_id.upper()} FIRST, {result}, 1.10"

    restore(either_db, fixture)
    world = World()
    async with world.engine(either_db, lease=2) as engine:
        assert {run.id: run.status for run in await engine.runs()} == STATUSES
        assert set(STATUSES.values()) == set(get_args(Status))
        assert len(await engine.runs(labels={"who": "Zoë"})) == len(STATUSES) - 1
        assert (await failure_of(engine.resume("pruned"))).code == "TMAS2008"
        await finishes("completed", "answer")
        await finishes("failed", "FAILED")
        await finishes("sleeping", "rested")

        await finishes("putting", "PUTTING")
        [key] = re.findall(r"has the idempotency key (\S+)", fixture.read_text("utf-8"))
        assert [ctx.idempotency_key for ctx in world.contexts["putting"]] == [key]

        for run_id in ("uncertain", "paying"):
            with pytest.raises(RunWaiting):
                await engine.resume(run_id)
            await engine.resolve(run_id, output={"text": "by hand"})
            await finishes(run_id, "by hand")

        for run_id in ("cancelled", "cancelling"):
            assert (await failure_of(engine.resume(run_id))).code == "TMAS2010"
        assert [item.kind for item in (await engine.show("cancelling")).pending] == ["resolution"]

        with pytest.raises(RunWaiting):
            await engine.resume("behind")
        await engine.respond("asking", "a", key="first answer")
        await engine.respond("asking", "b")
        await finishes("asking", "a1b2")
        await finishes("behind", "BEHIND")

        await engine.respond("talking", {"approved": True})
        await finishes("talking", "answer")
        _, signed, read, _, paid = conversation = world.requests[-1].messages
        assert_paired(conversation)
        assert signed.opaque == {"signature": "s"}
        assert ("ORDER" in read.content, "REFUND" in paid.content) == (True, True)

        await finishes("queued", "answer")
        remembered, reply, _ = world.requests[-1].messages
        assert ("completed" in remembered.text, reply) == (True, ModelReply("answer"))

        for run_id in STATUSES.keys() - {"pruned"}:
            events = await events_of(engine, run_id)
            assert [event.seq for event in events] == list(range(1, len(events) + 1))
            assert events[-1].kind == "execution.ended"
    assert world.calls == [
        *("failed", "putting", "behind first", "behind"),
        *("refund", "Clerk[3]", "queued first", "Talker[2]"),
    ]


async def test_the_schema_changes_only_with_the_format(either_db, restore, request):
    def take_schema():
        if "://" in either_db:
            cluster = request.getfixturevalue("cluster")
            found = cluster.sql(POSTGRES_SCHEMA).splitlines()
            cluster.emptied()
            return found
        with closing(sqlite3.connect(either_db)) as connection:
            parts = connection.execute("SELECT sql FROM sqlite_master WHERE sql NOTNULL").fetchall()
        Path(either_db).unlink()
        return sorted(" ".join(sql.split()) for (sql,) in parts)

    restore(either_db, FIXTURES[-1])
    kept = take_schema()
    await (await Store.open(either_db)).close()
    assert take_schema() == kept, "raise FORMAT, migrate the older ones, and run write_fixture.py"
