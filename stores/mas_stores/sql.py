"""Pieces of SQL that several operations share."""

from collections.abc import Sized

from mas_stores.records import ENDED, RESOLUTION, WAITING


def marks(values: Sized) -> str:
    return ",".join("?" * len(values))


ENDINGS = repr(ENDED)
WAITINGS = repr(WAITING)

# For a statement on `runs`: the run has ended, and nothing of it is uncertain.
IS_OVER = f"""runs.status IN {ENDINGS} AND NOT EXISTS (
    SELECT 1 FROM waits WHERE waits.run = runs.key AND outcome IS NULL AND kind = '{RESOLUTION}')"""
