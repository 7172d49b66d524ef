"""Removing what runs hold. The run's row stays, so that its id can never pay again."""

from mas_stores.database import Database
from mas_stores.sql import IS_OVER, marks

_AT_ONCE = 100
_CONTENTS = ("pages", "waits", "signals", "labels")


async def prune(database: Database, where: str, params: tuple[object, ...]) -> int:
    """Of the runs that match, those that have ended with nothing uncertain. Returns how many."""
    prunable = f"pruned_at IS NULL AND owner IS NULL AND {IS_OVER} AND {where}"
    count = after = 0
    while True:
        sql = f"SELECT key FROM runs WHERE key > ? AND {prunable} ORDER BY key LIMIT {_AT_ONCE}"
        found = [key for (key,) in await database.read(sql, (after, *params))]
        if not found:
            return count
        after = found[-1]
        async with database.transaction() as session:
            # Asked again, as a failed run may have been resumed since.
            marked = await session.query(
                "UPDATE runs SET pruned_at = ?, exclusive = NULL "
                f"WHERE key IN ({marks(found)}) AND {prunable} RETURNING key",
                (database.now(), *found, *params),
            )
            keys = [key for (key,) in marked]
            for table in _CONTENTS if keys else ():
                await session.query(f"DELETE FROM {table} WHERE run IN ({marks(keys)})", keys)
        count += len(keys)
