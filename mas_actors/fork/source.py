"""The run that a fork comes from, read from the store."""

from collections import Counter
from typing import Any

import orjson
from attrs import Factory, frozen

from mas_actors import errors
from mas_actors.actors.inbox import resolution_of
from mas_actors.archive import Archive
from mas_actors.fork.origin import Origin
from mas_actors.fork.recording import Recorded, Recording
from mas_actors.journal.events import Event
from mas_actors.journal.paths import scopes_around, without_indexes
from mas_compiler.diagnostics import listing, suggest
from mas_compiler.workflow import Workflow
from mas_stores import ENDED, Run, Store


@frozen
class Source:
    id: str
    workflow: Workflow[Any, Any]
    recording: Recording = Factory(Recording)

    def writes(self, fork: Workflow[Any, Any]) -> list[Recorded]:
        """A tool that the fork declares a write was one all along."""
        plans = (*self.workflow.plan.tools.values(), *fork.plan.tools.values())
        writers = {tool.name for tool in plans if tool.declared.effect != "read"}
        calls = (call for call in self.recording.calls.values() if call.sort == "tool")
        return [call for call in calls if call.name in writers and call.may_have_acted]

    def count_writes(self, fork: Workflow[Any, Any]) -> dict[str, int]:
        """Its own, and those of its own sources, whether or not it took them over."""
        origin = Origin.of(self.recording.created)
        own = Counter(call.name for call in self.writes(fork) if not call.is_inherited)
        return own + Counter(origin.writes if origin else {})

    def locate(self, given: str) -> str:
        """The whole path. Its end will do, such as a step's name, if only one has that end."""
        scopes = {scope for path in self.recording.paths for scope in scopes_around(path)}
        found = [given] if given in scopes else [s for s in scopes if s.endswith(f"/{given}")]
        if len(found) == 1:
            return found[0]
        if found:
            message = f"`{given}` could be any of {listing(sorted(found)[:20])}; give one of those"
        else:
            names = {without_indexes(scope).rpartition("/")[2] for scope in scopes}
            hint = suggest(given, names, "`show` lists its paths")
            message = f"run {self.id} did nothing at `{given}`; {hint}"
        raise errors.Malformed(errors.INVALID, message)


async def read_ended(run_id: str, archive: Archive, store: Store) -> Source:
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
        source = await read_source(run, archive, store)
        if await store.run(run_id) == run:
            return source


async def read_source(run: Run, archive: Archive, store: Store) -> Source:
    recording = Recording()
    async for event in Archive(store, redact=None).events(run, 0):
        recording.add(event)
    # A run that has ended has no owner to copy a resolution into its journal.
    doubts = recording.uncertain()
    for wait in await store.waits.by_seq(run.key, list(doubts)):
        if wait.answer:
            doubt = doubts[wait.seq]
            kind, data = resolution_of(doubt, orjson.loads(wait.answer))
            recording.add(Event(doubt.seq, doubt.time, kind, doubt.path, data))
    return Source(run.id, await archive.workflow(run), recording)
