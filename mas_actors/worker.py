"""The actor that looks after an engine's runs in the store, and takes up those that are due."""

import asyncio
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from math import inf
from typing import Literal

from mas_actors import errors
from mas_actors.actors.run import CANCELLED, Ending, Stop
from mas_actors.dispatcher import ActiveRun, Dispatcher
from mas_actors.logs import RunLog, logger
from mas_actors.surroundings import monotonic
from mas_compiler.text import storable
from mas_stores import Run, StoreError, Unavailable

PATROL_EVERY = 0.5
DAMAGED_RUNS_REST = 60

# Owners that died with no call of the run ending in between: enough to suspect it, and to stop.
TRIED_ALONE_AFTER = 2
GIVEN_UP_AFTER = 4
# A worker takes no other run while a suspect waits to be alone, and some runs never end.
SUSPECT_WAITS_AT_MOST = 60

_GIVEN_UP = Ending(
    "failed",
    error={
        "code": errors.KILLS_WORKERS,
        "message": f"its worker died {GIVEN_UP_AFTER} times in a row, even with no other run",
        "path": "",
    },
)


class Worker:
    def __init__(self, dispatcher: Dispatcher, served: Collection[str], max_active: int) -> None:
        self._dispatcher = dispatcher
        self._store = dispatcher.store
        self._claims = dispatcher.store.claims
        self._served = served
        self._max_active = max_active
        self._refused_versions: set[str] = set()
        self._gone: set[str] = set()
        self._has_leftovers = False
        self._suspects: dict[int, float] = {}
        self._alone: ActiveRun | None = None

    async def listen(self) -> None:
        while True:
            try:
                await self._store.changed(PATROL_EVERY)
            except StoreError:
                await asyncio.sleep(PATROL_EVERY)
            self._dispatcher.stirred.set()

    async def patrol(self) -> None:
        """Finds what no notification tells of: owners that are gone, and our own leftovers."""
        identity = self._dispatcher.identity
        while True:
            try:
                owners = set(await self._claims.owners() if self._takes_runs() else ())
                self._has_leftovers |= identity.id in owners
                self._gone = await identity.gone_among(o for o in owners if o != identity.id)
            except StoreError:
                self._gone = set()
            if self._gone:
                self._dispatcher.stirred.set()
            await asyncio.sleep(PATROL_EVERY)

    async def keep_lease(self) -> None:
        identity = self._dispatcher.identity
        while True:
            await asyncio.sleep(identity.renew_every / 4)
            if self._dispatcher.active or self._has_leftovers:
                with suppress(StoreError):
                    await identity.vouch()

    async def work(self) -> None:
        stirred, is_troubled = self._dispatcher.stirred, False
        while True:
            stirred.clear()
            try:
                pause, is_troubled = await self._look(), False
            except StoreError as error:
                if not is_troubled:
                    logger.warning("%s; trying again until it works", error)
                pause, is_troubled = None, True
            timer = pause is not None and asyncio.get_running_loop().call_later(pause, stirred.set)
            await stirred.wait()
            if timer:
                timer.cancel()

    async def _look(self) -> float | None:
        """Returns the seconds until a run is next due, if any is."""
        await self._deliver_notices()
        if not self._takes_runs():
            return None
        if self._has_leftovers or self._suspects:
            await self._take_up_leftovers()
        await self._take_over_orphans()
        due = []
        for by, name in self._queues():
            if (due_at := await self._claims.next_due(by, name)) is not None:
                due.append((due_at, by, name))
        for due_at, by, name in sorted(due):
            if (left := due_at - self._store.now()) > 0:
                return left
            # Room that has come free since the orphans had their turn is theirs too.
            if not self._gone and (room := self._room()):
                owner = await self._dispatcher.identity.vouch()
                refused = self._refused_versions
                await self._take_up(await self._claims.reserve_due(owner, by, name, refused, room))
        return None

    def _queues(self) -> Iterator[tuple[Literal["workflow", "home"], str]]:
        if self._dispatcher.has_adopted and (home := self._dispatcher.identity.id):
            yield "home", home
        for name in list(self._served):
            yield "workflow", name

    async def _deliver_notices(self) -> None:
        active, owner = self._dispatcher.active, self._dispatcher.identity.id
        for run in await self._claims.notified(owner) if active and owner else ():
            if told := active.get(run.key):
                told.actor.run.inbox.hear(run.notices)
                if run.status == "cancelling":
                    told.actor.tell(Stop(CANCELLED))

    async def _take_up_leftovers(self) -> None:
        """Runs that are in our name, but not at work: held back, or left by a failed write."""
        owner = await self._dispatcher.identity.vouch()
        leftovers = {
            run.key: run
            for run in await self._claims.owned_by(owner)
            if run.key not in self._dispatcher.active
            and (run.workflow in self._served or run.home == owner)
        }
        self._has_leftovers = False
        self._suspects = {key: until for key, until in self._suspects.items() if key in leftovers}
        await self._take_up(leftovers.values())

    async def _take_over_orphans(self) -> None:
        """They get all the room until none is left, or a long queue would starve them."""
        for gone in list(self._gone):
            if room := self._room():
                owner = await self._dispatcher.identity.vouch()
                orphans = await self._claims.reserve_orphans(
                    owner, gone, self._served, self._refused_versions, room
                )
                if len(orphans) < room:
                    self._gone.discard(gone)
                await self._take_up(orphans)

    def _takes_runs(self) -> bool:
        dispatcher = self._dispatcher
        return bool(self._served or dispatcher.has_adopted) and not dispatcher.is_closing

    def _room(self) -> int:
        """For runs that are not yet ours."""
        return 0 if self._suspects or self._dispatcher.is_closing else self._free_places()

    def _free_places(self) -> int:
        alone = self._alone
        if alone and not alone.is_over and alone.journal.totals.deaths:
            return 0
        return max(0, self._max_active - len(self._dispatcher.active))

    async def _take_up(self, runs: Iterable[Run]) -> None:
        for run in runs:
            try:
                if not await self._launch(run):
                    self._has_leftovers = True
            except errors.Closed:
                await self._claims.give_back(run, None)
            except errors.Refused as refusal:
                if run.version not in self._refused_versions:
                    RunLog(run.id).warning("left for another worker: %s", refusal)
                self._refused_versions.add(run.version)
                await self._claims.give_back(run, f"a worker left it: {refusal.message}")
            except Unavailable:
                raise
            except Exception as damage:  # Whatever one run's records hold, the others go on.
                RunLog(run.id).error("cannot be taken up: %r", damage)
                note = storable(f"a worker could not read it: {damage}")
                await self._claims.give_back(run, note, DAMAGED_RUNS_REST)

    async def _launch(self, run: Run) -> bool:
        """False if the run has to wait, or has changed since it was read."""
        dispatcher = self._dispatcher
        if not self._may_launch(run) or not (prepared := await dispatcher.prepare(run)):
            return False
        state, walk, stop = prepared
        deaths = 0 if stop else state.journal.totals.deaths
        is_suspect = TRIED_ALONE_AFTER <= deaths < GIVEN_UP_AFTER
        if is_suspect:
            self._suspects.setdefault(run.key, monotonic() + SUSPECT_WAITS_AT_MOST)
        if not self._may_launch(run):
            return False
        self._suspects.pop(run.key, None)
        if deaths >= GIVEN_UP_AFTER:
            stop = Stop(_GIVEN_UP)
        active = dispatcher.launch(state, walk, stop)
        self._alone = active if is_suspect else None
        return True

    def _may_launch(self, run: Run) -> bool:
        wants_to_be_alone = monotonic() < self._suspects.get(run.key, -inf)
        if wants_to_be_alone and self._dispatcher.active and run.status != "cancelling":
            return False
        return self._free_places() > 0
