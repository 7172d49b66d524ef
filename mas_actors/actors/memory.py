"""A step's use of a conversation that outlasts its run."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from attrs import asdict, fields_dict

from mas_actors.actors.cancellation import Interruptible
from mas_actors.actors.scope import Scope
from mas_actors.journal.fingerprints import fingerprint
from mas_compiler.ir.declarations import simple_name
from mas_compiler.plan.model import AgentPlan
from mas_compiler.values import Invalid
from mas_stores import Exchange, Recollection, Unavailable

# For an agent that declares no `history`.
MOST_RECALLED = 100_000
READ_AGAIN_AFTER = 0.5

T = TypeVar("T")


class Memory:
    """`addition` is what the activation has to add, once its step is sure to complete."""

    def __init__(self, agent: AgentPlan, key: str) -> None:
        if not key.strip():
            raise Invalid("the key of `memory` is empty, and all who lack one would share it")
        self.addition: Exchange | None = None
        # Its full name depends on what else the workflow imports.
        self._agent = simple_name(agent.name)
        self._most = agent.declared.history or MOST_RECALLED
        self._key = key
        self._erasures = 0

    async def recall(self, scope: Scope, path: str) -> list[bytes] | None:
        """The exchanges that the step began from. `None` if any has been erased since.

        The journal names them and holds no copy, so storage grows only with what is said.
        """
        journal, memories = scope.run.journal, scope.run.host.store.memories
        key, agent, most = self._key, self._agent, self._most
        digest = fingerprint([key, agent])
        if scope.run.fork and not journal.latest("memory", path):
            scope.run.fork.reuse_recall(scope, path, digest)
        if recorded := journal.latest("memory", path):
            span = Recollection(*(recorded.data[name] for name in fields_dict(Recollection)))
        else:
            await journal.sync()  # An earlier step of this run may have something to add.
            span = await _patiently(scope, path, lambda: memories.latest(key, agent, most))
            journal.add("memory.recalled", path, asdict(span) | {"digest": digest})
        self._erasures = span.erasures
        if not span.last:
            return []
        exchanges = await _patiently(scope, path, lambda: memories.read(key, agent, span))
        # What a model has signed since may rest on all of them.
        return exchanges if len(exchanges) == span.count else None

    def offer(self, turns: bytes) -> None:
        self.addition = Exchange(self._key, self._agent, self._erasures, turns)


async def _patiently(scope: Scope, path: str, read: Callable[[], Awaitable[T]]) -> T:
    """An outage is never the workflow's failure."""
    journal = scope.run.journal
    while True:
        try:
            return await read()
        except Unavailable:
            journal.note("warning", path, "the database cannot be read", code="MAIL-WARN")
        await journal.sync()  # It lasts as long as the outage, with the run's clock stopped.
        with Interruptible(scope.cancellation):
            await asyncio.sleep(READ_AGAIN_AFTER)
