"""A backup is a SQLite file, whichever database it is of, and is restored into either.

A copy cannot know what its runs have done since. So those that could go on are held, in the
transaction that makes the copy: no file ever exists in which a worker would take them up.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import aclosing, contextmanager
from pathlib import Path

from mas_stores import sqlite
from mas_stores.database import Database, Dump, Session
from mas_stores.errors import StoreError
from mas_stores.schema import table_names
from mas_stores.sql import IS_HELD, with_rows

# A cancellation calls no tool, so it may go on.
_HOLD = f"""
    UPDATE runs SET status = 'failed', note = ?, due_at = NULL
    WHERE status NOT IN ('completed', 'cancelled', 'cancelling')
        AND pruned_at IS NULL AND NOT {IS_HELD}"""
_DISOWN = """
    UPDATE runs SET owner = NULL, home = NULL,
        due_at = CASE WHEN status = 'cancelling' THEN updated_at END
    WHERE owner IS NOT NULL OR home IS NOT NULL"""


async def back_up(database: Database, path: Path, why_held: str) -> None:
    with _appearing_whole(path) as draft:
        async with sqlite.filling(draft) as session:
            await _copy(database.dump(_tables()), session, why_held)


async def restore(database: Database, path: Path, why_held: str) -> list[str]:
    """All or nothing. Returns the ids of the runs that are held, oldest first."""
    async with database.transaction() as session:
        await session.serialize()
        for table in _tables():
            if await session.query(f"SELECT 1 FROM {table} LIMIT 1"):
                raise StoreError("this database is not empty; restore into a new one")
        await _copy(sqlite.dump_file(path, _tables()), session, why_held)
        held = await session.query(f"SELECT id FROM runs WHERE {IS_HELD} ORDER BY key")
    return [run_id for (run_id,) in held]


async def _copy(dump: Dump, session: Session, why_held: str) -> None:
    async with aclosing(dump):
        async for table, rows in dump:
            for statement in with_rows(f"INSERT INTO {table} VALUES {{}}", rows):
                await session.query(*statement)
    await session.query(_DISOWN)
    await session.query(_HOLD, (why_held,))


def _tables() -> list[str]:
    return [table for table in table_names() if table != "leases"]


@contextmanager
def _appearing_whole(path: Path) -> Iterator[Path]:
    """Gives a private draft, which takes the name only if it is finished and the name is free."""
    try:
        if os.path.lexists(path):
            raise FileExistsError
        with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=path.parent) as folder:
            draft = Path(folder, "backup")
            draft.touch(0o600)
            yield draft
            path.touch(0o600, exist_ok=False)  # Not every file system has hard links.
            draft.replace(path)
        _sync(path.parent)
    except FileExistsError:
        raise StoreError(f"{path} exists, and a backup replaces nothing; give a new name") from None
    except OSError as error:
        raise StoreError(f"cannot write {path}: {error.strerror}") from error


def _sync(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
