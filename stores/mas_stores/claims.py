"""Who is alive, and which runs are theirs to take."""

from collections.abc import Collection
from typing import Literal

from mas_stores.database import Database, Presence
from mas_stores.records import Run
from mas_stores.sql import ENDINGS, marks

Life = Literal["alive", "lapsed", "dead"]

_A_DAY = 86400

# A run that is reserved is not yet claimed: its new owner's first page does that.
# Unless it is materialized, PostgreSQL may choose again for each row, and so pass the limit.
_RESERVE = """
    WITH chosen AS MATERIALIZED (SELECT key FROM runs WHERE {} LIMIT ? {})
    UPDATE runs SET owner = ?, due_at = NULL,
        status = CASE WHEN status = 'cancelling' THEN status ELSE 'running' END
    WHERE key IN (SELECT key FROM chosen) RETURNING *"""


class Claims:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def announce(self) -> Presence:
        return await self._database.announce()

    async def renew(self, owner: str, lease: float) -> None:
        """The clock is read within the transaction, which may have been long in coming."""
        async with self._database.transaction() as session:
            await session.query(
                "INSERT INTO leases VALUES (?, ?) "
                "ON CONFLICT (owner) DO UPDATE SET expires_at = excluded.expires_at",
                (owner, self._database.now() + lease),
            )

    async def retire(self, owner: str) -> None:
        """Also drops the leases of owners that were killed long ago."""
        sql = "DELETE FROM leases WHERE owner = ? OR expires_at < ?"
        await self._database.write(sql, (owner, self._database.now() - _A_DAY))

    async def is_present(self, presence_id: str) -> bool:
        return await self._database.is_present(presence_id)

    async def life_of(self, owner: str) -> Life:
        """A process that has died is known by its lock, and a frozen one by its lease."""
        database = self._database
        if not await database.is_present(owner):
            return "dead"
        sql = "SELECT 1 FROM leases WHERE owner = ? AND expires_at > ?"
        holds_lease = await database.read(sql, (owner, database.now()))
        return "alive" if holds_lease or await database.has_just_started() else "lapsed"

    async def owners(self) -> list[str]:
        sql = "SELECT DISTINCT owner FROM runs WHERE owner IS NOT NULL"
        return [owner for (owner,) in await self._database.read(sql)]

    async def owned_by(self, owner: str) -> list[Run]:
        rows = await self._database.read("SELECT * FROM runs WHERE owner = ?", (owner,))
        return [Run(*row) for row in rows]

    async def notified(self, owner: str) -> list[Run]:
        """This owner's runs that an outsider has told something."""
        sql = "SELECT * FROM runs WHERE owner = ? AND notices > 0"
        return [Run(*row) for row in await self._database.read(sql, (owner,))]

    async def reserve_due(
        self,
        owner: str,
        by: Literal["workflow", "home"],
        name: str,
        except_versions: Collection[str],
        limit: int,
    ) -> list[Run]:
        """Runs that nobody owns and that can go on, longest overdue first."""
        where = f"{by} = ? AND due_at <= ? AND owner IS NULL{_without(except_versions)}"
        params = (name, self._database.now(), *except_versions)
        return await self._reserve(owner, f"{where} ORDER BY due_at", params, limit)

    async def reserve_orphans(
        self,
        owner: str,
        gone: str,
        workflows: Collection[str],
        except_versions: Collection[str],
        limit: int,
    ) -> list[Run]:
        wanted = f"home = ? OR workflow IN ({marks(workflows)})" if workflows else "home = ?"
        where = f"owner = ? AND ({wanted}) AND status NOT IN {ENDINGS}{_without(except_versions)}"
        params = (gone, owner, *workflows, *except_versions)
        return await self._reserve(owner, where, params, limit)

    async def give_back(self, run: Run, note: str | None, delay: float = 0) -> None:
        """Undoes a reservation. No worker takes the run for `delay` seconds."""
        async with self._database.transaction() as session:
            await session.query(
                "UPDATE runs SET owner = NULL, due_at = ?, note = ?, "
                "status = CASE WHEN status = 'cancelling' THEN status ELSE 'queued' END "
                f"WHERE key = ? AND owner = ? AND status NOT IN {ENDINGS}",
                (self._database.now() + delay, note, run.key, run.owner),
            )
            await session.notify()

    async def adopt(self, run: int, home: str) -> None:
        await self._database.write("UPDATE runs SET home = ? WHERE key = ?", (home, run))

    async def next_due(self, by: Literal["workflow", "home"], name: str) -> float | None:
        sql = f"SELECT min(due_at) FROM runs WHERE {by} = ? AND due_at IS NOT NULL"
        [(due_at,)] = await self._database.read(sql, (name,))
        return None if due_at is None else float(due_at)

    async def _reserve(
        self, owner: str, where: str, params: tuple[object, ...], limit: int
    ) -> list[Run]:
        sql = _RESERVE.format(where, self._database.skip_locked)
        runs = [Run(*row) for row in await self._database.write(sql, (*params, limit, owner))]
        return sorted(runs, key=lambda run: run.key)


def _without(versions: Collection[str]) -> str:
    """A cancellation needs no tools, and a run with no note has yet to be told why it is left."""
    if not versions:
        return ""
    return f" AND (version NOT IN ({marks(versions)}) OR status = 'cancelling' OR note IS NULL)"
