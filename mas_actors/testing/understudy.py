"""Plays a stored run's tools, models and people. It calls nothing."""

import asyncio
from collections import Counter
from collections.abc import Collection
from typing import Any

from mas_actors.errors import ToolError
from mas_actors.testing.answering import NO_ANSWER
from mas_actors.testing.differences import Differences
from mas_actors.testing.ledger import Call, Unexpected
from mas_actors.testing.order import Order
from mas_actors.testing.outside import Make
from mas_actors.testing.stored import StoredRun
from mas_actors.testing.tries import Try, tries_in
from mas_actors.views import Pending
from mas_compiler.values import Invalid
from mas_compiler.workflow import Workflow

# Simulated seconds, for whatever once cut a call off, or kept it from being made.
WAIT_TO_BE_CUT_OFF = 1800
WAIT_TO_BE_STOPPED = 30
LOOK_EVERY = 0.05


class Understudy:
    """What `ignored` tools and agents are asked is not compared."""

    def __init__(
        self, stored: StoredRun, workflow: Workflow[Any, Any], ignored: Collection[str]
    ) -> None:
        recording = stored.recording()
        self._stored = stored
        self._tools = workflow.plan.tools
        self._ignored = ignored
        self._calls = recording.calls
        self._differences = Differences(stored.workflow, workflow, recording)
        self._tries = tries_in(stored.events)
        self._asked: Counter[str] = Counter()
        everything = [one for tries in self._tries.values() for one in tries]
        openings = [one.opening.seq for one in everything]
        endings = [one.ending.seq for one in everything if not one.was_cut_off]
        self._order = Order(openings + endings if stored.has_failures else ())

    async def serve(self, call: Call, make: Make) -> Any:
        recorded = self._calls.get(("model" if call.request else "tool", call.path))
        if recorded is None or recorded.name != call.name:
            then = f"called `{recorded.name}`" if recorded else "made no such call"
            how = f"`{call.name}` is called, where that run {then}"
            raise await self._unless_stopped(call, self._parting(call.path, how))
        difference = call.name not in self._ignored and self._differences.of_call(call, recorded)
        if difference:
            raise self._parting(call.path, difference)
        tries, place = self._tries[call.path], self._asked[call.path]
        self._asked[call.path] += 1
        return await self._repeat(tries[min(place, len(tries) - 1)], call)

    def answer(self, pending: Pending) -> Any:
        recorded = self._calls.get(("wait", pending.path))
        approved = self._calls.get(("tool", pending.path))
        if recorded is None and approved and approved.is_inherited:
            return {"approved": True}  # A fork took the approval over with the call.
        if recorded is None:
            raise self._parting(pending.path, f"it waits for {pending.kind}, and that run did not")
        if difference := self._differences.of_wait(pending, recorded):
            raise self._parting(pending.path, difference)
        return recorded.ending.data.get("value", NO_ANSWER)

    async def _repeat(self, one: Try, call: Call) -> Any:
        self._order.tick(one.opening.seq)
        if one.was_cut_off:
            if one.ending.kind == "tool.aborted":  # If it is effectful, it had not begun.
                await _stop_when_told(call, WAIT_TO_BE_CUT_OFF)
            else:
                await asyncio.sleep(WAIT_TO_BE_CUT_OFF)
            raise self._parting(call.path, f"`{call.name}` was cut off then, and now nothing is")
        await self._order.take_turn(one.ending.seq)
        if not one.has_succeeded:
            raise one.error()
        if call.request:
            return one.reply()
        try:
            contract = self._tools[call.name].contract
            return contract.accept(self._stored.id, call.args, one.ending.data["output"])
        except Invalid as invalid:
            what = f"the result that `{call.name}` gave is no longer valid: {invalid}"
            raise self._parting(call.path, what) from None

    async def _unless_stopped(self, call: Call, unexpected: Unexpected) -> Exception:
        """The call may only be a moment ahead of the failure that once kept it from being made."""
        try:
            await _stop_when_told(call, WAIT_TO_BE_STOPPED if self._stored.has_failures else 0)
        except asyncio.CancelledError:
            if call.is_told_to_stop():  # Or else its own timeout has passed.
                raise
        return unexpected

    def _parting(self, path: str, how: str) -> Unexpected:
        return Unexpected(f"the workflow parts from run {self._stored.id} at `{path}`: {how}")


async def _stop_when_told(call: Call, seconds: float) -> None:
    """An effectful call that is merely cancelled would be left uncertain."""
    for _ in range(int(seconds / LOOK_EVERY)):
        if call.is_told_to_stop():
            raise ToolError("it was stopped before it began")
        await asyncio.sleep(LOOK_EVERY)
