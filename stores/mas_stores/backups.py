"""A backup is a SQLite file, whichever database it is of, and is restored into either.

Runs are held in the transaction that makes the copy, so no file ever exists in which a worker
would take them up.
"""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import aclosing, contextmanager, suppress
from pathlib import Path

from mas_stores import sqlite
from mas_stores.database import Database, Dump, Portion, Session
from mas_stores.errors import StoreError
from mas_stores.holding import hold_runs
from mas_stores.schema import blobs_by_table
from mas_stores.sql import IS_HELD, with_rows

ROWS_AT_ONCE = 256
LARGE_ROW = 2**16
ABANDONED_AFTER = 600

_DRAFT_FOLDER, _DRAFT = ".mas-unfinished-", "backup"


async def back_up(database: Database, path: Path, name: str) -> None:
    with _appearing_whole(path) as draft:
        async with sqlite.filling(draft) as session:
            await _copy(database.dump(_portions()), session)
            await hold_runs(session, name)


async def restore(database: Database, path: Path, own: str | None) -> list[str]:
    """All or nothing. Returns the ids of the runs that are held, oldest first.

    `own` is the caller's presence.
    """
    workers = set(await database.presences()) - {own}
    async with database.transaction() as session:
        await session.serialize()
        for table in _tables():
            if await session.query(f"SELECT 1 FROM {table} LIMIT 1"):
                raise StoreError("this database is not empty; restore into a new one")
        # One that outlived its database would write on from steps that the backup lacks.
        if workers:
            raise StoreError("a worker is still at this database; stop every one, then restore")
        await _copy(sqlite.dump_file(path, _portions()), session)
        await hold_runs(session)
        held = await session.query(f"SELECT id FROM runs WHERE {IS_HELD} ORDER BY key")
    return [run_id for (run_id,) in held]


async def _copy(dump: Dump, session: Session) -> None:
    async with aclosing(dump):
        async for table, rows in dump:
            for statement in with_rows(f"INSERT INTO {table} VALUES {{}}", rows):
                await session.query(*statement)


def _tables() -> dict[str, list[str]]:
    return {table: blobs for table, blobs in blobs_by_table().items() if table != "leases"}


def _portions() -> list[Portion]:
    """Large rows go one at a time, so that a copy takes little memory, whatever it holds."""
    portions = []
    for table, blobs in _tables().items():
        size = " + ".join(f"coalesce(length({blob}), 0)" for blob in blobs) or "0"
        portions.append(Portion(table, f"{size} < {LARGE_ROW}", ROWS_AT_ONCE))
        portions.append(Portion(table, f"{size} >= {LARGE_ROW}", 1))
    return portions


@contextmanager
def _appearing_whole(path: Path) -> Iterator[Path]:
    """Gives a private draft, which takes the name only if it is finished and the name is free."""
    try:
        if os.path.lexists(path):
            raise FileExistsError
        _sweep(path.parent)
        with tempfile.TemporaryDirectory(prefix=_DRAFT_FOLDER, dir=path.parent) as folder:
            draft = Path(folder, _DRAFT)
            draft.touch(0o600)
            yield draft
            path.touch(0o600, exist_ok=False)  # Not every file system has hard links.
            draft.replace(path)
        _sync(path.parent)
    except FileExistsError:
        raise StoreError(f"{path} exists, and a backup replaces nothing; give a new name") from None
    except OSError as error:
        raise StoreError(f"cannot write {path}: {error.strerror}") from error


def _sweep(folder: Path) -> None:
    """The draft of a backup that was killed would keep its room, and its customers' data."""
    for draft in folder.glob(f"{_DRAFT_FOLDER}*/{_DRAFT}"):
        with suppress(OSError):
            if draft.stat().st_mtime < time.time() - ABANDONED_AFTER:
                shutil.rmtree(draft.parent)


def _sync(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
