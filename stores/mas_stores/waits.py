"""Waits and signals. One transaction, holding the run's row, decides how each wait ends."""

import json
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Literal

from mas_stores import turns
from mas_stores.database import Database, Session
from mas_stores.records import ENDED, RESOLUTION, Answer, Outcome, Run, Wait
from mas_stores.sql import ENDINGS, WAITINGS, marks

_AT_ONCE = 5000

_OLDEST_MATCH = """
    SELECT waits.seq, waits.race, signals.number, signals.value FROM signals
    JOIN waits ON waits.run = signals.run AND waits.signal = signals.name
    WHERE signals.run = ? AND taken_by IS NULL AND outcome IS NULL
    ORDER BY signals.number, waits.seq LIMIT 1"""
_OVERDUE = """
    SELECT seq, race FROM waits WHERE run = ? AND outcome IS NULL AND deadline <= ?
    ORDER BY deadline, seq"""
# A run that is ending has stopped listening, but its uncertain calls must still be resolved.
_OPEN_OF_KIND = f"""
    FROM waits CROSS JOIN runs WHERE outcome IS NULL AND kind = ? AND key = run
    AND (kind = '{RESOLUTION}' OR (status NOT IN {ENDINGS} AND status <> 'cancelling'))"""
_WAKE = f"""
    UPDATE runs SET notices = notices + 1, updated_at = ?,
        due_at = CASE WHEN status IN {WAITINGS} THEN ? ELSE due_at END,
        status = CASE WHEN status IN {WAITINGS} THEN 'queued' ELSE status END
    WHERE key = ?"""


def same_json(left: bytes, right: bytes) -> bool:
    """A client that sends a value again may put its objects' members in another order."""
    return len({json.dumps(json.loads(text), sort_keys=True) for text in (left, right)}) == 1


class _Settlement:
    """One run's waits, within a transaction that holds the run."""

    def __init__(self, session: Session, run: int, now: float, *, is_listening: bool) -> None:
        self.session = session
        self.is_listening = is_listening
        self.has_news = False
        self._run = run
        self._now = now

    async def settle(
        self, seq: int, race: int | None, outcome: Outcome, answer: Answer | None = None
    ) -> bool:
        given = (answer.value, answer.key, answer.by) if answer else (None, None, None)
        settled = await self.session.query(
            "UPDATE waits SET outcome = ?, answer = ?, answer_key = ?, answered_by = ? "
            "WHERE run = ? AND seq = ? AND outcome IS NULL RETURNING seq",
            (outcome, *given, self._run, seq),
        )
        if settled and race is not None:
            await self.session.query(
                "UPDATE waits SET outcome = 'withdrawn' "
                "WHERE run = ? AND race = ? AND outcome IS NULL",
                (self._run, race),
            )
        self.has_news |= bool(settled)
        return bool(settled)

    async def deliver_signals(self) -> None:
        while matches := await self.session.query(_OLDEST_MATCH, (self._run,)):
            [(seq, race, number, value)] = matches
            # The run's owner may have withdrawn the wait since, as that does not hold the run.
            if await self.settle(seq, race, "answered", Answer(value)):
                sql = "UPDATE signals SET taken_by = ? WHERE run = ? AND number = ?"
                await self.session.query(sql, (seq, self._run, number))

    async def catch_up(self) -> None:
        """Signals first: one that came after a deadline would have made the wait expire."""
        await self.deliver_signals()
        for seq, race in await self.session.query(_OVERDUE, (self._run, self._now)):
            await self.settle(seq, race, "expired")


class Waits:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def pending(self, run: int, path: str | None = None) -> list[Wait]:
        if path is None:
            return await self._select("outcome IS NULL", run)
        return await self._select("outcome IS NULL AND path = ?", run, path)

    async def runs_with(self, kind: str, after: int, limit: int) -> list[Run]:
        """Those that have an open wait of this kind, oldest first, from past the key `after`."""
        keys = f"SELECT DISTINCT run {_OPEN_OF_KIND} AND run > ? ORDER BY run LIMIT ?"
        sql = f"SELECT * FROM runs WHERE key IN ({keys}) ORDER BY key"
        return [Run(*row) for row in await self._database.read(sql, (kind, after, limit))]

    async def count(self, kind: str, most: int) -> int:
        sql = f"SELECT count(*) FROM (SELECT 1 {_OPEN_OF_KIND} LIMIT ?) AS found"
        [(count,)] = await self._database.read(sql, (kind, most))
        return int(count)

    async def by_seq(self, run: int, seqs: Sequence[int]) -> list[Wait]:
        found = []
        for start in range(0, len(seqs), _AT_ONCE):
            some = seqs[start : start + _AT_ONCE]
            found += await self._select(f"seq IN ({marks(some)})", run, *some)
        return found

    async def by_key(self, run: int, key: str) -> Wait | None:
        return next(iter(await self._select("answer_key = ?", run, key)), None)

    async def answer(self, run: Run, wait: Wait, answer: Answer) -> bool:
        """False if the wait has expired or been settled. Raises `Conflict` for a used key."""
        frees_key = wait.kind == RESOLUTION and run.exclusive is not None
        async with self._holding(run.key, serialized=frees_key) as settlement:
            is_open = settlement.is_listening or wait.kind == RESOLUTION
            won = is_open and await settlement.settle(wait.seq, wait.race, "answered", answer)
            if frees_key:
                await turns.leave_if_over(settlement.session, run.key, self._database.now())
        return won

    async def signal(
        self, run: int, name: str, value: bytes, key: str | None
    ) -> Literal["sent", "repeated", "conflicting", "too late"]:
        async with self._holding(run) as settlement:
            session = settlement.session
            sql = "SELECT name, value FROM signals WHERE run = ? AND key = ?"
            for sent_name, sent in await session.query(sql, (run, key)):
                return "repeated" if sent_name == name and same_json(sent, value) else "conflicting"
            if not settlement.is_listening:
                return "too late"
            await session.query(
                "INSERT INTO signals (run, number, name, value, key) VALUES "
                "(?, (SELECT coalesce(max(number), 0) + 1 FROM signals WHERE run = ?), ?, ?, ?)",
                (run, run, name, value, key),
            )
            await settlement.deliver_signals()
        return "sent"

    async def catch_up(self, run: int) -> None:
        """Settles the waits that a kept signal or the clock has ended."""
        async with self._holding(run):
            pass

    @asynccontextmanager
    async def _holding(self, run: int, *, serialized: bool = False) -> AsyncIterator[_Settlement]:
        database = self._database
        async with database.transaction() as session:
            if serialized:
                await session.serialize()
            sql = f"SELECT status FROM runs WHERE key = ? {database.for_update}"
            [(status,)] = await session.query(sql, (run,))
            now, is_listening = database.now(), status not in (*ENDED, "cancelling")
            settlement = _Settlement(session, run, now, is_listening=is_listening)
            if is_listening:
                await settlement.catch_up()
            yield settlement
            if settlement.has_news:
                await session.query(_WAKE, (now, now, run))
                await session.notify()

    async def _select(self, where: str, run: int, *params: object) -> list[Wait]:
        sql = f"SELECT * FROM waits WHERE run = ? AND {where}"
        waits = [Wait(*row) for row in await self._database.read(sql, (run, *params))]
        return sorted(waits, key=lambda wait: wait.seq)
