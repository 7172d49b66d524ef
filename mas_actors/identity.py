"""An engine as an owner of runs: a lock that dies with its process, and a lease that it renews."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress

from mas_actors.latch import Latch
from mas_actors.surroundings import monotonic
from mas_stores import Presence, Store, StoreError

SECOND_LOOK_AFTER = 0.3


class Identity:
    """Announced only when first needed, so that an engine which only reads leaves no trace."""

    def __init__(self, store: Store, lease: float) -> None:
        self.renew_every = lease / 3
        self._claims = store.claims
        self._lease = lease
        self._presence: Presence | None = None
        self._renew_at = 0.0
        self._renewal: Latch | None = None

    @property
    def id(self) -> str | None:
        return self._presence.id if self._presence else None

    async def vouch(self) -> str:
        """The engine's id, under a lease that has most of its time left."""
        # Not a lock, which would let a crowd of new runs through one at a time, each to a commit.
        while self._presence is None or monotonic() >= self._renew_at:
            if self._renewal is None:
                return await self._renew()
            await self._renewal.wait()
        return self._presence.id

    async def _renew(self) -> str:
        self._renewal = renewal = Latch()
        try:
            self._presence = self._presence or await self._claims.announce()
            now = monotonic()
            await self._claims.renew(self._presence.id, self._lease)
            self._renew_at = now + self.renew_every
            return self._presence.id
        finally:
            self._renewal = None
            renewal.open()

    async def gone_among(self, owners: Iterable[str]) -> set[str]:
        """Those that have died or frozen.

        A stall of the database lapses every lease at once. So owners get a moment to renew
        theirs, counted from when we could renew ours.
        """
        lives = {owner: await self._claims.life_of(owner) for owner in owners}
        if lapsed := [owner for owner, life in lives.items() if life == "lapsed"]:
            await self.vouch()
            await asyncio.sleep(SECOND_LOOK_AFTER)
            lives |= {owner: await self._claims.life_of(owner) for owner in lapsed}
        return {owner for owner, life in lives.items() if life != "alive"}

    async def retire(self) -> None:
        if self._presence:
            self._presence.end()
            with suppress(StoreError, TimeoutError):
                await asyncio.wait_for(self._claims.retire(self._presence.id), 1)
