"""`/healthz`. Anyone may ask, so it tells no cause, and those who ask at once share one probe."""

import asyncio

from starlette.requests import Request
from starlette.responses import Response

from mas_actors.engine import Engine
from mas_actors.errors import Closed
from mas_actors.server.endpoints import json_response
from mas_stores import StoreError

PATIENCE = 2.0


class Health:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._probe: asyncio.Task[bool] | None = None

    async def answer(self, request: Request) -> Response:
        if self._probe is None or self._probe.done():
            self._probe = asyncio.create_task(self._is_well())
        probe = self._probe
        # A driver that is told to give up may itself wait for a silent server.
        await asyncio.wait([probe], timeout=PATIENCE)
        if probe.done() and probe.result():
            return json_response({"status": "ok"})
        return json_response({"status": "unavailable"}, 503)

    async def _is_well(self) -> bool:
        try:
            async with asyncio.timeout(PATIENCE):
                await self._engine.ping()
        except (StoreError, Closed, TimeoutError):
            return False
        return True
