"""One simulated run, once it is over."""

from attrs import frozen

from mas_actors.journal.events import Event
from mas_actors.testing.faults import Fault
from mas_actors.testing.ledger import Call
from mas_actors.views import RunView


@frozen
class Trial:
    """Of the `faults`, some `struck` before the run was over. It passed this many `points`."""

    seed: int
    faults: list[Fault]
    struck: list[Fault]
    points: int
    run: RunView
    events: list[Event]
    calls: list[Call]

    @property
    def replay(self) -> str:
        return how_to_replay(self.seed, self.faults)


class Violation(AssertionError):
    """A promise was broken. `Simulation.run` with this `seed` and `faults` breaks it again."""

    def __init__(self, broken: list[str], seed: int, faults: list[Fault]) -> None:
        super().__init__(broken, seed, faults)
        self.broken = broken
        self.seed = seed
        self.faults = faults

    def __str__(self) -> str:
        return "\n".join([*self.broken, f"replay with {how_to_replay(self.seed, self.faults)}"])


def how_to_replay(seed: int, faults: list[Fault]) -> str:
    return f"run(seed={seed}, faults={faults})"
