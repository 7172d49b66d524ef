"""Rewriting tables, as a plain vacuum leaves deleted bytes in free space and in indexes.

A rewrite keeps each row that an open transaction might still see, and skips a table that is not
the user's own. It reports neither.
"""

from typing import Any

from mas_stores.database import wait_for_readers
from mas_stores.errors import StoreError

LONGEST_REWRITE = 86400

_TABLES = ("pages", "waits", "signals", "labels", "runs", "turns", "memories")
# A write in any database holds rows back. Autovacuum, which has no user, holds none.
_HAS_NO_OLDER_TRANSACTION = """
    SELECT count(*) = 0 FROM pg_stat_activity
    WHERE usesysid IS NOT NULL AND (age(backend_xid) > age(CAST($1 AS xid))
        OR (datname = current_database() AND age(backend_xmin) > age(CAST($1 AS xid))))"""
_NOT_REWRITTEN_SINCE = """
    SELECT relname FROM pg_class
    WHERE relnamespace = to_regnamespace('mas_actors') AND relname = ANY($2)
        AND age(relfrozenxid) > age(CAST($1 AS xid))"""


async def rewrite(pool: Any) -> None:
    now = await pool.fetchval("SELECT CAST(pg_current_xact_id() AS xid)")
    await wait_for_readers(lambda: pool.fetchval(_HAS_NO_OLDER_TRANSACTION, now))
    await pool.execute(f"VACUUM FULL {', '.join(_TABLES)}", timeout=LONGEST_REWRITE)
    if table := await pool.fetchval(_NOT_REWRITTEN_SINCE, now, _TABLES):
        raise StoreError(
            f"the runs are erased, but PostgreSQL has kept their bytes in `{table}`; repeat this "
            "as the table's owner, when no replica or prepared transaction holds old rows back"
        )
