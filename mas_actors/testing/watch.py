"""Tells which call changed what in a test's fake world."""

from collections.abc import Callable
from typing import Any

from mas_actors.testing.ledger import Call
from mas_actors.testing.snapshots import Snapshot, changes_between, combined, snapshot


class Watch:
    """It looks whenever a call lets others run, so calls that overlap are told apart."""

    def __init__(self, world: object, effects: Callable[[Any], object] | None) -> None:
        self.world = world
        self._effects = effects
        self.state = self._snapshot()

    def look(self, call: Call | None) -> bool:
        """Whether anything has changed since the last look. If so, it was this call's doing."""
        before, self.state = self.state, self._snapshot()
        changes = changes_between(before, self.state)
        if call:
            call.changes = combined(call.changes, changes)
        return bool(changes)

    def _snapshot(self) -> Snapshot:
        if self._effects:
            return snapshot(self._effects(self.world), "effects")
        return snapshot(self.world, "world")
