"""What the store needs from a database. Statements mark their parameters with `?`."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, Protocol, TypeAlias

Row: TypeAlias = Sequence[Any]


class Session(Protocol):
    async def query(self, sql: str, params: Sequence[object] = ()) -> Sequence[Row]: ...


class Presence(Protocol):
    """Proof of life that ends with its process, however that ends."""

    @property
    def id(self) -> str: ...

    def end(self) -> None: ...


class Database(Protocol):
    """Every method raises `StoreError` or one of its kinds."""

    async def read(self, sql: str, params: Sequence[object] = ()) -> Sequence[Row]:
        """Sees only what is committed."""

    async def write(self, sql: str, params: Sequence[object] = ()) -> Sequence[Row]:
        """One statement as its own durable transaction."""

    def transaction(self) -> AbstractAsyncContextManager[Session]: ...

    async def changed(self, timeout: float) -> None:
        """Returns when another process may have written, or after `timeout` seconds."""

    async def announce(self) -> Presence: ...

    async def is_present(self, presence_id: str) -> bool: ...

    async def close(self) -> None: ...
