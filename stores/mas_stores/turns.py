"""Exclusive keys. Each function needs a transaction that has been serialized."""

from mas_stores.database import Session
from mas_stores.sql import IS_OVER

# For a statement on `runs`.
HOLDS = "key = (SELECT run FROM turns WHERE exclusive = ? ORDER BY place LIMIT 1)"


async def join(session: Session, run: int, exclusive: str, now: float) -> None:
    """A run that still holds its place keeps it."""
    await session.query(
        "INSERT INTO turns VALUES "
        "(?, ?, (SELECT coalesce(max(place), 0) + 1 FROM turns WHERE exclusive = ?)) "
        "ON CONFLICT DO NOTHING",
        (run, exclusive, exclusive),
    )
    await _wake_holder(session, exclusive, now)


async def leave_if_over(session: Session, run: int, now: float) -> None:
    left = await session.query(
        f"DELETE FROM turns WHERE run IN (SELECT key FROM runs WHERE key = ? AND {IS_OVER}) "
        "RETURNING exclusive",
        (run,),
    )
    for (exclusive,) in left:
        await _wake_holder(session, exclusive, now)


async def _wake_holder(session: Session, exclusive: str, now: float) -> None:
    await session.query(
        "UPDATE runs SET due_at = ? WHERE status = 'queued' AND owner IS NULL AND due_at IS NULL "
        f"AND {HOLDS}",
        (now, exclusive),
    )
