"""Every durable operation, written once for all databases."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Self

from mas_stores import backups, listing, retention, turns
from mas_stores.batch import statements
from mas_stores.claims import Claims
from mas_stores.database import Database, Statement
from mas_stores.digests import tombstone
from mas_stores.errors import StoreError
from mas_stores.locations import Location, file_at, open_database
from mas_stores.memories import Memories
from mas_stores.records import ENDED, Commit, Extras, Filter, Page, Run, Status
from mas_stores.sql import ENDINGS, IS_CERTAIN, IS_HELD, marks
from mas_stores.waits import Waits

DEFAULT_LEASE = 30.0

_PAGE_WITH = "(SELECT max(seq) FROM pages WHERE run = ? AND seq <= {})"
# `CROSS JOIN` keeps SQLite from turning the join round, and reading all of the run's pages.
_NEEDED_PAGES = f"""
    WITH RECURSIVE needed (run, seq, back, body) AS (
        SELECT * FROM pages WHERE run = ? AND seq = (SELECT max(seq) FROM pages WHERE run = ?)
        UNION ALL
        SELECT pages.* FROM needed CROSS JOIN pages
        WHERE pages.run = needed.run AND pages.seq = {_PAGE_WITH.format("needed.back")}
            AND needed.back < needed.seq
    )
    SELECT * FROM needed"""


class Store:
    def __init__(self, database: Database) -> None:
        self.waits = Waits(database)
        self.claims = Claims(database)
        self.memories = Memories(database)
        self.now = database.now
        self.changed = database.changed
        self._database = database
        self._stored_versions: set[str] = set()

    @classmethod
    async def open(cls, location: Location, lease: float = DEFAULT_LEASE) -> Self:
        """A file's path, or a `postgresql://` URL."""
        return cls(await open_database(location, lease))

    async def close(self) -> None:
        await self._database.close()

    async def ping(self) -> None:
        """It changes nothing, but waits and fails as a commit would."""
        await self._database.write("DELETE FROM leases WHERE 1 = 0")

    async def write(self, commits: Sequence[Commit]) -> None:
        """All or nothing. Raises `Conflict` if a run's id is taken, or its claim is lost."""
        batch = statements(commits, self._stored_versions, self._database)
        extras = [(commit.page.run, commit.extras) for commit in commits if commit.extras]
        if queued := [(run, e) for run, e in extras if e.is_exclusive and _moves_queue(e)]:
            await self._write_and_move_queues(batch, queued)
        else:
            await self._database.write_all(batch, notify=any(_leaves_work(e) for _, e in extras))
        self._stored_versions.update(e.created.program.version for _, e in extras if e.created)

    async def holds(self, page: Page) -> bool:
        """Whether this very page is stored: a write whose acknowledgement was lost."""
        sql = "SELECT 1 FROM pages WHERE run = ? AND seq = ? AND body = ?"
        return bool(await self._database.read(sql, (page.run, page.seq, page.body)))

    async def run(self, run_id: str) -> Run | None:
        """An erased run is found too, by whoever knows its id."""
        sql = "SELECT * FROM runs WHERE id IN (?, ?)"
        for key, _, *rest in await self._database.read(sql, (run_id, tombstone(run_id))):
            return Run(key, run_id, *rest)
        return None

    async def holder(self, exclusive: str) -> Run | None:
        """The run whose turn it is."""
        rows = await self._database.read(f"SELECT * FROM runs WHERE {turns.HOLDS}", (exclusive,))
        return Run(*rows[0]) if rows else None

    async def runs(self, wanted: Filter, limit: int) -> list[Run]:
        return await listing.newest_first(self._database, wanted, limit)

    async def counts(self, statuses: Sequence[Status]) -> dict[Status, int]:
        sql = (
            f"SELECT status, count(*) FROM runs WHERE status IN ({marks(statuses)}) GROUP BY status"
        )
        return {row[0]: row[1] for row in await self._database.read(sql, statuses)}

    async def labels(self, runs: Sequence[int]) -> Mapping[int, dict[str, str]]:
        labels: dict[int, dict[str, str]] = defaultdict(dict)
        sql = f"SELECT * FROM labels WHERE run IN ({marks(runs)}) AND value <> '' ORDER BY name"
        for run, name, value in await self._database.read(sql, runs) if runs else ():
            labels[run][name] = value
        return labels

    async def add_labels(self, run: int, labels: Mapping[str, str]) -> None:
        """A name that the run has keeps its value, and a pruned run gets none."""
        sql = (
            "INSERT INTO labels SELECT key, ?, ? FROM runs WHERE key = ? AND pruned_at IS NULL "
            f"{self._database.for_update} ON CONFLICT DO NOTHING"
        )
        additions = [(sql, (name, value, run)) for name, value in labels.items()]
        await self._database.write_all(additions, notify=False)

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
        rows = await self._database.read(_NEEDED_PAGES, (run,) * 3)
        return sorted((Page(*row) for row in rows), key=lambda page: page.seq)

    async def request_cancel(self, run: int) -> bool:
        """False if the run has ended, and is not held."""
        now = self.now()
        async with self._database.transaction() as session:
            told = await session.query(
                "UPDATE runs SET status = 'cancelling', notices = notices + 1, updated_at = ?, "
                "due_at = CASE WHEN owner IS NULL THEN CAST(? AS FLOAT) END, note = NULL "
                f"WHERE key = ? AND (status NOT IN {ENDINGS} OR {IS_HELD}) RETURNING key",
                (now, now, run),
            )
            await session.notify()
        return bool(told)

    async def requeue(self, run: Run, top_up: bytes | None) -> None:
        """Queues a failed run again, or gives any unfinished one a top-up for its next owner."""
        now = self.now()
        async with self._database.transaction() as session:
            if run.exclusive:
                await session.serialize()
            queued = await session.query(
                "UPDATE runs SET status = 'queued', due_at = ?, updated_at = ?, note = NULL "
                f"WHERE key = ? AND status = 'failed' AND pruned_at IS NULL AND {IS_CERTAIN} "
                "RETURNING key",
                (None if run.exclusive else now, now, run.key),
            )
            if top_up:
                # As a notice, so that a claim which has not seen it does not clear it.
                sql = (
                    "UPDATE runs SET top_up = ?, notices = notices + 1 "
                    f"WHERE key = ? AND status NOT IN {ENDINGS}"
                )
                await session.query(sql, (top_up, run.key))
            if queued and run.exclusive:
                await turns.join(session, run.key, run.exclusive, now)
            await session.notify()

    async def prune(self, older_than: float) -> int:
        return await retention.prune(self._database, "updated_at <= ?", (self.now() - older_than,))

    async def erase(self, labels: Mapping[str, str]) -> int:
        return await retention.erase(self._database, labels)

    async def back_up(self, file: Location, name: str) -> None:
        """Its held runs say that they are from `name`."""
        await backups.back_up(self._database, file_at(file), name)

    async def restore(self, file: Location, own: str | None = None) -> list[str]:
        return await backups.restore(self._database, file_at(file), own)

    async def _write_and_move_queues(
        self, batch: Sequence[Statement], queued: Sequence[tuple[int, Extras]]
    ) -> None:
        async with self._database.transaction() as session:
            await session.serialize()
            for sql, params in batch:
                await session.query(sql, params)
            for run, extras in queued:
                if extras.created and (exclusive := extras.created.run.exclusive):
                    await turns.join(session, run, exclusive, self.now())
                else:
                    await turns.leave_if_over(session, run, self.now())
            await session.notify()


def _moves_queue(extras: Extras) -> bool:
    return bool(extras.created or (extras.transition and extras.transition.status in ENDED))


def _leaves_work(extras: Extras) -> bool:
    """Even a run that goes to wait may be due at once, if it was told something meanwhile."""
    if change := extras.transition:
        return change.owner is None and change.status not in ENDED
    return extras.created is not None and extras.created.run.owner is None
