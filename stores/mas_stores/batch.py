"""Many runs' commits as a few statements. Each statement is a round trip, so few is fast."""

from collections.abc import Sequence, Set
from operator import attrgetter

from attrs import fields_dict

from mas_stores.database import Database, Statement
from mas_stores.digests import tombstone
from mas_stores.memories import additions
from mas_stores.records import Commit, Page, Run, Wait
from mas_stores.sql import ENDINGS, with_rows

_run_row, _page_row, _wait_row = (attrgetter(*fields_dict(cls)) for cls in (Run, Page, Wait))

# Pruning takes away the claim that an old owner would collide with. So a pruned run's page is
# given no run, which the table refuses.
_APPEND = """
    WITH page (run, seq, back, body) AS (VALUES {{}})
    INSERT INTO pages
    SELECT (SELECT key FROM runs WHERE key = page.run AND pruned_at IS NULL {}), seq, back, body
    FROM page"""
# So is the first page of a run whose id was erased. By now its row has been inserted, which
# has waited for any erasure of that id that was under way.
_BEGIN = """
    WITH page (run, seq, back, body, tombstone) AS (VALUES {})
    INSERT INTO pages
    SELECT CASE WHEN (SELECT key FROM runs WHERE id = tombstone) IS NULL THEN run END,
        seq, back, body
    FROM page"""
_PAGE = "CAST(? AS BIGINT), CAST(? AS BIGINT), CAST(? AS BIGINT), CAST(? AS {})"

# A run that was told something while its owner was letting go must not go to wait.
_TRANSITION = f"""
    WITH change (key, status, owner, notices, at, due_at) AS (VALUES {{}})
    UPDATE runs SET
        owner = change.owner,
        updated_at = change.at,
        note = NULL,
        top_up = CASE WHEN change.owner IS NULL OR runs.notices > change.notices
            THEN runs.top_up END,
        status = CASE
            WHEN change.status IN {ENDINGS} THEN change.status
            WHEN runs.status = 'cancelling' THEN runs.status
            WHEN change.owner IS NULL AND runs.notices > change.notices THEN 'queued'
            ELSE change.status END,
        due_at = CASE
            WHEN change.status IN {ENDINGS} OR change.owner IS NOT NULL THEN NULL
            WHEN runs.status = 'cancelling' OR runs.notices > change.notices THEN change.at
            ELSE change.due_at END
    FROM change WHERE runs.key = change.key"""
_CHANGE = "(CAST(? AS BIGINT), ?, ?, CAST(? AS BIGINT), CAST(? AS FLOAT), CAST(? AS FLOAT))"

_WITHDRAW = """
    UPDATE waits SET outcome = 'withdrawn' WHERE outcome IS NULL AND (run, seq) IN (VALUES {})"""
# A signal that reached a wait just as it was withdrawn was never read.
_UNREAD = "UPDATE signals SET taken_by = NULL WHERE (run, taken_by) IN (VALUES {})"
_WAIT = "(CAST(? AS BIGINT), CAST(? AS BIGINT))"


def statements(
    commits: Sequence[Commit], stored_versions: Set[str], database: Database
) -> list[Statement]:
    appends = _appends(commits, database)
    extras = [(commit.page.run, commit.extras) for commit in commits if commit.extras]
    if not extras:
        return appends
    created = [more.created for _, more in extras if more.created]
    programs = {new.program.version: new.program.document for new in created}
    new_programs = [row for row in programs.items() if row[0] not in stored_versions]
    labels = [(new.run.key, *label) for new in created for label in new.labels.items()]
    waits = [_wait_row(wait) for _, more in extras for wait in more.waits]
    withdrawn = [(run, seq) for run, more in extras for seq in more.withdrawn]
    changes = [
        (run, to.status, to.owner, to.notices, to.at, to.due_at)
        for run, more in extras
        if (to := more.transition)
    ]
    # Runs are locked before their waits, here as everywhere, so that nothing deadlocks.
    return [
        *with_rows("INSERT INTO programs VALUES {} ON CONFLICT DO NOTHING", new_programs),
        *with_rows("INSERT INTO runs VALUES {}", [_run_row(new.run) for new in created]),
        *with_rows("INSERT INTO labels VALUES {}", labels),
        *appends,
        *with_rows(_TRANSITION, changes, _CHANGE),
        *with_rows("INSERT INTO waits VALUES {}", waits),
        *with_rows(_WITHDRAW, withdrawn, _WAIT),
        *with_rows(_UNREAD, withdrawn, _WAIT),
        *additions(((run, new) for run, more in extras for new in more.exchanges), database.blob),
    ]


def _appends(commits: Sequence[Commit], database: Database) -> list[Statement]:
    first, later = [], []
    for commit in commits:
        if commit.extras and (new := commit.extras.created):
            first.append((*_page_row(commit.page), tombstone(new.run.id)))
        else:
            later.append(_page_row(commit.page))
    page = _PAGE.format(database.blob)
    return [
        *with_rows(_BEGIN, first, f"({page}, ?)"),
        *with_rows(_APPEND.format(database.for_update), later, f"({page})"),
    ]
