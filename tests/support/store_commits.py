"""Commits as an engine would make them. A run's id is `r` and its key."""

from mas_stores import Commit, Creation, Extras, Page, Program, Run, Transition


def created(key, *, owner=None, labels=None, **columns):
    is_due = not (owner or columns.get("exclusive"))
    usual = {"id": f"r{key}", "workflow": "Main", "version": "v1", "due_at": 1 if is_due else None}
    status = "running" if owner else "queued"
    run = Run(key, status=status, created_at=1, updated_at=1, owner=owner, **usual | columns)
    creation = Creation(run, Program(run.version, b"{}"), labels or {})
    return Commit(Page(key, 1, 0, b"created"), Extras(creation, is_exclusive=bool(run.exclusive)))


def page(key, seq, body=b"page", **parts):
    return Commit(Page(key, seq, seq - 1, body), Extras(**parts) if parts else None)


def moved(key, seq, status, *, owner=None, notices=0, due_at=None, **parts):
    change = Transition(status, owner, notices, 2, due_at)
    return page(key, seq, status.encode(), transition=change, **parts)


async def reserve(store, owner, limit=1000, except_versions=()):
    runs = await store.claims.reserve_due(owner, "workflow", "Main", except_versions, limit)
    return [run.key for run in runs]
