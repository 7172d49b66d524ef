"""Every durable operation, written once for all databases."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from mas_stores.batch import marks, statements
from mas_stores.database import Database, Presence
from mas_stores.errors import StoreError
from mas_stores.records import Commit, Page, Run, Status, Wait
from mas_stores.sqlite import SqliteDatabase

_WORKABLE = "status IN ('queued', 'running', 'cancelling')"
_PAGE_WITH = "(SELECT max(seq) FROM pages WHERE run = ? AND seq <= {})"
_NEEDED_PAGES = f"""
    WITH RECURSIVE needed (seq, back) AS (
        SELECT seq, back FROM pages
        WHERE run = ? AND seq = (SELECT max(seq) FROM pages WHERE run = ?)
        UNION ALL
        SELECT pages.seq, pages.back FROM needed, pages
        WHERE pages.run = ? AND pages.seq = {_PAGE_WITH.format("needed.back")}
            AND pages.seq < needed.seq
    )
    SELECT pages.* FROM needed CROSS JOIN pages
    WHERE pages.run = ? AND pages.seq = needed.seq"""
_NOTIFY = "notices = notices + 1, updated_at = ?"


class Store:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._stored_versions: set[str] = set()

    @classmethod
    async def open(cls, location: str | os.PathLike[str]) -> Self:
        text = os.fspath(location)
        if "://" in text:
            raise StoreError(f"{text.partition('://')[0]}:// is not supported; give a file's path")
        if text in ("", ":memory:") or not text.isprintable():
            raise StoreError(f"{text!r} is not a file's path, and runs must outlive the process")
        return cls(await SqliteDatabase.open(Path(text).expanduser().absolute()))

    async def close(self) -> None:
        await self._database.close()

    async def write(self, commits: Sequence[Commit]) -> None:
        """All or nothing. Raises `Conflict` if a run's id is taken, or its claim is lost."""
        batch = statements(commits, self._stored_versions)
        if len(batch) == 1:
            await self._database.write(*batch[0])
            return
        async with self._database.transaction() as session:
            for sql, params in batch:
                await session.query(sql, params)
        self._stored_versions.update(c.created[1].version for c in commits if c.created)

    async def holds(self, page: Page) -> bool:
        """Whether this very page is stored: a write whose acknowledgement was lost."""
        sql = "SELECT 1 FROM pages WHERE run = ? AND seq = ? AND body = ?"
        return bool(await self._database.read(sql, (page.run, page.seq, page.body)))

    async def run(self, run_id: str) -> Run | None:
        return next(iter(await self._runs("id = ?", run_id)), None)

    async def runs(self, status: Status | None, workflow: str | None, limit: int) -> list[Run]:
        """Newest first."""
        filters = {"status = ?": status, "workflow = ?": workflow}
        given = {test: value for test, value in filters.items() if value is not None}
        where = " AND ".join(given) or "1 = 1"
        return await self._runs(f"{where} ORDER BY key DESC LIMIT ?", *given.values(), limit)

    async def owners(self) -> list[str]:
        sql = f"SELECT DISTINCT owner FROM runs WHERE {_WORKABLE} AND owner IS NOT NULL"
        return [owner for (owner,) in await self._database.read(sql)]

    async def workable(
        self, owner: str | None, workflows: Sequence[str], after: int, limit: int
    ) -> list[Run]:
        """Runs that can make progress and have this owner, or none. Oldest first."""
        owned, who = ("owner IS NULL", ()) if owner is None else ("owner = ?", (owner,))
        where = f"{_WORKABLE} AND {owned} AND key > ? AND workflow IN ({marks(workflows)})"
        return await self._runs(f"{where} ORDER BY key LIMIT ?", *who, after, *workflows, limit)

    async def notified(self, owner: str) -> list[Run]:
        """This owner's runs that an outsider has told something."""
        return await self._runs(f"{_WORKABLE} AND owner = ? AND notices > 0", owner)

    async def program(self, version: str) -> bytes:
        sql = "SELECT document FROM programs WHERE version = ?"
        for (document,) in await self._database.read(sql, (version,)):
            return bytes(document)
        raise StoreError(f"the database is damaged: it has lost workflow version {version}")

    async def pages(self, run: int, from_seq: int, limit: int) -> list[Page]:
        """In order, from the page that holds this event, or else the last page."""
        sql = f"SELECT * FROM pages WHERE run = ? AND seq >= {_PAGE_WITH.format('?')}"
        rows = await self._database.read(f"{sql} ORDER BY seq LIMIT ?", (run, run, from_seq, limit))
        return [Page(*row) for row in rows]

    async def needed_pages(self, run: int) -> list[Page]:
        """What recovery needs, in order: the last page, and those that `back` leads to."""
        rows = await self._database.read(_NEEDED_PAGES, (run,) * 5)
        return sorted((Page(*row) for row in rows), key=lambda page: page.seq)

    async def waits(self, run: int, seqs: Sequence[int]) -> list[Wait]:
        return await self._waits(f"seq IN ({marks(seqs)})", run, *seqs) if seqs else []

    async def pending(self, run: int) -> list[Wait]:
        return await self._waits("answer IS NULL", run)

    async def settle(self, wait: Wait, answer: bytes, now: float) -> bool:
        """Gives a wait its one answer, and wakes the run. False if it has one already."""
        async with self._database.transaction() as session:
            settled = await session.query(
                "UPDATE waits SET answer = ? WHERE run = ? AND seq = ? AND answer IS NULL "
                "RETURNING seq",
                (answer, wait.run, wait.seq),
            )
            if settled:
                await session.query(
                    f"UPDATE runs SET {_NOTIFY}, status = CASE "
                    "WHEN status IN ('waiting_for_input', 'sleeping', 'needs_resolution') "
                    "THEN 'queued' ELSE status END WHERE key = ?",
                    (now, wait.run),
                )
        return bool(settled)

    async def request_cancel(self, run: int, now: float) -> None:
        await self._database.write(
            f"UPDATE runs SET {_NOTIFY}, status = 'cancelling' "
            "WHERE key = ? AND status NOT IN ('completed', 'failed', 'cancelled')",
            (now, run),
        )

    async def changed(self, timeout: float) -> None:
        await self._database.changed(timeout)

    async def announce(self) -> Presence:
        return await self._database.announce()

    async def is_present(self, presence_id: str) -> bool:
        return await self._database.is_present(presence_id)

    async def _runs(self, where: str, *params: object) -> list[Run]:
        rows = await self._database.read(f"SELECT * FROM runs WHERE {where}", params)
        return [Run(*row) for row in rows]

    async def _waits(self, where: str, run: int, *params: object) -> list[Wait]:
        sql = f"SELECT * FROM waits WHERE run = ? AND {where} ORDER BY seq"
        return [Wait(*row) for row in await self._database.read(sql, (run, *params))]
