"""One module per engine, each setting it up at its fastest while keeping synchronous=FULL.

A module offers `open_adapter(database)`, an async context manager that yields an `Adapter`.
Importing the module is what the `import` workload times, so it imports only what it uses.
"""

from pathlib import Path

Database = Path | str
"""A SQLite file or, for the engines that can use one, the URL of a PostgreSQL database."""


class Adapter:
    """An open engine. `engines.py` lists the workloads that an adapter leaves out."""

    async def count(self, run_id: str, steps: int) -> int:
        """Apply `increment` to 0 in as many durable steps, and return the result."""
        raise NotImplementedError

    async def resume_count(self, run_id: str, steps: int) -> int:
        """Take over a `count` whose process died, and return its result."""
        raise NotImplementedError

    async def fan_out(self, run_id: str, width: int) -> int:
        """Apply `increment` to every number below `width` at once, and return the sum."""
        raise NotImplementedError

    async def converse(self, run_id: str, prompt: str, turns: int) -> int:
        """Let the model call `lookup` once a turn and then answer. Return the message count."""
        raise NotImplementedError

    async def park(self, run_id: str) -> None:
        """Start a run whose only step is `hold`, and wait for it."""
        raise NotImplementedError
