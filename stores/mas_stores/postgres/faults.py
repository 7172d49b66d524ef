"""asyncpg's exceptions as the store's."""

from collections.abc import Iterator
from contextlib import contextmanager

import asyncpg

from mas_stores.errors import Conflict, StoreError, Unavailable

# Connection trouble, a rolled-back or timed-out transaction, no resources, a shutdown, I/O.
_PASSING = ("08", "25", "40", "53", "55P03", "57", "58")


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except asyncpg.IntegrityConstraintViolationError as error:
        raise Conflict(str(error)) from error
    except asyncpg.PostgresError as error:
        kind = Unavailable if str(error.sqlstate).startswith(_PASSING) else StoreError
        raise kind(f"PostgreSQL: {error}") from error
    except (OSError, asyncpg.InterfaceError, asyncpg.InternalClientError) as error:
        raise Unavailable(f"cannot reach PostgreSQL: {str(error) or 'it timed out'}") from error
