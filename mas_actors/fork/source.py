"""The run that a fork comes from, read from the store."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterable
from typing import Any, TypeAlias

import orjson
from attrs import Factory, frozen

from mas_actors import errors
from mas_actors.actors.inbox import resolution_of
from mas_actors.archive import Archive
from mas_actors.fork.origin import Origin
from mas_actors.fork.places import Place, lists_and_items, places_around
from mas_actors.fork.recording import Recorded, Recording, Sort
from mas_actors.journal.events import Event
from mas_actors.journal.paths import scopes_around, without_indexes
from mas_actors.submission import with_its_forks
from mas_compiler.diagnostics import listing, suggest
from mas_compiler.workflow import Workflow
from mas_stores import ENDED, Run, Store

# A call's sort, name and inputs.
Likeness: TypeAlias = tuple[Sort, str, str]

YIELD_EVERY = 1000

_HANDLER = "[catch]"


@frozen
class Source:
    """A run's recording, with indexes. Its *acts* are the tool calls that may have done something.

    `alike` has all calls, oldest first, and `lists` the place of each list that it went through.
    `acts` is by `seq`, and `made` has the tool and inputs of each.
    `unfinished` has the acts that did not succeed, and `handling` those in the `catch` of a `try`.
    `acts_within` counts them by tool, for each place around them.
    """

    id: str
    workflow: Workflow[Any, Any]
    recording: Recording = Factory(Recording)
    alike: dict[Likeness, list[Recorded]] = Factory(dict)
    lists: set[Place] = Factory(set)
    acts: dict[int, Recorded] = Factory(dict)
    made: set[tuple[str, str]] = Factory(set)
    unfinished: dict[tuple[str, str, Place], list[Recorded]] = Factory(dict)
    handling: dict[str, list[Recorded]] = Factory(dict)
    acts_within: Counter[tuple[str, Place]] = Factory(Counter)

    def index(self, call: Recorded) -> None:
        self.alike.setdefault((call.sort, call.name, call.inputs), []).append(call)
        self.lists.update(whole_list for whole_list, _ in lists_and_items(call.place))
        if call.sort != "tool" or not call.may_have_acted:
            return
        self.acts[call.seq] = call
        self.made.add((call.name, call.inputs))
        self.acts_within.update((call.name, place) for place in places_around(call.place))
        for scope in scopes_around(call.path) if _HANDLER in call.path else ():
            if scope.endswith(_HANDLER):
                self.handling.setdefault(scope.removesuffix(_HANDLER), []).append(call)
        if not call.has_succeeded:
            self.unfinished.setdefault((call.name, call.inputs, call.place), []).append(call)

    def count_writes(self, fork: Workflow[Any, Any]) -> Counter[str]:
        """By tool: its own, and those of its own sources that it did not take over.

        A tool that any of their workflows, or the fork's, declares a write was one all along.
        """
        origin = Origin.of(self.recording.created)
        earlier = Counter(origin.writes if origin else {})
        plans = (*self.workflow.plan.tools.values(), *fork.plan.tools.values())
        writers = {tool.name for tool in plans if tool.declared.effect != "read"}
        own = Counter({tool: self.acts_within[tool, ()] for tool in sorted({*writers, *earlier})})
        return own + (earlier - self.recording.taken_over)

    def locate(self, given: str) -> str:
        """The whole path. Its end will do, such as a step's name, if only one has that end."""
        scopes = _scopes_of(path for path in self.recording.paths if given in path)
        found = [given] if given in scopes else [s for s in scopes if s.endswith(f"/{given}")]
        if len(found) == 1:
            return found[0]
        if found:
            message = f"`{given}` could be any of {listing(sorted(found)[:20])}; give one of those"
        else:
            scopes = _scopes_of(set(map(without_indexes, self.recording.paths)))
            names = {scope.rpartition("/")[2] for scope in scopes}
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
    async for event in whole_journal(run, store):
        recording.add(event)
    # A run that has ended has no owner to copy a resolution into its journal.
    doubts = recording.uncertain()
    for wait in await store.waits.by_seq(run.key, list(doubts)):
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


async def whole_journal(run: Run, store: Store) -> AsyncIterator[Event]:
    """Unredacted. Other runs get their turns meanwhile."""
    async for event in Archive(store, redact=None).events(run, 0):
        yield event
        if not event.seq % YIELD_EVERY:
            await asyncio.sleep(0)


def _scopes_of(paths: Iterable[str]) -> set[str]:
    return {scope for path in paths for scope in scopes_around(path)}


async def writes_by_forks(run: Run, archive: Archive, store: Store) -> dict[str, Counter[str]]:
    """By fork, and then by tool: those that its forks, and theirs, have made for themselves."""
    writes = {}
    for fork in (await with_its_forks(store, run))[1:]:
        read = await read_source(fork, archive, store)
        counts = read.count_writes(read.workflow)
        own = Counter({tool: read.acts_within[tool, ()] for tool in counts})
        if own := own - read.recording.taken_over:
            writes[fork.id] = own
    return writes
