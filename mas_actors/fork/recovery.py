"""A fork that is taken up again."""

from collections import Counter
from typing import Any

from attrs import evolve

from mas_actors.actors.scope import RunState
from mas_actors.archive import Archive
from mas_actors.fork.fork import Fork
from mas_actors.fork.origin import Origin
from mas_actors.fork.reading import count_writes_since, read_source
from mas_actors.fork.source import Source
from mas_compiler.values import Value
from mas_compiler.workflow import Workflow
from mas_stores import Run


async def recover_fork(
    run: Run,
    state: RunState,
    origin: Origin,
    workflow: Workflow[Any, Any],
    given: Value,
    archive: Archive,
) -> Fork:
    """Recovery skips what is summed up, but a fork must know all that it has already taken."""
    stored = await archive.store.run(origin.source)
    if stored and not stored.pruned_at:
        source = await read_source(stored, archive)
    else:
        source = Source(origin.source, workflow)
        message = "the run that this one was forked from has been pruned, so nothing more is reused"
        state.journal.note("warning", "", message, code="MAIL-WARN")
    writes = Counter(origin.writes) + await count_writes_since(run, archive)
    fork = Fork(evolve(origin, writes=writes), source, workflow, given)
    async for event in archive.unredacted_events(run):
        fork.see(event)
    return fork
