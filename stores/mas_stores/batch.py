"""Many runs' commits as a few statements. Each statement is a round trip, so few is fast."""

from collections.abc import Iterator, Sequence, Set
from itertools import chain
from typing import TypeAlias

from attrs import astuple

from mas_stores.records import Commit

Statement: TypeAlias = tuple[str, Sequence[object]]

MAX_ROWS = 1000

# A run that was told something while its owner was letting go must not go to wait.
_TRANSITION = """
    WITH change (key, status, owner, notices, at) AS (VALUES {})
    UPDATE runs SET owner = change.owner, updated_at = change.at, status = CASE
        WHEN change.status IN ('completed', 'failed', 'cancelled') THEN change.status
        WHEN runs.status = 'cancelling' THEN runs.status
        WHEN change.owner IS NULL AND runs.notices > change.notices THEN 'queued'
        ELSE change.status END
    FROM change WHERE runs.key = change.key"""


def statements(commits: Sequence[Commit], stored_versions: Set[str]) -> list[Statement]:
    pages = [(c.page.run, c.page.seq, c.page.back, c.page.body) for c in commits]
    created = [commit.created for commit in commits if commit.created]
    programs = {p.version: p.document for _, p in created if p.version not in stored_versions}
    waits = [astuple(wait, recurse=False) for commit in commits for wait in commit.waits]
    changes = [
        (commit.page.run, change.status, change.owner, change.notices, change.at)
        for commit in commits
        if (change := commit.transition)
    ]
    return [
        *_with_rows("INSERT INTO programs VALUES {} ON CONFLICT DO NOTHING", [*programs.items()]),
        *_with_rows("INSERT INTO runs VALUES {}", [astuple(r, recurse=False) for r, _ in created]),
        *_with_rows("INSERT INTO pages VALUES {}", pages),
        *_with_rows("INSERT INTO waits VALUES {}", waits),
        *_with_rows(_TRANSITION, changes),
    ]


def _with_rows(template: str, rows: Sequence[Sequence[object]]) -> Iterator[Statement]:
    for start in range(0, len(rows), MAX_ROWS):
        some = rows[start : start + MAX_ROWS]
        row = f"({marks(some[0])})"
        yield template.format(",".join([row] * len(some))), list(chain.from_iterable(some))


def marks(values: Sequence[object]) -> str:
    return ",".join("?" * len(values))
