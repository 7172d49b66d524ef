"""The actor that looks after an engine's runs in the store, and takes up those that are due."""

import asyncio
import logging
from collections.abc import Collection
from contextlib import suppress
from time import monotonic
from typing import Literal

from mas_actors import errors
from mas_actors.actors.run import CANCELLED, Ending, Stop
from mas_actors.dispatcher import ActiveRun, Dispatcher
from mas_stores import ENDED, Run, StoreError, Unavailable

logger = logging.getLogger("mas_actors")

PATROL_EVERY = 0.5
DAMAGED_RUNS_REST = 60

# Owners that died with no call of the run ending in between: enough to suspect it, and to stop.
TRIED_ALONE_AFTER = 2
GIVEN_UP_AFTER = 4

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
        self._lapsed: set[str] = set()
        self._suspect_waits = False
        self._alone: ActiveRun | None = None
        self._next_patrol = 0.0

    async def listen(self) -> None:
        while True:
            try:
                await self._store.changed(PATROL_EVERY)
            except StoreError:
                await asyncio.sleep(PATROL_EVERY)
            self._dispatcher.stirred.set()

    async def keep_lease(self) -> None:
        identity = self._dispatcher.identity
        while True:
            await asyncio.sleep(identity.renew_every / 4)
            if self._dispatcher.active or self._suspect_waits:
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
        if not (self._served or self._dispatcher.has_adopted) or self._dispatcher.is_closing:
            return None
        if monotonic() >= self._next_patrol:
            self._next_patrol = monotonic() + PATROL_EVERY
            await self._take_up_own()
            await self._take_over_orphans()
        sources: list[tuple[Literal["workflow", "home"], str]] = []
        if self._dispatcher.has_adopted and (home := self._dispatcher.identity.id):
            sources.append(("home", home))
        sources += [("workflow", name) for name in self._served]
        due = [(at, *s) for s in sources if (at := await self._claims.next_due(*s)) is not None]
        for due_at, by, name in sorted(due):
            if (left := due_at - self._store.now()) > 0:
                return left
            if room := self._room():
                owner = await self._dispatcher.identity.vouch()
                refused = self._refused_versions
                await self._take_up(await self._claims.reserve_due(owner, by, name, refused, room))
        return None

    async def _deliver_notices(self) -> None:
        active, owner = self._dispatcher.active, self._dispatcher.identity.id
        for run in await self._claims.notified(owner) if active and owner else ():
            if told := active.get(run.key):
                told.actor.run.inbox.hear(run.notices)
                if run.status == "cancelling":
                    told.actor.tell(Stop(CANCELLED))

    async def _take_up_own(self) -> None:
        """Runs that are in our name, but not at work: held back, or left by a failed write."""
        self._suspect_waits = False
        if owner := self._dispatcher.identity.id:
            owned = await self._claims.owned_by(owner)
            ours = (run for run in owned if run.workflow in self._served or run.home == owner)
            await self._take_up([run for run in ours if run.status not in ENDED])

    async def _take_over_orphans(self) -> None:
        """A lapsed lease must be seen twice: a stall of the database lapses everyone's at once."""
        identity = self._dispatcher.identity
        others = [owner for owner in await self._claims.owners() if owner != identity.id]
        lives = {owner: await self._claims.life_of(owner) for owner in others}
        gone = [o for o, life in lives.items() if life == "dead" or o in self._lapsed]
        self._lapsed = {owner for owner, life in lives.items() if life == "lapsed"}
        for owner in gone:
            if lives[owner] != "alive" and (room := self._room()):
                orphans = await self._claims.reserve_orphans(
                    await identity.vouch(), owner, self._served, self._refused_versions, room
                )
                await self._take_up(orphans)

    def _room(self) -> int:
        if self._suspect_waits or self._is_on_trial() or self._dispatcher.is_closing:
            return 0
        return max(0, self._max_active - len(self._dispatcher.active))

    def _is_on_trial(self) -> bool:
        alone = self._alone
        return bool(alone and not alone.is_over and alone.journal.totals.deaths)

    async def _take_up(self, runs: list[Run]) -> None:
        for run in runs:
            try:
                await self._take_up_one(run)
            except errors.Closed:
                await self._claims.give_back(run, None)
            except errors.Refused as refusal:
                if run.version not in self._refused_versions:
                    logger.warning("run %s is left for another worker: %s", run.id, refusal)
                self._refused_versions.add(run.version)
                await self._claims.give_back(run, f"a worker left it: {refusal.message}")
            except Unavailable:
                raise
            except StoreError as damage:
                logger.error("run %s cannot be taken up: %s", run.id, damage)
                await self._claims.give_back(run, str(damage), DAMAGED_RUNS_REST)

    async def _take_up_one(self, run: Run) -> None:
        dispatcher = self._dispatcher
        if run.key in dispatcher.active or not (prepared := await dispatcher.prepare(run)):
            return
        state, walk, stop = prepared
        deaths = 0 if stop else state.journal.totals.deaths
        if deaths >= GIVEN_UP_AFTER:
            dispatcher.launch(state, walk, Stop(_GIVEN_UP))
        elif self._is_on_trial() or (deaths >= TRIED_ALONE_AFTER and dispatcher.active):
            self._suspect_waits = True
        else:
            active = dispatcher.launch(state, walk, stop)
            self._alone = active if deaths >= TRIED_ALONE_AFTER else None
