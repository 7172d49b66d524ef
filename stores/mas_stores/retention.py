"""Removing what runs hold. The run's row stays, so that its id can never pay again.

Pruning leaves a run its id, and digests of its labels, by which it can still be erased.
Erasing leaves a digest of the id, and takes the run's exchanges out of agents' memory.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence

from mas_stores.database import Database, Session
from mas_stores.digests import digest, tombstone
from mas_stores.sql import IS_OVER, marks, with_rows

_AT_ONCE = 100
_CONTENTS = ("pages", "waits", "signals")
_LABELLED = "key IN (SELECT run FROM labels WHERE name = ? AND value = ?)"
_RENAME = """
    WITH renamed (key, id) AS (VALUES {})
    UPDATE runs SET id = renamed.id FROM renamed WHERE runs.key = renamed.key"""


async def prune(database: Database, where: str, params: Sequence[object]) -> int:
    """Of the runs that match, those that have ended with nothing uncertain. Returns how many."""

    async def empty(session: Session, keys: list[int]) -> None:
        await session.query(
            f"UPDATE runs SET pruned_at = ?, exclusive = NULL WHERE key IN ({marks(keys)})",
            (database.now(), *keys),
        )
        await _delete(session, _CONTENTS, keys)
        sql = f"DELETE FROM labels WHERE run IN ({marks(keys)}) RETURNING run, name, value"
        veiled = [(run, *_veiled(*label)) for run, *label in await session.query(sql, keys)]
        for statement in with_rows("INSERT INTO labels VALUES {}", veiled):
            await session.query(*statement)

    prunable = f"pruned_at IS NULL AND owner IS NULL AND {IS_OVER} AND {where}"
    return await _in_batches(database, prunable, params, empty)


async def erase(database: Database, labels: Mapping[str, str]) -> int:
    """The runs with all of these labels that can be pruned, or have been. Returns how many."""
    where = " AND ".join([_LABELLED] * len(labels))
    await prune(database, where, [part for label in labels.items() for part in label])
    veiled = [part for label in labels.items() for part in _veiled(*label)]
    count = await _in_batches(database, where, veiled, _bury if database.lasts else _drop)
    await database.scrub()
    return count


def _veiled(name: str, value: str) -> tuple[str, str]:
    """No other label has an empty value."""
    return digest(f"{name}={value}"), ""


async def _bury(session: Session, keys: list[int]) -> None:
    runs = await session.query(f"SELECT key, id FROM runs WHERE key IN ({marks(keys)})", keys)
    renamed = [(key, tombstone(run_id)) for key, run_id in runs]
    for statement in with_rows(_RENAME, renamed, "(CAST(? AS BIGINT), ?)"):
        await session.query(*statement)
    await _delete(session, ("labels", "memories"), keys)


async def _drop(session: Session, keys: list[int]) -> None:
    """Where nothing is kept, erasing only stops a process from growing. Agents still remember."""
    await _delete(session, ("labels",), keys)
    await session.query(f"DELETE FROM runs WHERE key IN ({marks(keys)})", keys)


async def _delete(session: Session, tables: Sequence[str], keys: list[int]) -> None:
    for table in tables:
        await session.query(f"DELETE FROM {table} WHERE run IN ({marks(keys)})", keys)


async def _in_batches(
    database: Database,
    where: str,
    params: Sequence[object],
    change: Callable[[Session, list[int]], Awaitable[None]],
) -> int:
    """Changes the runs that match, a few to a transaction. Returns how many there were."""
    count = after = 0
    sql = f"SELECT key FROM runs WHERE key > ? AND {where} ORDER BY key LIMIT {_AT_ONCE}"
    while found := [key for (key,) in await database.read(sql, (after, *params))]:
        after = found[-1]
        among_found = f"SELECT key FROM runs WHERE key IN ({marks(found)})"
        async with database.transaction() as session:
            # Asked again under lock, as one may have been resumed or erased since.
            await session.query(f"{among_found} ORDER BY key {database.for_update}", found)
            still = await session.query(f"{among_found} AND {where}", (*found, *params))
            if keys := [key for (key,) in still]:
                await change(session, keys)
        count += len(keys)
    return count
