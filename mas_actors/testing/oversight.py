"""The person who looks after a simulated run, and can look up what really happened."""

from contextlib import suppress
from functools import partial
from typing import Any

from mas_actors import errors
from mas_actors.engine import Engine
from mas_actors.testing.answering import NO_ANSWER, Answer
from mas_actors.testing.ledger import Ledger
from mas_actors.views import Pending


class Operator:
    def __init__(self, engine: Engine, run_id: str, ledger: Ledger, answer: Answer) -> None:
        self._engine = engine
        self._run_id = run_id
        self._ledger = ledger
        self._answer = answer

    async def attend(self, pending: list[Pending], *, is_at_work: bool) -> bool:
        """Whether there was anything to do. `is_at_work`: some worker thinks it has the run."""
        was_needed = False
        for item in pending:
            if item.kind == "resolution":
                was_needed = True
                await self._resolve(item, is_at_work=is_at_work)
            elif item.kind in ("input", "approval", "signal"):
                was_needed |= await self._tell(item, self._answer(item))
        return was_needed

    async def _tell(self, item: Pending, value: Any) -> bool:
        if value is NO_ANSWER:
            return False
        try:
            if item.signal:
                await self._engine.signal(self._run_id, item.signal, value)
            else:
                await self._engine.respond(self._run_id, value, item.path)
        except errors.Malformed:
            raise
        except errors.Refused:
            pass  # It has just expired, or lost a race.
        return True

    async def _resolve(self, item: Pending, *, is_at_work: bool) -> None:
        resolve = partial(self._engine.resolve, self._run_id, item.path)
        call = self._ledger.effect_at(item.path)
        with suppress(errors.Refused):  # The call may still be running, so it is for later.
            if call is None:
                await resolve(retry=True, force=not is_at_work)
            elif call.ended and not call.error:
                try:
                    await resolve(output={} if call.result is None else call.result)
                except errors.Malformed:
                    await resolve(fail=True)
            elif call.ended or not is_at_work:
                await resolve(fail=True)
