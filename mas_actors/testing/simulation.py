"""A workflow, with all that it is bound to, ready to be run under faults."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from random import Random
from typing import Any

from mas_actors.testing.faults import FAULT_KINDS, Fault, FaultKind
from mas_actors.testing.oversight import Answer
from mas_actors.testing.trial import Trial
from mas_actors.testing.world import World
from mas_compiler.workflow import Workflow

# Idle workers cost real time, so a frozen one is not waited for as long as in production.
LEASE = 2.0


class Simulation:
    """Each run has a new database and two workers, and raises `Violation` if a promise breaks.

    answer:  is given each question, approval and awaited signal, and may return `NO_ANSWER`
    options: the workers' engines get them: `tools`, `scripts`, `providers`, `deps` and so on
    """

    def __init__(
        self,
        workflow: Workflow[Any, Any],
        input: Any,
        *,
        answer: Answer | None = None,
        **options: Any,
    ) -> None:
        self._workflow = workflow.prepared()
        self._input = input
        self._answer = answer
        self._options = {"lease": LEASE, **options, "tools": list(options.get("tools", ()))}

    def run(self, seed: int = 0, faults: Iterable[Fault] = ()) -> Trial:
        """The seed decides every delay, and so every race. The same arguments give the same run."""
        given = self._workflow, self._input, self._answer, self._options
        # In a thread, as the caller's may be running an event loop already.
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(lambda: World(*given, seed, list(faults)).play()).result()

    def everywhere(self, *kinds: FaultKind, seed: int = 0) -> Iterator[Trial]:
        """A run for each kind of fault, by default all, at each point."""
        for at in range(1, self.run(seed).points + 1):
            for kind in kinds or FAULT_KINDS:
                yield self.run(seed, [Fault(kind, at)])

    def storm(self, seed: int, faults: int = 8, kinds: Sequence[FaultKind] = FAULT_KINDS) -> Trial:
        """A run with up to this many faults, so that some strike during recovery from others."""
        chance = Random(seed)
        last = self._points + 2 * faults  # Each fault makes the run longer.
        chosen = [Fault(chance.choice(kinds), chance.randint(1, last)) for _ in range(faults)]
        return self.run(seed, chosen)

    @cached_property
    def _points(self) -> int:
        return self.run().points
