"""Making our tables, or making sure of those that are there."""

import re

from mas_stores.database import Session
from mas_stores.errors import StoreError
from mas_stores.holding import hold_runs
from mas_stores.schema import FORMAT, check_format, check_layout, schema_statements

WIDER_TYPES = {"INTEGER": "BIGINT", "REAL": "DOUBLE PRECISION", "BLOB": "BYTEA"}

# They hold customers' text, and a sample of it would stay in the statistics of an emptied table.
_UNSAMPLED = {
    "runs": ("id", "exclusive", "note"),
    "labels": ("name", "value"),
    "pages": ("body",),
    "waits": ("request", "answer", "answer_key", "answered_by"),
    "signals": ("value", "key"),
    "memories": ("body",),
}
_LAYOUT = """
    SELECT relname, attname FROM pg_class
    LEFT JOIN pg_attribute ON attrelid = oid AND relkind <> 'i' AND attnum > 0 AND NOT attisdropped
    WHERE relnamespace = to_regnamespace('mas_actors') AND relkind IN ('r', 'p', 'i')
    ORDER BY attnum"""
# A table's comment names the table and the transaction that filled it. A replica or an upgrade
# keeps both. A dump that is loaded keeps only the comment.
_SIGNATURE = "concat(tableoid, '/', xmin)"
_IS_A_COPY = f"SELECT 1 FROM format WHERE obj_description(tableoid, 'pg_class') <> {_SIGNATURE}"


async def prepare(session: Session) -> None:
    await session.serialize()
    layout = [(name, column) for name, column in await session.query(_LAYOUT)]
    if not layout:
        await _create(session)
        return
    is_ours = ("format", "version") in layout
    formats = await session.query("SELECT version FROM format") if is_ours else ()
    if len(formats) != 1:
        raise StoreError("the schema mas_actors in this database is another program's")
    check_format("this database", formats[0][0])
    check_layout("this database", layout)
    if await session.query(_IS_A_COPY):
        await hold_runs(session)
        await _sign(session)


async def _create(session: Session) -> None:
    # An administrator may have made the schema for a role that cannot make one.
    if not await session.query("SELECT 1 FROM pg_namespace WHERE nspname = 'mas_actors'"):
        await session.query("CREATE SCHEMA mas_actors")
    for statement in schema_statements():
        await session.query(re.sub("|".join(WIDER_TYPES), lambda m: WIDER_TYPES[m[0]], statement))
    for table, columns in _UNSAMPLED.items():
        changes = ", ".join(f"ALTER {column} SET STATISTICS 0" for column in columns)
        await session.query(f"ALTER TABLE {table} {changes}")
    await session.query(f"CREATE TABLE format AS SELECT {FORMAT} AS version")
    await _sign(session)


async def _sign(session: Session) -> None:
    [(signature,)] = await session.query(f"SELECT {_SIGNATURE} FROM format")
    await session.query(f"COMMENT ON TABLE format IS '{signature}'")
