"""SQLite files that are not ours are left as they were, and ours are private."""

import os
import shutil
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from mas_stores import Filter, Store, StoreError
from support.store_commits import created

PAGE = 4096
NOBODY = 65534
# Enough that a transaction with a small cache spills into the file before it commits.
FILL = """
    CREATE TABLE notes AS WITH RECURSIVE n (i) AS (SELECT 1 UNION SELECT i + 1 FROM n LIMIT 99)
    SELECT zeroblob(4000) AS note FROM n"""
HALF_WRITTEN = "PRAGMA cache_size = 1; BEGIN; UPDATE notes SET note = randomblob(4000)"


def contents():
    """`-shm` is shared memory, which any reader writes to. It holds no data."""
    files = Path().iterdir()
    return {file.name: file.name.endswith("-shm") or file.read_bytes() for file in files}


async def assert_refused_untouched(db, message):
    before = contents()
    with pytest.raises(StoreError, match=message):
        await (await Store.open(db)).close()
    assert contents() == before


def run_sql(db, script, *, is_killed=False):
    """With `is_killed`, the files are left as they were while the connection was open."""
    with closing(sqlite3.connect(db, isolation_level=None)) as connection:
        connection.executescript(script)
        left = {file: file.read_bytes() for file in Path().iterdir() if is_killed}
    for file, content in left.items():
        file.write_bytes(content)


@contextmanager
def umask(mask):
    before = os.umask(mask)
    try:
        yield
    finally:
        os.umask(before)


@pytest.fixture
async def ours(db):
    store = await Store.open(db)
    await store.write([created(1)])
    await store.close()
    return Path(db)


@pytest.mark.parametrize(
    "content", [b"\n", b"Dear diary,\n" * 100, b"x" * PAGE, bytes(PAGE)], ids=len
)
async def test_a_file_that_is_no_database_is_refused_untouched(db, content):
    Path(db).write_bytes(content)
    await assert_refused_untouched(db, "not a database")


@pytest.mark.parametrize("is_killed", [False, True], ids=["closed", "killed"])
@pytest.mark.parametrize("mode", ["DELETE", "WAL"])
async def test_another_programs_database_is_refused_untouched(db, mode, is_killed):
    run_sql(db, f"PRAGMA journal_mode = {mode}; {FILL}; {HALF_WRITTEN}", is_killed=is_killed)
    assert (len(contents()) > 1) == is_killed
    await assert_refused_untouched(db, "another program's")


@pytest.mark.parametrize("is_killed", [False, True], ids=["closed", "killed"])
async def test_a_newer_format_is_refused_untouched(ours, is_killed):
    run_sql(ours, "PRAGMA user_version = 99", is_killed=is_killed)
    await assert_refused_untouched(ours, r"format 99.*upgrade")


@pytest.mark.parametrize("length", [1, 100, PAGE, 5 * PAGE + 512, -PAGE, -512, -1])
async def test_a_file_that_was_cut_short_is_refused_untouched(ours, length):
    ours.write_bytes(ours.read_bytes()[:length])
    await assert_refused_untouched(ours, "cut short|malformed")


@pytest.mark.parametrize("start", [0, 16, 100])
async def test_a_damaged_header_or_schema_is_refused_untouched(ours, start):
    with ours.open("r+b") as file:
        file.seek(start)
        file.write(b"\xff" * 16)
    await assert_refused_untouched(ours, "not a database|malformed")


async def test_deeper_damage_is_an_error_when_it_is_read(ours):
    whole = ours.read_bytes()
    ours.write_bytes(whole.replace(page := _page_with(b"queued", whole), bytes(len(page))))
    store = await Store.open(ours)
    with pytest.raises(StoreError, match="malformed"):
        await store.run("r1")
    await store.close()


def _page_with(text, content):
    start = content.index(text) // PAGE * PAGE
    return content[start : start + PAGE]


async def test_a_pipe_is_refused_and_not_waited_on(db):
    os.mkfifo(db)
    with pytest.raises(StoreError, match="not a file"):
        await Store.open(db)


@pytest.mark.parametrize("mode", ["DELETE", "WAL"])
async def test_our_own_file_is_recovered_after_a_kill(ours, mode):
    script = f"PRAGMA journal_mode = {mode}; {FILL}; UPDATE runs SET id = 'kept'; {HALF_WRITTEN}"
    run_sql(ours, script, is_killed=True)
    store = await Store.open(ours)
    assert [run.id for run in await store.runs(Filter(), 2)] == ["kept"]
    await store.close()
    assert list(contents()) == [ours.name]


async def test_looking_at_a_file_drops_no_lock_that_this_process_holds(ours):
    first = await Store.open(ours)
    await first.write([created(2)])
    await (await Store.open(ours)).close()
    # An outsider that finds no lock takes itself for the last, and deletes the log.
    visit = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).execute('PRAGMA user_version')"
    subprocess.run([sys.executable, "-IS", "-c", visit, ours], check=True)
    assert Path(f"{ours}-wal").exists()
    await first.close()


@pytest.mark.parametrize("mask", [0o000, 0o022, 0o277], ids=oct)
@pytest.mark.parametrize("before", ["nothing", "an empty file", "a link to nothing"])
async def test_new_files_are_private_under_any_umask(db, mask, before):
    with umask(mask):
        if before == "an empty file":
            Path(db).touch()
        elif before == "a link to nothing":
            Path(db).symlink_to("real.db")
        store = await Store.open(db)
        presence = await store.claims.announce()
        assert await store.claims.is_present(presence.id)
    made = [path for path in Path().rglob("*") if not path.is_symlink()]
    modes = sorted(stat.filemode(path.stat().st_mode) for path in made)
    presence.end()
    await store.close()
    assert modes == ["-rw-------"] * 4 + ["drwx------"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can use another user's private file")
async def test_root_leaves_no_file_that_the_owner_cannot_open(ours):
    shutil.chown(ours, NOBODY, NOBODY)
    store = await Store.open(ours)
    presence = await store.claims.announce()
    owners = [path.stat().st_uid for path in Path().rglob("*")]
    presence.end()
    await store.close()
    assert owners == [NOBODY] * 5
