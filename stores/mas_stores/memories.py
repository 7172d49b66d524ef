"""Conversations that outlast their runs. An exchange is never changed, only added or erased.

Keys are stored as digests: one is often a person's name, and its row outlasts an erasure.
"""

from collections.abc import Iterable, Iterator

from mas_stores.database import Database, Statement
from mas_stores.digests import digest
from mas_stores.records import Exchange, Recollection

MOST_EXCHANGES = 2000

# This locks the key until the commit, so numbers are given in the order in which they land.
_TAKE_NUMBER = """
    INSERT INTO memory_keys VALUES (?, 0, 1)
    ON CONFLICT (key) DO UPDATE SET last = memory_keys.last + 1"""
_ADD = """
    INSERT INTO memories SELECT key, ?, last, CAST(? AS BIGINT), CAST(? AS BIGINT), CAST(? AS {})
    FROM memory_keys WHERE key = ? AND erasures = ?"""
_COUNT_ERASURE = """
    INSERT INTO memory_keys VALUES (?, 1, 0)
    ON CONFLICT (key) DO UPDATE SET erasures = memory_keys.erasures + 1"""


class Memories:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def latest(self, key: str, agent: str, most_bytes: int) -> Recollection:
        """The newest exchanges that fit, and the very newest even if it does not."""
        read, hashed = self._database.read, digest(key)
        # First, so that an erasure between the two reads counts as one during the step.
        counted = await read("SELECT erasures FROM memory_keys WHERE key = ?", (hashed,))
        sql = "SELECT number, size FROM memories WHERE key = ? AND agent = ? ORDER BY number DESC"
        first = last = count = 0
        for number, size in await read(f"{sql} LIMIT {MOST_EXCHANGES}", (hashed, agent)):
            most_bytes -= size
            if last and most_bytes < 0:
                break
            first, last, count = number, last or number, count + 1
        return Recollection(counted[0][0] if counted else 0, first, last, count)

    async def read(self, key: str, agent: str, span: Recollection) -> list[bytes]:
        sql = "SELECT body FROM memories WHERE key = ? AND agent = ? AND number BETWEEN ? AND ?"
        params = digest(key), agent, span.first, span.last
        return [
            bytes(body) for (body,) in await self._database.read(f"{sql} ORDER BY number", params)
        ]

    async def erase(self, key: str) -> int:
        """For every agent. Steps under way will add nothing. Returns how many exchanges went."""
        async with self._database.transaction() as session:
            await session.query(_COUNT_ERASURE, (digest(key),))
            sql = "DELETE FROM memories WHERE key = ? RETURNING number"
            erased = await session.query(sql, (digest(key),))
        return len(erased)


def additions(exchanges: Iterable[tuple[int, Exchange]], blob: str) -> Iterator[Statement]:
    """Each comes with its run. Keys are locked in order, so that no two commits deadlock."""
    for run, exchange in sorted(exchanges, key=lambda pair: pair[1].key):
        key, body = digest(exchange.key), exchange.body
        yield _TAKE_NUMBER, (key,)
        yield _ADD.format(blob), (exchange.agent, run, len(body), body, key, exchange.erasures)
