"""An engine's HTTP connections.

httpx's pool looks at every connection, once for each of them, whenever a request starts or ends.
So each connection here has a client to itself, and the idle ones wait in a stack.
"""

import ssl
from collections import defaultdict, deque
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from functools import cached_property
from time import monotonic

import httpx
from attrs import Factory, define

from mas_actors.models.messages import NOTHING_BILLED, ModelError

# Many servers close an idle connection after five seconds, and we must not race them.
KEEP_SECONDS = 4
DISTRUST_SECONDS = 60


@define
class _Origin:
    """`idle` holds each client with the time at which it expires, the oldest first."""

    idle: deque[tuple[float, httpx.AsyncClient]] = Factory(deque)
    no_reuse_until: float = 0

    def distrust(self) -> None:
        self.no_reuse_until = monotonic() + DISTRUST_SECONDS

    def has_stale(self) -> bool:
        return bool(self.idle) and not self.no_reuse_until < monotonic() < self.idle[0][0]


class Transport:
    def __init__(self) -> None:
        self._origins: defaultdict[tuple[str, bytes], _Origin] = defaultdict(_Origin)
        self._clients: set[httpx.AsyncClient] = set()

    @asynccontextmanager
    async def send(self, request: httpx.Request) -> AsyncIterator[httpx.Response]:
        """Sends it once, and follows no redirect. There is no queue: providers have their own."""
        origin = self._origins[request.url.scheme, request.url.netloc]
        while origin.has_stale():
            await self._discard(origin.idle.popleft()[1])
        client = origin.idle.pop()[1] if origin.idle else self._new_client()
        try:
            async with aclosing(await _response(client, request, origin)) as response:
                yield response
        finally:
            origin.idle.append((monotonic() + KEEP_SECONDS, client))

    async def close(self) -> None:
        self._origins.clear()
        for client in list(self._clients):
            await self._discard(client)

    def _new_client(self) -> httpx.AsyncClient:
        try:
            client = httpx.AsyncClient(verify=self._certificates)
        except (OSError, ValueError, ImportError, httpx.InvalidURL) as error:
            # The error's own text may quote a proxy's password.
            variables = "HTTP_PROXY, HTTPS_PROXY, ALL_PROXY, NO_PROXY or SSL_CERT_FILE"
            message = f"cannot use what is in {variables} ({type(error).__name__})"
            raise ModelError(message, usage=NOTHING_BILLED) from None
        self._clients.add(client)
        return client

    async def _discard(self, client: httpx.AsyncClient) -> None:
        await client.aclose()
        self._clients.discard(client)

    @cached_property
    def _certificates(self) -> ssl.SSLContext:
        return httpx.create_ssl_context()


async def _response(
    client: httpx.AsyncClient, request: httpx.Request, origin: _Origin
) -> httpx.Response:
    try:
        response = await client.send(request, stream=True)
    except (httpx.RemoteProtocolError, httpx.ReadError, httpx.WriteError):
        # It may drop the connections that it promised to keep, so the retry gets a new one.
        origin.distrust()
        raise
    if response.headers.get("server") == "llama.cpp":
        origin.distrust()  # It is known to, after a stream.
    return response
