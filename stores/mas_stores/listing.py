"""Listing runs by a filter.

Left to itself, a database may read every waiting run to find the few that match. So one
condition leads, along its index, and the others are written in a way that no index can serve.
"""

from attrs import frozen

from mas_stores.database import Database
from mas_stores.digests import IS_NOT_ERASED
from mas_stores.records import Filter, Run

_PLENTY = 1000


@frozen
class _Condition:
    """`leading` is a test on `table`, where `key` names the run. `following` is one on `runs`."""

    table: str
    key: str
    leading: str
    following: str
    params: tuple[str, ...]


_ANY = _Condition("runs", "key", "1 = 1", "1 = 1", ())


async def newest_first(database: Database, wanted: Filter, limit: int) -> list[Run]:
    others = _conditions(wanted) or [_ANY]
    leader = others.pop(await _rarest(database, others))
    source, tests = "runs", [leader.leading, *(other.following for other in others)]
    params: list[object] = [param for each in (leader, *others) for param in each.params]
    if leader.table != "runs":
        source = f"{leader.table} CROSS JOIN runs"
        tests.append(f"key = {leader.key}")
    if wanted.before is not None:
        tests.append(f"{leader.key} < ?")
        params.append(wanted.before)
    where = " AND ".join([*tests, IS_NOT_ERASED])
    sql = f"SELECT runs.* FROM {source} WHERE {where} ORDER BY {leader.key} DESC LIMIT ?"
    return [Run(*row) for row in await database.read(sql, (*params, limit))]


def _conditions(wanted: Filter) -> list[_Condition]:
    """Status comes first and so wins a tie, as it alone passes over the runs that wait."""
    has_label = "(SELECT value FROM labels WHERE run = runs.key AND name = ?) = ?"
    columns = {"status": wanted.status, "workflow": wanted.workflow}
    on_columns = [
        _Condition("runs", "key", f"{column} = ?", f"{column} || '' = ?", (value,))
        for column, value in columns.items()
        if value is not None
    ]
    on_labels = [
        _Condition("labels", "run", "name = ? AND value = ?", has_label, label)
        for label in wanted.labels.items()
    ]
    return on_columns + on_labels


async def _rarest(database: Database, conditions: list[_Condition]) -> int:
    if len(conditions) == 1:
        return 0
    counts = []
    for each in conditions:
        some = f"SELECT 1 FROM {each.table} WHERE {each.leading} LIMIT {_PLENTY}"
        [(count,)] = await database.read(f"SELECT count(*) FROM ({some}) AS found", each.params)
        counts.append(count)
    return counts.index(min(counts))
