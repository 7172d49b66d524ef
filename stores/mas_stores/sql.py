"""Pieces of SQL that several operations share."""

from collections.abc import Iterator, Sequence, Sized
from itertools import chain

from mas_stores.database import Row, Statement
from mas_stores.records import ENDED, RESOLUTION, WAITING

# The database keeps each statement that it has compiled, at some hundred bytes a parameter.
MOST_PARAMETERS = 1024

ENDINGS = repr(ENDED)
WAITINGS = repr(WAITING)

# These are for a statement on `runs`.
IS_HELD = "(runs.status = 'failed' AND runs.note IS NOT NULL)"
IS_CERTAIN = f"""NOT EXISTS (
    SELECT 1 FROM waits WHERE waits.run = runs.key AND outcome IS NULL AND kind = '{RESOLUTION}')"""
IS_OVER = f"runs.status IN {ENDINGS} AND NOT {IS_HELD} AND {IS_CERTAIN}"


def marks(values: Sized) -> str:
    return ",".join("?" * len(values))


def with_rows(
    template: str, rows: Sequence[Row], typed_row: str | None = None
) -> Iterator[Statement]:
    """The first row's casts give every row its types. Casts in all would double the cost."""
    most = MOST_PARAMETERS // len(rows[0]) if rows else 1
    for start in range(0, len(rows), most):
        some = rows[start : start + most]
        row = f"({marks(some[0])})"
        values = ",".join([typed_row or row, *[row] * (len(some) - 1)])
        yield template.format(values), list(chain.from_iterable(some))
