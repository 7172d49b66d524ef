"""Makes things happen in the order in which a stored run has them."""

import asyncio
from collections.abc import Iterable

# Simulated seconds without progress, after which the workflow is taken to have another order.
PATIENCE = 10
# For what follows from one outcome to take its course before the next.
SETTLE = 0.002


class Order:
    """A failure stops its siblings wherever they are, so what comes of a run depends on this."""

    def __init__(self, seqs: Iterable[int]) -> None:
        self._to_come = sorted(set(seqs), reverse=True)
        self._passed: set[int] = set()
        self._waiting: dict[int, asyncio.Event] = {}

    def tick(self, seq: int) -> None:
        """It has happened."""
        self._passed.add(seq)
        while self._to_come and self._to_come[-1] in self._passed:
            self._to_come.pop()
        if self._to_come and self._to_come[-1] in self._waiting:
            self._waiting.pop(self._to_come[-1]).set()

    async def take_turn(self, seq: int) -> None:
        try:
            while self._to_come and (first := self._to_come[-1]) < seq:
                turn = self._waiting[seq] = asyncio.Event()
                try:
                    async with asyncio.timeout(PATIENCE):
                        await turn.wait()
                except TimeoutError:
                    if self._to_come[-1:] == [first]:
                        self._give_up_before(seq)
            if self._to_come:
                await asyncio.sleep(SETTLE)
        finally:
            self.tick(seq)

    def _give_up_before(self, seq: int) -> None:
        while self._to_come and self._to_come[-1] < seq and self._to_come[-1] not in self._waiting:
            self.tick(self._to_come[-1])
