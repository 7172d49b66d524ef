"""Writes the fixture for today's format, as a killed process would leave its database.

    cd tests && uv run python -m formats.write_fixture

It never replaces one: a fixture stands for what users have on their disks.
"""

import asyncio
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from attrs import evolve

from mas_actors import RunFailed, RunWaiting, ToolError, load
from mas_stores.schema import FORMAT
from mas_stores.sqlite import SqliteDatabase
from support.engine_world import DECLARATIONS, World, committed, uses

SOURCE = """
schema Job { kind: String  key: String  amount: Decimal }
agent Clerk { provider Model model "m" output String tools { allow Read  allow Pay approve } }
workflow Main {
  input Job  output String
  exclusive input.key
  step first { call Pay { name: f"{run.id} first" } save as first }
  switch input.kind {
    "chat" { step chat { agent Talker context { input } memory "ann" save as result } }
    "agent" { step clerk { agent Clerk context { input } memory "ann" save as result } }
    "put" {
      step put { call Put { name: run.id } save as put }
      let result = put.text
    }
    "pay" {
      step pay { call Pay { name: run.id } save as paid }
      let result = paid.text
    }
    "sleep" {
      sleep 1h
      let result = "rested"
    }
    else {
      loop rounds {
        params { n: Int = 1  heard: String = "" } output String max 2
        step question { ask String { prompt f"Round {n}?" } save as answer }
        step news { receive String { signal "news" } save as news }
        if n == 2 { break heard + answer + news }
        else { continue { n: n + 1, heard: answer + news } }
        save as result
      }
    }
  }
  finish with f"{first.text}, {result}, {input.amount}"
}"""
# Long past on any machine, so that every timer is due when the fixture is opened.
BEGINNING = 1_600_000_000


async def leave_runs(db, workflow):
    def job(run_id, kind, key=None):
        given = {"kind": kind, "key": key or run_id, "amount": "1.10"}
        return {"workflow": workflow, "input": given, "run_id": run_id, "labels": {"who": "Zoë"}}

    async def go_on(running):
        with suppress(RunFailed, RunWaiting):
            await running

    async def interrupt(run_id, kind):
        gate = world.hold(run_id)
        await engine.start(**job(run_id, kind))
        await world.started[run_id].wait()
        return gate

    world = World()
    world.on("failed", ToolError("not today"))
    signed = evolve(uses("Read", "order"), opaque={"signature": "s"})
    world.replies["Clerk"] = [signed, uses("Pay", "refund")]
    async with world.engine(db) as engine:
        await engine.run(**job("pruned", "put"))
        await engine.prune("0s")
        await interrupt("uncertain", "pay")
    async with world.engine(db, grace=60) as engine:
        await go_on(engine.resume("uncertain"))
        await engine.run(**job("completed", "chat"))
        await go_on(engine.run(**job("failed", "put")))
        await go_on(engine.run(**job("talking", "agent")))
        await go_on(engine.run(**job("cancelled", "ask")))
        await engine.cancel("cancelled")
        await go_on(engine.run(**job("asking", "ask")))
        await engine.respond("asking", "a", key="first answer", by="Ann")
        for value in "12":
            await engine.signal("asking", "news", value, key=value)
        await go_on(engine.resume("asking"))
        await engine.submit(**job("queued", "chat"))
        await engine.submit(**job("behind", "put", key="asking"))
        await engine.start(**job("sleeping", "sleep"))
        await committed(engine, "execution.suspended", "", "sleeping")
        gates = [
            await interrupt("putting", "put"),
            await interrupt("paying", "pay"),
            await interrupt("cancelling", "pay"),
        ]
        await engine.cancel("cancelling", wait=False)
        statements = list(dump(db))
        for gate in gates:
            gate.set()
    [in_flight] = world.contexts["putting"]
    return [
        f"-- Format {FORMAT}, written by write_fixture.py. `utf8` gives a text's bytes.",
        f"-- The call in flight in `putting` has the idempotency key {in_flight.idempotency_key}",
        *statements,
    ]


def dump(db):
    with closing(sqlite3.connect(db)) as connection:
        connection.execute("BEGIN")
        parts = connection.execute("SELECT type, name, sql FROM sqlite_master WHERE sql NOTNULL")
        for kind, name, sql in parts.fetchall():
            yield f"{sql};"
            for row in connection.execute(f"SELECT * FROM {name}") if kind == "table" else ():
                yield f"INSERT INTO {name} VALUES ({', '.join(map(literal, row))});"


def literal(value):
    if isinstance(value, bytes):
        return f"utf8({literal(value.decode())})"
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return "NULL" if value is None else repr(value)


def main():
    fixture, began = Path(__file__).with_name(f"format-{FORMAT}.sql"), time.time()
    if fixture.exists():
        raise SystemExit(f"{fixture} exists")
    clock = patch.object(SqliteDatabase, "now", lambda _: time.time() - began + BEGINNING)
    with TemporaryDirectory() as folder, clock:
        source = Path(folder, "main.mail")
        source.write_text(DECLARATIONS + SOURCE)
        lines = asyncio.run(leave_runs(Path(folder, "runs.db"), load(source)))
    fixture.write_text("\n".join(lines) + "\n", "utf-8")


if __name__ == "__main__":
    main()
