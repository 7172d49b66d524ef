import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from mas_stores import Filter, Store, StoreError

OPENER = """
import asyncio, sys
from mas_stores import Store
from support.store_commits import created

async def main(db, key):
    print(flush=True)
    sys.stdin.read()
    store = await Store.open(db)
    await store.write([created(int(key))])
    await store.close()

asyncio.run(main(*sys.argv[1:]))
"""


def run_sql(request, db, *, sqlite, postgres):
    if "://" in db:
        request.getfixturevalue("cluster").sql(postgres)
    else:
        with closing(sqlite3.connect(db, isolation_level=None)) as connection:
            connection.execute(sqlite)


async def test_several_processes_open_one_new_database_at_once(db, connect):
    options = {
        "stdin": subprocess.PIPE,
        "stdout": subprocess.PIPE,
        "cwd": Path(__file__).parents[1],
    }
    with ExitStack() as stack:
        commands = [[sys.executable, "-c", OPENER, db, key] for key in "12345"]
        openers = [stack.enter_context(subprocess.Popen(c, **options)) for c in commands]
        for opener in openers:
            opener.stdout.readline()
        for opener in openers:
            opener.stdin.close()
    assert [opener.returncode for opener in openers] == [0] * 5
    assert len(await (await connect(db)).runs(Filter(), 10)) == 5


async def test_another_format_is_refused(request, db):
    await (await Store.open(db)).close()
    postgres = "UPDATE mas_actors.format SET version = 99"
    run_sql(request, db, sqlite="PRAGMA user_version = 99", postgres=postgres)
    with pytest.raises(StoreError, match=r"format 99.*upgrade"):
        await Store.open(db)


async def test_another_programs_tables_are_refused(request, db):
    postgres = "CREATE SCHEMA mas_actors; CREATE TABLE mas_actors.runs (n INT)"
    run_sql(request, db, sqlite="CREATE TABLE runs (n INT)", postgres=postgres)
    with pytest.raises(StoreError, match="another program's"):
        await Store.open(db)


@pytest.mark.parametrize(
    ("change", "part"),
    [
        ("DROP TABLE {}memories", "memories"),
        ("ALTER TABLE {}runs DROP COLUMN note", "runs"),
        ("ALTER TABLE {}pages ADD COLUMN extra TEXT", "pages"),
        ("DROP INDEX {}waits_by_key", "waits_by_key"),
    ],
)
async def test_our_format_with_other_tables_is_refused(request, db, change, part):
    await (await Store.open(db)).close()
    run_sql(request, db, sqlite=change.format(""), postgres=change.format("mas_actors."))
    with pytest.raises(StoreError, match=f"claims format 1, but its `{part}`"):
        await Store.open(db)


async def test_a_table_that_someone_added_does_no_harm(request, db, connect):
    await (await Store.open(db)).close()
    added = "CREATE TABLE {}replicated (n INT PRIMARY KEY)"
    run_sql(request, db, sqlite=added.format(""), postgres=added.format("mas_actors."))
    assert await (await connect(db)).runs(Filter(), 1) == []
