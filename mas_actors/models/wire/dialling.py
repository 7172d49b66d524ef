"""Connects to a name that may have several addresses, of which the first never answers.

asyncio can race them too, but leaves the winner open if it is cancelled as the race ends.
"""

import asyncio
from collections import Counter, deque
from collections.abc import Sequence
from socket import SOCK_STREAM, socket
from typing import Any, TypeAlias

NEXT_ADDRESS_SECONDS = 0.25

# As `getaddrinfo` gives it.
_Address: TypeAlias = tuple[int, int, int, str, tuple[Any, ...]]


async def dial(host: str, port: int) -> socket:
    """The first address to answer. If none does, it raises the error of the first."""
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=SOCK_STREAM)
    untried = _families_in_turn(found)
    attempts: list[asyncio.Task[socket]] = []
    pending: set[asyncio.Task[socket]] = set()
    try:
        while untried or pending:
            if untried:
                attempts.append(asyncio.create_task(_connected(untried.popleft())))
                pending.add(attempts[-1])
            patience = NEXT_ADDRESS_SECONDS if untried else None
            done, pending = await asyncio.wait(
                pending, timeout=patience, return_when=asyncio.FIRST_COMPLETED
            )
            for attempt in done:
                if not attempt.exception():
                    attempts.remove(attempt)
                    return attempt.result()
        return attempts[0].result()
    finally:
        for attempt in attempts:
            _give_up(attempt)


def _families_in_turn(addresses: Sequence[_Address]) -> deque[_Address]:
    seen: Counter[int] = Counter()

    def place_in_family(address: _Address) -> int:
        seen[address[0]] += 1
        return seen[address[0]]

    return deque(sorted(addresses, key=place_in_family))


async def _connected(address: _Address) -> socket:
    family, kind, protocol, _, where = address
    connection = socket(family, kind, protocol)
    try:
        connection.setblocking(False)
        await asyncio.get_running_loop().sock_connect(connection, where)
    except BaseException:
        connection.close()
        raise
    return connection


def _give_up(attempt: "asyncio.Task[socket]") -> None:
    if not attempt.done():
        attempt.cancel()
    elif not attempt.cancelled() and not attempt.exception():
        attempt.result().close()
