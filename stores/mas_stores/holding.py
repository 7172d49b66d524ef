"""A copy of a database cannot know what its runs have done since, so it holds them."""

from mas_stores.database import Session
from mas_stores.sql import IS_HELD

_WHY = (
    "this run is from {}, and may have gone further since; check what its tools have done, "
    "then `resume` it, which makes every call that is not recorded here, or `cancel` it"
)
_DISOWN = """
    UPDATE runs SET owner = NULL, home = NULL,
        due_at = CASE WHEN status = 'cancelling' THEN updated_at END
    WHERE owner IS NOT NULL OR home IS NOT NULL"""
# A cancellation calls no tool, so it may go on.
_HOLD = f"""
    UPDATE runs SET status = 'failed', note = ?, due_at = NULL
    WHERE status NOT IN ('completed', 'cancelled', 'cancelling')
        AND pruned_at IS NULL AND NOT {IS_HELD}"""


async def hold_runs(session: Session, source: str = "a copy of a database") -> None:
    """Every run that could go on. `source` is said to whoever looks at one."""
    await session.query(_DISOWN)
    await session.query(_HOLD, (_WHY.format(source),))
