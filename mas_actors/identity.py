"""An engine as an owner of runs: a lock that dies with its process, and a lease that it renews."""

import asyncio
from contextlib import suppress
from time import monotonic

from mas_stores import Presence, Store, StoreError


class Identity:
    """Announced only when first needed, so that an engine which only reads leaves no trace."""

    def __init__(self, store: Store, lease: float) -> None:
        self.renew_every = lease / 3
        self._claims = store.claims
        self._lease = lease
        self._presence: Presence | None = None
        self._renew_at = 0.0
        self._renewing = asyncio.Lock()

    @property
    def id(self) -> str | None:
        return self._presence.id if self._presence else None

    async def vouch(self) -> str:
        """The engine's id, under a lease that has most of its time left."""
        if self._presence is None or monotonic() >= self._renew_at:
            async with self._renewing:
                self._presence = self._presence or await self._claims.announce()
                if (now := monotonic()) >= self._renew_at:
                    await self._claims.renew(self._presence.id, self._lease)
                    self._renew_at = now + self.renew_every
        return self._presence.id

    async def retire(self) -> None:
        if self._presence:
            self._presence.end()
            with suppress(StoreError, TimeoutError):
                await asyncio.wait_for(self._claims.retire(self._presence.id), 1)
