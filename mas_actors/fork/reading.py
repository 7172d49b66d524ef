"""Reads from the store what a fork's source, and its other relatives, have done."""

import asyncio
from collections import Counter

import orjson

from mas_actors import errors
from mas_actors.actors.inbox import resolution_of
from mas_actors.archive import YIELD_EVERY, Archive
from mas_actors.fork.recording import Recording
from mas_actors.fork.relatives import relatives_of
from mas_actors.fork.source import Source
from mas_actors.journal.events import Event
from mas_compiler.diagnostics import listing
from mas_stores import ENDED, Run


async def read_ended(run_id: str, archive: Archive) -> Source:
    """Raises `Refused` unless all that the run did is known."""
    while True:
        run = await archive.whole_run(run_id)
        if run.is_held:
            raise errors.Refused(errors.HELD, f"run {run_id} cannot be forked: {run.note}")
        if run.status not in ENDED:
            message = f"run {run_id} is {run.status}; let it end, or cancel it, before you fork it"
            raise errors.Refused(errors.WRONG_STATUS, message)
        if paths := [call.path for call in await archive.pending(run)]:
            message = (
                f"run {run_id} has uncertain calls; resolve these first: {listing(paths[:20])}"
            )
            raise errors.Refused(errors.UNCERTAIN, message)
        source = await read_source(run, archive)
        if await archive.store.run(run_id) == run:  # Else it was resumed or pruned meanwhile.
            return source


async def read_source(run: Run, archive: Archive) -> Source:
    recording = Recording()
    async for event in archive.unredacted_events(run):
        recording.add(event)
    # A run that has ended has no owner to copy a resolution into its journal.
    doubts = recording.uncertain()
    for wait in await archive.store.waits.by_seq(run.key, list(doubts)):
        if wait.answer:
            doubt = doubts[wait.seq]
            kind, data = resolution_of(doubt, orjson.loads(wait.answer))
            recording.add(Event(doubt.seq, doubt.time, kind, doubt.path, data))
    source = Source(run.id, await archive.workflow(run), recording)
    for number, call in enumerate(recording.calls.values(), 1):
        source.index(call)
        if not number % YIELD_EVERY:
            await asyncio.sleep(0)
    return source


async def writes_since(run: Run, archive: Archive) -> dict[str, Counter[str]]:
    """Those that its relatives have made since it began, by relative and then by tool."""
    began, workflow = (await archive.creation(run)).time, await archive.workflow(run)
    writes = {}
    for relative in await relatives_of(archive.store, run):
        if relative.status in ENDED and relative.updated_at < run.created_at:
            continue
        source = await read_source(relative, archive)
        made = [call for call in source.writes(workflow) if not call.is_taken_over]
        # Events have their workers' clocks, so those decide only where the database's cannot.
        if relative.created_at < run.created_at:
            made = [call for call in made if call.opening.time >= began]
        if made:
            writes[relative.id] = Counter(call.name for call in made)
    return writes


async def count_writes_since(run: Run, archive: Archive) -> Counter[str]:
    return sum((await writes_since(run, archive)).values(), Counter())
